"""The button that takes back a change to a dataset, for any page that reports one."""

import streamlit as st

from curator_app.ui.widgets import Visit, plain
from curator_app.wording.changes import undo_notes
from curator_app.workflows.datasets import undoing
from landmarks.wording import counted

UNDONE = "undone"  # in the session's state: the change that was last undone here, and what that did


def undo_button(visit: Visit, change_id: int | None, key: str = "undo") -> None:
    """Once the change is undone, it says so instead."""
    if change_id is None or not visit.is_admin:
        return
    change = undoing.find_change(visit.workspace, change_id)
    if not change:
        last, report = st.session_state.get(UNDONE, (None, ""))
        st.info(plain(report if last == change_id else "This has since been undone, or its dataset deleted."))
        return
    key = f"{key}-{change_id}"
    if change["photos_added"]:
        with st.popover("Undo", icon=":material/undo:", key=f"{key}-ask"):
            st.write(
                f"This removes the {counted(change['photos_added'], 'photo')} that the import added, and puts back "
                "what it changed. Faces that people have worked on stay."
            )
            is_pressed = st.button("Undo the import", type="primary", key=key)
    else:
        is_pressed = st.button("Undo", icon=":material/undo:", key=key)
    if is_pressed:
        with st.spinner("Undoing…"):
            undone = undoing.undo(visit.workspace, change_id)
        st.session_state[UNDONE] = (change_id, " ".join([f"Undone: {undone['undone']}.", *undo_notes(undone)]))
        st.rerun()
