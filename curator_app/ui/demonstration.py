"""The demonstration on the Overview page: its button, and its story once it has run."""

from typing import cast

import streamlit as st

from curator_app import jobs
from curator_app.ui import job_panel
from curator_app.ui.widgets import Visit, explain, plain
from curator_app.workflows.demonstration import DATASETS
from curator_app.workflows.story import (
    LOW_LIGHT,
    SampleRequest,
    SampleResult,
    in_sentences,
    pictures_of,
)
from db.faces import FaceFilter

_HIDDEN = "hidden demonstration"  # the setting that holds its job's number
_PICTURE = 200  # px
_TITLES = {"before": "1 It fails in the dark", "wrong": "2 A wrong label is found", "after": "3 Retraining helps"}


def offer(visit: Visit) -> None:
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


def story(visit: Visit) -> bool:
    """Tell it, unless it has been hidden or its datasets are gone. Returns whether it was told."""
    job = next(iter(jobs.recent(visit.workspace, "sample", limit=1)), None)
    if not job or not job.result or not set(DATASETS) <= visit.datasets.keys():
        return False
    if visit.workspace.setting(_HIDDEN) == str(job.id):
        return False
    result = cast(SampleResult, job.result)
    sentences = in_sentences(result)
    pictures = pictures_of(visit.workspace, result, _PICTURE)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"**The demonstration has ended.** {plain(sentences['outcome'])}", width="stretch")
        if trying := "try" in st.query_params:
            st.button("Back to the story", on_click=st.query_params.clear)
        else:
            st.button("Try your own photo", type="primary", on_click=st.query_params.update, args=({"try": "1"},))
        st.button("Hide", on_click=visit.workspace.set_setting, args=(_HIDDEN, str(job.id)))
    if trying:
        _try_it(visit, result["model"])
        return True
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
    explain("student", "teacher", "agreement")
    return True
