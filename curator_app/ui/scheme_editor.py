"""Editing a scheme on a face: choosing, naming, pairing, adding and removing points."""

import base64
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import streamlit as st

from curator_app.ui.components import component
from curator_app.ui.widgets import plain, refuse
from curator_app.wording.schemes import mirroring_note
from curator_app.workflows.labels.scheme_backdrop import SIDE, Backdrop
from landmarks import scheme_edits as edits
from landmarks.arrays import Array
from landmarks.errors import CuratorError, describe
from landmarks.geometry import present
from landmarks.places import on_face, places_of, usual_places
from landmarks.schemes import Scheme
from landmarks.wording import counted

Change = Callable[[Scheme], Scheme]
_NO_TWIN = "None"
_SIDES = "Left and right are the image's, not the person's."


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

    @property
    def is_changed(self) -> bool:
        return len(self.versions) > 1

    def points(self) -> Array:
        """The draft's points (L, 2) in the backdrop's pixels; NaN where a point has no place."""
        if self.is_labelled:
            return self.backdrop.points
        places = usual_places(self.scheme)
        return np.where(present(places)[:, None], on_face(np.nan_to_num(places), self.backdrop.points), np.nan)

    def choose(self, point: int | None = None, spot: list[float] | None = None) -> None:
        """Select a point by its index, or an empty spot, or nothing, and clear the last error."""
        self.chosen = point if point is not None and point < len(self.scheme) else None
        self.spot = None if self.is_labelled else spot
        self.problem = ""

    def change(self, edit: Change, keep_choice: bool = False) -> None:
        """Apply an edit as a new version. If it is refused, `problem` says why."""
        try:
            changed = edit(self.scheme)
        except CuratorError as error:
            self.problem = describe(error)
            return
        if changed != self.scheme:
            self.versions.append(changed)
        self.choose(self.chosen if keep_choice else None)

    def undo(self) -> None:
        """Go back one version, and clear the selection."""
        if self.is_changed:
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


def _new_point_fields(draft: Draft, spot: list[float]) -> Change:
    place = places_of(np.array([spot]), draft.backdrop.points)[0]

    def add(scheme: Scheme) -> Scheme:
        added = edits.with_point(scheme, st.session_state["new-point"], place)
        name = added.points[-1]
        return edits.with_twin_of(added, name) if st.session_state["with-twin"] and name in added.unpaired else added

    side = "left" if place[0] < 0 else "right"
    st.text_input("Name of the new point", key="new-point", placeholder=f"such as {side}_pupil", help=_SIDES)
    st.checkbox("Add its twin on the other side too", True, key="with-twin")
    st.form_submit_button("Add the point", on_click=draft.change, args=(add,))
    return lambda scheme: add(scheme) if st.session_state["new-point"].strip() else scheme


def _point_fields(draft: Draft, index: int) -> Change:
    scheme = draft.scheme
    name = scheme.points[index]
    others = [_NO_TWIN, *(other for other in scheme.points if other != name)]
    twin = scheme.twins[index] if scheme.twins[index] in others else _NO_TWIN
    key = f"{name}-{twin}"

    def apply(scheme: Scheme) -> Scheme:
        scheme = edits.renamed(scheme, name, st.session_state[f"name-{key}"])
        wanted = st.session_state[f"twin-{key}"]
        if wanted == twin:
            return scheme
        own = scheme.points[index]
        return edits.unpaired(scheme, own) if wanted == _NO_TWIN else edits.paired(scheme, own, wanted)

    left, right = st.columns(2)
    left.text_input("Its name", name, key=f"name-{key}", help=_SIDES)
    right.selectbox("Its mirror twin", others, others.index(twin), key=f"twin-{key}")
    removable = {"Remove the point": [index]}
    removable |= {f"Remove all of {plain(part)}": run for part, run in scheme.parts.items() if index in run}
    with st.container(horizontal=True):
        st.form_submit_button("Apply", on_click=draft.change, args=(apply, True))
        for label, run in {} if draft.is_labelled else removable.items():
            st.form_submit_button(label, on_click=draft.change, args=(partial(edits.without_points, indices=run),))
    return apply


def _form(draft: Draft, key: str, save: str, fields: Callable[[], object]) -> bool:
    """One form, so that saving also takes a point's name that was typed but not applied."""
    with st.form(f"{key}-form", border=False, enter_to_submit=bool(draft.spot) or draft.chosen is not None):
        with st.container():
            typed: Change | None = None
            if draft.spot:
                typed = _new_point_fields(draft, draft.spot)
            elif draft.chosen is not None:
                typed = _point_fields(draft, draft.chosen)
            if draft.problem:
                refuse(draft.problem)
        st.write(plain(f"{counted(len(draft.scheme), 'point')}. {mirroring_note(draft.scheme)}"))
        with st.container(horizontal=True, vertical_alignment="bottom"):
            fields()
            take_typed = partial(draft.change, typed) if typed else draft.choose
            is_pressed = st.form_submit_button(save, type="primary", on_click=take_typed)
            st.form_submit_button("Undo", on_click=draft.undo, disabled=not draft.is_changed)
    return is_pressed and not draft.problem


def edit(
    draft: Draft, key: str, above: Callable[[], None], save: str, fields: Callable[[], object] = lambda: None
) -> bool:
    """The face on the left, and the chosen point's controls on the right. Returns whether to save the draft now.

    `above` and `fields` draw the caller's own controls, the latter beside the button that is labelled `save`.
    """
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
        is_pressed = _form(draft, key, save, fields)
        if is_pressed and not draft.is_changed:
            refuse("No point has been changed yet")
    return is_pressed and draft.is_changed
