"""The demonstration on the Overview page: its button, and its result once it has run."""

import streamlit as st

from curator_app.ui import adapting, job_panel
from curator_app.ui.widgets import Visit, plain
from curator_app.workflows.demonstration import SAME_PEOPLE
from curator_app.workflows.models.demonstration import Parts, remove
from curator_app.workflows.sample import SampleRequest
from landmarks.wording import joined


def offer(visit: Visit, label: str = "Run the demonstration") -> None:
    """Draw the button that starts the demonstration."""
    about = "It adapts the shipped network to made-up photos from a wide infrared camera, in about a minute."
    if st.button(label, help=about):
        job_panel.start(visit, SampleRequest())


def _removal_button(visit: Visit, parts: Parts) -> None:
    what = joined(list(dict.fromkeys([*parts["datasets"], *parts["models"]])))
    if st.button("Remove the demonstration", help=plain(f"This deletes {what}.")):
        with st.spinner("Removing…"):
            remove(visit.workspace)
        st.rerun()


def offer_removal(visit: Visit, parts: Parts) -> None:
    """Beside the user's own datasets, if anything of it is left."""
    if parts["datasets"] or parts["models"]:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown("The demonstration is still here. It stays out of your training and scores.", width="stretch")
            _removal_button(visit, parts)


def show_result(visit: Visit, parts: Parts) -> None:
    """For a workspace that holds nothing else. One that was stopped or partly deleted can be run again."""
    result = adapting.latest_result(visit, SampleRequest.job)
    with st.container(horizontal=True, vertical_alignment="center"):
        if result:
            st.markdown(f"**The demonstration has ended.** {SAME_PEOPLE}", width="stretch")
        else:
            offer(visit, "Run the demonstration again")
        _removal_button(visit, parts)
    if result:
        adapting.show_result(visit, result)
