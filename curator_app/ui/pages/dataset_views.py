"""Views of one dataset or of all: poses, copies and history."""

import time
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import NoReturn

import streamlit as st

from curator_app.ui import charts
from curator_app.ui.undo import UNDONE, undo_button
from curator_app.ui.widgets import Visit, plain, refusals, tooltip
from curator_app.wording.changes import move_notes
from curator_app.wording.copies import kept_notes, separated_notes
from curator_app.workflows.datasets import copy_actions, correcting, duplicates, poses, undoing
from db.copies import Copy
from db.faces import FaceFilter
from landmarks.pose import POSE_CELL
from landmarks.wording import counted

_REPORT = "datasets-report"
_LINK_HEIGHT = 40  # kept free, so that the map does not move under the pointer
_GROUPS_AT_FIRST = 6
_KEEP_HELP = "Rejects the same faces on the others, and skips bare ones. Other test and validation sets stay whole."
_SHOWN_OF_A_GROUP = 5
_LONGEST_CAPTION = 22  # characters of a file's name


def done(sentences: Iterable[str], change: int | None = None) -> NoReturn:
    """Draw the page again, with what was done at its top."""
    st.session_state[_REPORT] = (" ".join(sentences), change, st.query_params.to_dict())
    st.rerun()


def has_report() -> bool:
    """Whether the outcome of a change or an undo is waiting to be shown."""
    return _REPORT in st.session_state or UNDONE in st.session_state


def report(visit: Visit) -> None:
    """An action's report stays until the address changes, so that its Undo can be pressed."""
    text, change, address = st.session_state.get(_REPORT, ("", None, None))
    if UNDONE in st.session_state:
        st.session_state.pop(_REPORT, None)
        st.success(plain(st.session_state.pop(UNDONE)[1]))
    elif address == st.query_params.to_dict():
        with st.container(horizontal=True, vertical_alignment="center"):
            st.success(plain(text))
            undo_button(visit, change, "undo-report")
    else:
        st.session_state.pop(_REPORT, None)


def photos(visit: Visit, photo_ids: list[int]) -> None:
    """Draw a row of these photos' thumbnails."""
    with st.container(horizontal=True, gap="small"):
        for picture in filter(None, (correcting.thumbnail(visit.workspace, key) for key in photo_ids)):
            st.image(picture, width=76)


def head_poses(visit: Visit, datasets: list[str]) -> None:
    """Draw the datasets' faces by yaw and pitch, with a link to those in a selected region."""
    if not (cells := poses.pose_map(visit.workspace, FaceFilter(datasets))):
        st.info("No face here has the points from which its head's pose is worked out.")
        return
    meaning = f"Each cell is {POSE_CELL}° wide. Empty cells are poses that a model will not have seen."
    st.markdown("Faces by head pose. Drag over a region to choose its faces.", help=meaning)
    above = st.container(height=_LINK_HEIGHT, border=False)
    if region := charts.pose_map(cells, POSE_CELL):
        where = FaceFilter(datasets, yaw=region.get("yaw", []), pitch=region.get("pitch", []))
        with above:
            visit.faces_link(":primary[**Open these faces**]", where)


def _group(visit: Visit, group: list[Copy]) -> None:
    first = group[0]
    crosses = len({copy.split for copy in group}) > 1
    side = f"across splits. Only those in {first.split} are used." if crosses else f"all in {first.split}."
    st.markdown(f"**{counted(len(group), 'copy', 'copies')}**, {side}", help=tooltip("copy"))
    messages = st.container()
    has_choice = sum(copy.in_use for copy in group) > 1
    with st.container(horizontal=True, gap="small"):
        for copy in group[: _SHOWN_OF_A_GROUP - 1] + group[_SHOWN_OF_A_GROUP - 1 :][-1:]:
            with st.container(width=150, gap=None):
                if picture := correcting.thumbnail(visit.workspace, copy.photo):
                    st.image(picture, width=140)
                st.caption(plain(f"{copy.split}: {copy.dataset}, {PurePosixPath(copy.name).name[-_LONGEST_CAPTION:]}"))
                if not copy.in_use:
                    st.badge("No longer used", icon=":material/block:", color="gray")
                elif has_choice and st.button("Keep only this", key=f"keep-{copy.photo}", help=_KEEP_HELP):
                    with refusals(messages):
                        kept = copy_actions.keep_one(visit.workspace, copy.photo)
                        done(kept_notes(kept), kept["change"])
    with st.container(horizontal=True):
        if crosses and st.button(f"Move all to {first.split}", key=f"together-{first.photo}"):
            moved = copy_actions.put_on_one_side(visit.workspace, first.photo)
            done(["Done:", *move_notes(moved)], moved["change"])
        if len({copy.image_id for copy in group}) > 1 and st.button("They are not copies", key=f"apart-{first.photo}"):
            parted = copy_actions.set_apart(visit.workspace, first.photo)
            done(separated_notes(parted), parted["change"])


def copies(visit: Visit, dataset: str | None) -> None:
    """Draw the groups of near-duplicate photos, of one dataset or of all."""
    limit = st.session_state.get("copy-groups", _GROUPS_AT_FIRST)
    groups = duplicates.list_groups(visit.workspace, dataset, limit + 1)
    if not groups:
        st.info("No photo here is a copy of another.")
    for group in groups[:limit]:
        with st.container(border=True):
            _group(visit, group)
    if len(groups) > limit:
        st.button("Show more", on_click=lambda: st.session_state.update({"copy-groups": 2 * limit}))


def history(visit: Visit, dataset: str | None) -> None:
    """Draw the changes that can be undone, with a button on each that waits for no other."""
    changes = undoing.list_changes(visit.workspace, dataset)
    if not changes:
        st.info("There is nothing to undo.")
    for change in changes:
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            when = time.strftime("%F %R", time.localtime(change["made_at"]))
            st.markdown(plain(f"{when}: {change['title']}"), width="stretch")
            if change["waits_for"]:
                st.caption("A later change must be undone first", width="content")
            else:
                undo_button(visit, change["change"])
