"""The demonstration on the Overview page: its button, and its story once it has run."""

from typing import cast

import streamlit as st

from curator_app import jobs
from curator_app.ui import job_panel
from curator_app.ui.widgets import Visit, plain, tooltip
from curator_app.workflows.demonstration import DATASETS
from curator_app.workflows.models.demonstration import Parts, remove
from curator_app.workflows.story import (
    LOW_LIGHT,
    SampleRequest,
    SampleResult,
    in_sentences,
    pictures_of,
)
from db.faces import FaceFilter
from landmarks.wording import joined

_PICTURE = 200  # px
_TITLES = {"before": "1 It fails in the dark", "wrong": "2 A wrong label is found", "after": "3 Retraining helps"}


def offer(visit: Visit) -> None:
    """For a workspace with no datasets."""
    st.subheader("Or see a demonstration")
    st.write("In about a minute, a small model fails in the dark, learns from newly labelled photos, and improves.")
    if st.button("Run the demonstration", type="primary"):
        job_panel.start(visit, SampleRequest())


def _try_it(visit: Visit, name: str) -> None:
    from curator_app.ui.shipping import try_section
    from curator_app.workflows.models import registry

    st.caption(
        f"{plain(name)} has seen two people only. The shipped student learnt the same way from thousands, so try that."
    )
    try_section(visit, registry.resolve(visit.workspace, "student"))


def _removal_button(visit: Visit, parts: Parts) -> None:
    what = joined([*parts["datasets"], *parts["models"]])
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


def story(visit: Visit, parts: Parts) -> None:
    """For a workspace that holds nothing else. One that was stopped or partly deleted can be run again."""
    job = next(iter(jobs.recent(visit.workspace, SampleRequest.job, limit=1)), None)
    if not job or not job.result or not set(DATASETS) <= visit.datasets.keys():
        with st.container(horizontal=True):
            if st.button("Run the demonstration again"):
                job_panel.start(visit, SampleRequest())
            _removal_button(visit, parts)
        return
    result = cast(SampleResult, job.result)
    sentences = in_sentences(result)
    pictures = pictures_of(visit.workspace, result, _PICTURE)
    with st.container(horizontal=True, vertical_alignment="center"):
        outcome = f"**The demonstration has ended.** {plain(sentences['outcome'])}"
        st.markdown(outcome, width="stretch", help=tooltip("student", "teacher", "agreement"))
        if trying := "try" in st.query_params:
            st.button("Back to the story", on_click=st.query_params.clear)
        else:
            st.button("Try your own photo", type="primary", on_click=st.query_params.update, args=({"try": "1"},))
        _removal_button(visit, parts)
    if trying:
        _try_it(visit, result["model"])
        return
    columns = st.columns(len(_TITLES), border=True)
    for column, (step, title) in zip(columns, _TITLES.items(), strict=True):
        column.markdown(f"**{title}**")
        if step in pictures:
            column.image(pictures[step], width=_PICTURE)
        column.write(plain(sentences[step]))
    with columns[0]:
        visit.faces_link("The dark faces", FaceFilter(DATASETS, [LOW_LIGHT]))
    with columns[1]:
        if wrong := result["wrong_label"]:
            visit.link("review", "Open it in the editor", faces=str(wrong["face"]))
    with columns[2]:
        visit.link("evaluate", "Compare the two", model=result["model"], against=result["before"])
    st.caption(f"The pictures are brightened, and show the face that gained most. {sentences['limits']}")
