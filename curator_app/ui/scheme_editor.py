"""Editing a scheme on a face: choosing, naming, pairing, adding and removing points."""

import base64
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import streamlit as st

from curator_app.ui.components import component
from curator_app.ui.widgets import plain, refuse
from curator_app.workflows.labels.scheme_backdrop import SIDE, Backdrop
from curator_app.workflows.labels.scheme_making import mirroring_note
from landmarks import scheme_edits as edits
from landmarks.arrays import Array
from landmarks.errors import CuratorError, describe
from landmarks.geometry import present
from landmarks.places import on_face, places_of, usual_places
from landmarks.schemes import Scheme
from landmarks.wording import counted

_NO_TWIN = "None"


@dataclass
class Draft:
    """A scheme as it is being edited. It lasts as long as the browser's tab."""

    versions: list[Scheme]
    backdrop: Backdrop
    is_labelled: bool  # then the backdrop has the scheme's own points, which must all stay; otherwise 300-W's
    chosen: int | None = None
    spot: list[float] | None = None  # on the backdrop
    problem: str = ""

    @property
    def scheme(self) -> Scheme:
        return self.versions[-1]

    def points(self) -> Array:
        if self.is_labelled:
            return self.backdrop.points
        places = usual_places(self.scheme)
        return np.where(present(places)[:, None], on_face(np.nan_to_num(places), self.backdrop.points), np.nan)

    def choose(self, point: int | None = None, spot: list[float] | None = None) -> None:
        self.chosen = point if point is not None and point < len(self.scheme) else None
        self.spot = None if self.is_labelled else spot
        self.problem = ""

    def change(self, edit: Callable[[Scheme], Scheme], keep_choice: bool = False) -> None:
        try:
            changed = edit(self.scheme)
        except CuratorError as error:
            self.problem = describe(error)
            return
        if changed != self.scheme:
            self.versions.append(changed)
        self.choose(self.chosen if keep_choice else None)

    def undo(self) -> None:
        if len(self.versions) > 1:
            self.versions.pop()
        self.choose()


def _kinds(draft: Draft) -> list[str]:
    scheme = draft.scheme
    lonely = set(scheme.unpaired)
    kinds = ["lonely" if name in lonely else "point" for name in scheme.points]
    if draft.chosen is not None:
        if scheme.twins[draft.chosen] in scheme.points:
            kinds[scheme.points.index(scheme.twins[draft.chosen])] = "twin"
        kinds[draft.chosen] = "chosen"
    return kinds


def _face(draft: Draft, key: str) -> None:
    points = draft.points()
    data = {
        "picture": f"data:image/jpeg;base64,{base64.b64encode(draft.backdrop.jpeg).decode()}",
        "side": SIDE,
        "points": [point if there else None for point, there in zip(points.tolist(), present(points), strict=True)],
        "names": draft.scheme.points,
        "kinds": _kinds(draft),
        "lines": draft.scheme.lines,
        "spot": draft.spot,
    }

    def clicked() -> None:
        if click := st.session_state[key].get("clicked"):
            draft.choose(click.get("point"), click.get("spot"))

    component("scheme")(data=data, key=key, on_clicked_change=clicked)
    if unknown := int((~present(points)).sum()):
        st.caption(f"{counted(unknown, 'point is', 'points are')} not drawn, since no label shows where.")


def _add_form(draft: Draft, spot: list[float]) -> None:
    place = places_of(np.array([spot]), draft.backdrop.points)[0]

    def add(scheme: Scheme) -> Scheme:
        added = edits.with_point(scheme, st.session_state["new-point"], place)
        name = added.points[-1]
        return edits.with_twin_of(added, name) if st.session_state["with-twin"] and name in added.unpaired else added

    with st.form("add", border=False):
        side = "left" if place[0] < 0 else "right"
        st.text_input("Name of the new point", key="new-point", placeholder=f"such as {side}_pupil")
        st.checkbox("Add its twin on the other side too", True, key="with-twin")
        st.form_submit_button("Add the point", on_click=draft.change, args=(add,))


def _point_form(draft: Draft, index: int) -> None:
    scheme = draft.scheme
    name, twin = scheme.points[index], scheme.twins[index]
    others = [_NO_TWIN, *(other for other in scheme.points if other != name)]
    shown_twin = twin if twin in others else _NO_TWIN
    key = f"{name}-{shown_twin}"

    def apply(scheme: Scheme) -> Scheme:
        scheme = edits.renamed(scheme, name, st.session_state[f"name-{key}"])
        wanted = st.session_state[f"twin-{key}"]
        if wanted == shown_twin:
            return scheme
        own = scheme.points[index]
        return edits.unpaired(scheme, own) if wanted == _NO_TWIN else edits.paired(scheme, own, wanted)

    with st.form("point", border=False):
        left, right = st.columns(2)
        left.text_input("Its name", name, key=f"name-{key}")
        right.selectbox("Its mirror twin", others, others.index(shown_twin), key=f"twin-{key}")
        with st.container(horizontal=True):
            st.form_submit_button("Apply", on_click=draft.change, args=(apply, True))
            if draft.is_labelled:
                return
            removable = {"Remove the point": [index]}
            removable |= {f"Remove all of {plain(part)}": run for part, run in scheme.parts.items() if index in run}
            for label, run in removable.items():
                st.form_submit_button(label, on_click=draft.change, args=(partial(edits.without_points, indices=run),))


def edit(draft: Draft, key: str, above: Callable[[], None], below: Callable[[], None]) -> None:
    """The face on the left. On the right, the controls for the chosen point, between the caller's own."""
    left, right = st.columns(2, gap="medium")
    with left:
        _face(draft, f"{key}-face")
    with right:
        above()
        scheme = draft.scheme
        st.session_state[f"{key}-point"] = draft.chosen
        st.selectbox(
            "Point",
            range(len(scheme)),
            None,
            format_func=lambda index: f"{index}: {scheme.points[index]}",
            key=f"{key}-point",
            on_change=lambda: draft.choose(st.session_state[f"{key}-point"]),
            placeholder="Click a point" if draft.is_labelled else "Click a point, or a free spot to add one",
        )
        if draft.spot:
            _add_form(draft, draft.spot)
        elif draft.chosen is not None:
            _point_form(draft, draft.chosen)
        if draft.problem:
            refuse(draft.problem)
        st.caption(plain(f"{counted(len(scheme), 'point')}. {mirroring_note(scheme)} Left and right are the image's."))
        with st.container(horizontal=True, vertical_alignment="bottom"):
            below()
            st.button("Undo", on_click=draft.undo, disabled=len(draft.versions) < 2)
