"""The workspace's scheme: making one, giving imported points their meaning, and choosing which to work in."""

from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Any

import streamlit as st

from curator_app.ui import job_panel, own_points
from curator_app.ui.choices import view_of
from curator_app.ui.scheme_editor import Draft, edit
from curator_app.ui.widgets import Visit, plain, table, tooltip
from curator_app.workflows.datasets.schemes import schemes_of, working_scheme
from curator_app.workflows.labels import scheme_making
from curator_app.workflows.labels.learning import LearnRequest
from curator_app.workflows.labels.scheme_backdrop import labelled_backdrop, made_up_backdrop
from db.tables.jobs import JobState
from landmarks.errors import CuratorError, describe
from landmarks.geometry import present
from landmarks.schemes import IBUG, Scheme, Schemes
from landmarks.wording import counted

_MAKE, _DESCRIBE, _CHOOSE = "Make a scheme", "Describe imported points", "Choose a scheme"
_SAID = "points-said"  # what the last run did, for this one to confirm


def _draft(key: str, make: Callable[[], Draft]) -> Draft:
    if key not in st.session_state:
        st.session_state[key] = make()
    draft: Draft = st.session_state[key]
    return draft


def _make(visit: Visit, working: Scheme) -> None:
    workspace = visit.workspace
    schemes = schemes_of(visit.workspace)
    if st.session_state.get("start") not in schemes:
        st.session_state["start"] = working.name
    start = st.session_state["start"]

    def begin() -> Draft:
        face = labelled_backdrop(workspace, IBUG)
        face = face if face and present(face.points).all() else made_up_backdrop()
        return Draft([scheme_making.draft_of(workspace, start)], face, is_labelled=False)

    draft = _draft(f"draft-from-{start}", begin)

    def choose_start() -> None:
        st.selectbox(
            "Start from", list(schemes), key="start", format_func=lambda name: f"{name}: {schemes[name].title}"
        )

    usual = next(name for number in count(1) if (name := f"own-{number}") not in schemes)
    name_field = partial(st.text_input, "Name of the scheme", key="scheme-name", placeholder=usual, width=150)
    if not edit(draft, "make", choose_start, "Save and work in it", name_field):
        return
    try:
        saved = scheme_making.save_scheme(workspace, draft.scheme, st.session_state["scheme-name"].strip() or usual)
    except CuratorError as error:
        draft.problem = describe(error)
        st.rerun()
    del st.session_state[f"draft-from-{start}"]
    del st.session_state["start"]
    own_points.work_in(visit, saved.name)


def _describe(visit: Visit, working: Scheme) -> None:
    workspace = visit.workspace
    schemes = schemes_of(visit.workspace)
    names = [
        row["name"] for row in scheme_making.list_schemes(workspace) if row["faces"] and row["name"] not in Schemes()
    ]
    if not names:
        st.info("Imported points that match no known scheme have no names until you give them some. There are none.")
        return
    if st.session_state.get("described") not in names:
        st.session_state["described"] = next((name for name in names if schemes[name].plain), names[0])
    scheme = schemes[st.session_state["described"]]
    key = f"meaning-of-{scheme.name}"

    def begin() -> Draft:
        if not (face := labelled_backdrop(workspace, scheme)):
            raise CuratorError(f"no picture of a face in the scheme {scheme.name} can be read")
        return Draft([scheme], face, is_labelled=True)

    draft = _draft(key, begin)

    def choose_meaning() -> None:
        left, right = st.columns(2, vertical_alignment="bottom")
        left.selectbox("Scheme", names, key="described")
        right.button(
            "Guess names and twins",
            on_click=draft.change,
            args=(lambda own: scheme_making.guessed_meaning(workspace, own),),
        )
        if alike := [name for name, other in schemes.items() if len(other) == len(scheme) and name != scheme.name]:
            st.selectbox(
                "They are the points of",
                alike,
                None,
                key="alike",
                on_change=lambda: draft.change(lambda own: schemes.get(st.session_state["alike"]) or own),
                placeholder="A scheme with as many points",
            )

    if not edit(draft, "describe", choose_meaning, "Save their meaning"):
        return
    try:
        scheme_making.give_meaning(workspace, scheme.name, draft.scheme)
    except CuratorError as error:
        draft.problem = describe(error)
        st.rerun()
    del st.session_state[key]
    st.session_state[_SAID] = f"The points of {scheme.name} have their meaning. No label has moved."
    st.rerun()


def _choose(visit: Visit, working: Scheme) -> None:
    rows = sorted(scheme_making.list_schemes(visit.workspace), key=lambda row: (not row["working"], -row["faces"]))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.selectbox("Scheme", [row["name"] for row in rows], width=260)
        if st.button("Work in this scheme", type="primary", disabled=name == working.name, help=own_points.SWITCHING):
            own_points.work_in(visit, name)
        if st.button("Remove it", disabled=name in Schemes() or name == working.name):
            scheme_making.remove_scheme(visit.workspace, name)
            st.session_state[_SAID] = f"The scheme {name} is removed."
            st.rerun()
    table([dict(row) for row in rows])


def show(visit: Visit) -> None:
    """Draw the Points page, where a scheme is made, described or chosen."""
    working = working_scheme(visit.workspace)
    st.title("Points", help=tooltip("scheme"))
    points = counted(len(working), "point")
    st.markdown(f"**This workspace labels and trains in the scheme {plain(working.name)}** ({points}).")
    if said := st.session_state.pop(_SAID, None):
        st.success(plain(said))
    views = {_MAKE: _make, _DESCRIBE: _describe, _CHOOSE: _choose}
    order = [_DESCRIBE, _MAKE, _CHOOSE] if working.plain else list(views)
    with st.container():
        job = job_panel.show_latest(visit, LearnRequest.job)
        if job and job.state == JobState.DONE and not job.parameters["fit"]:  # a change of scheme, not of habits
            _outcome(visit, job.result)
    views[view_of(order)](visit, working)


def _outcome(visit: Visit, result: dict[str, Any]) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        own_points.show_outcome(result)
        if visit.total("labelled"):
            visit.link("review", "Next: correct a few faces")
        else:
            visit.link("label", "Next: label photos")
