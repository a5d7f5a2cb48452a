"""Review sessions on the Review page: starting one, the list of them, and building a test set."""

import streamlit as st

from curator_app.ui import components
from curator_app.ui.review_filter import filter_row, visit_address
from curator_app.ui.widgets import Visit, action_button, plain, refusals, tooltip
from curator_app.wording.changes import plan_notes
from curator_app.workflows.admin.accounts import User
from curator_app.workflows.labels import reviewing
from curator_app.workflows.labels.guided_test_set import PlannedTestSet, plan_test_set, start_test_set
from db.faces import FaceFilter
from db.queues import SessionSummary
from db.tables.reviews import Queue
from landmarks.errors import CuratorError
from landmarks.wording import counted

_LISTED = 20  # sessions on a page
_PREVIEWED = 12
_PLAN = "test-set-plan"  # in the session's state: the one on the screen
_FIRST = {
    "least trusted": "the likeliest to be wrong first",
    "most to learn from": "those with the most to teach a student first",
    "as imported": "in the order of import",
}
CORRECT_EACH = (
    "Correct every face: drag each point that is off. A label that you only accept is still the teacher's, "
    "and measures agreement with it, not error."
)


def user_of(visit: Visit) -> User:
    """The visitor, as the reviewing workflows know a user."""
    return User(visit.name, visit.is_admin)


def _free_name(visit: Visit, stem: str) -> str:
    taken = {queue.name for queue in reviewing.list_sessions(visit.workspace)}
    return next(name for number in range(1, len(taken) + 2) if (name := f"{stem} {number}") not in taken)


def _open(name: str) -> None:
    visit_address(session=name.strip(), step=None)
    st.rerun()


@st.dialog("Start a review session", on_dismiss="rerun")
@refusals()
def start_dialog(visit: Visit, where: FaceFilter, order: str) -> None:
    """Ask for a name and a size, then start a review session of the filter's faces and open it."""
    with st.form("start-session", border=False):
        name = st.text_input("Name", _free_name(visit, "session"), help=tooltip("session"))
        count = st.number_input("Faces, at most", 1, 10**6, 500)
        faces = "faces" if where.verdicts or where.ids else "unreviewed faces"
        st.caption(f"It takes this filter's {faces}, {_FIRST[order]}. You can leave it and come back.")
        if st.form_submit_button("Start", type="primary"):
            reviewing.start_session(visit.workspace, name, where, order, count, visit.name)
            _open(name)


@st.dialog("End this session for everyone?")
@refusals()
def end_dialog(visit: Visit, queue: Queue) -> None:
    """Ask for confirmation, then end a review session for everyone."""
    summary = reviewing.summary_of(visit.workspace, queue)
    st.write(
        f"{counted(summary['open'], 'face is', 'faces are')} still open in {plain(queue.name)}. "
        "The verdicts so far stay, and you can reopen it. To stop for now without ending it, just leave."
    )
    if st.button("End it", type="primary"):
        reviewing.end_session(visit.workspace, queue.name, user=user_of(visit))
        visit_address(session=None, step="sessions")
        st.rerun()


@st.dialog("Rename the session")
@refusals()
def _rename_dialog(visit: Visit, queue: Queue) -> None:
    with st.form("rename-session", border=False):
        name = st.text_input("New name", queue.name, help="Links to the old name will stop working.")
        if st.form_submit_button("Rename it", type="primary"):
            reviewing.rename_session(visit.workspace, queue.name, name, user_of(visit))
            st.rerun()


@st.dialog("Remove this session?")
@refusals()
def _remove_dialog(visit: Visit, queue: Queue) -> None:
    st.write(f"{plain(queue.name)} leaves the list. The verdicts and edits that were made in it stay.")
    if st.button("Remove it", type="primary"):
        reviewing.remove_session(visit.workspace, queue.name, user_of(visit))
        st.rerun()


def _in_words(summary: SessionSummary) -> str:
    counts = f"{summary['accepted']:,} accepted, {summary['corrected']:,} corrected, {summary['rejected']:,} rejected"
    if summary["ended"]:
        return f"ended with {counts}, and {summary['open'] + summary['skipped']:,} left"
    if summary["unscored"]:
        outlook = f"{counted(summary['unscored'], 'face')} not scored yet"
    elif wrong := round(summary["wrong_left"]):
        outlook = f"about {counted(wrong, 'wrong label')} left"
    else:
        outlook = "probably no wrong label left"
    return f"{counts} of {summary['faces']:,} · {outlook}"


def session_row(visit: Visit, queue: Queue, with_upkeep: bool = True) -> None:
    """Draw a session's progress and its buttons. `with_upkeep` adds Rename and Remove."""
    summary = reviewing.summary_of(visit.workspace, queue)
    may_manage = reviewing.may_manage(queue, user_of(visit))
    with st.container(horizontal=True, vertical_alignment="center", key=f"session-{queue.id}"):
        st.progress(1 - summary["open"] / max(1, summary["faces"]), f"**{plain(queue.name)}**: {_in_words(summary)}")
        can_go_on = summary["open"] + summary["skipped"] > 0 and (may_manage or not queue.closed)
        if st.button("Reopen" if summary["ended"] else "Resume", key=f"resume-{queue.id}", disabled=not can_go_on):
            if summary["ended"]:
                reviewing.end_session(visit.workspace, queue.name, resume=True, user=user_of(visit))
            _open(queue.name)
        if with_upkeep and may_manage:
            if st.button("Rename", key=f"rename-{queue.id}", type="tertiary"):
                _rename_dialog(visit, queue)
            if st.button("Remove", key=f"remove-{queue.id}", type="tertiary"):
                _remove_dialog(visit, queue)


def session_list(visit: Visit) -> None:
    """Draw the review sessions, a page at a time."""
    found = reviewing.list_sessions(visit.workspace)
    going_on = sum(queue.ended_at is None for queue in found)
    ended = counted(len(found) - going_on, "has", "have")
    st.markdown(f"{counted(going_on, 'session is', 'sessions are')} open, and {ended} ended.", help=tooltip("session"))
    pages = -(-len(found) // _LISTED)
    page = st.pagination(pages, key=f"session-pages-{pages}") if pages > 1 else 1
    for queue in found[(page - 1) * _LISTED : page * _LISTED]:
        session_row(visit, queue)


@refusals()
def _build(visit: Visit, name: str, where: FaceFilter, count: int, shown: PlannedTestSet | None) -> None:
    """The plan that was `shown` holds, unless another size was typed just before the click."""
    start_test_set(visit.workspace, name, where, count, visit.name, shown if shown and shown.wanted == count else None)
    _open(name)


def test_set_step(visit: Visit, where: FaceFilter, order: str) -> None:
    """Draw the form that sets faces aside as a test set to correct, with a preview of them."""
    st.markdown(
        "To know a model's error on your own pictures, set some of them aside and correct their labels.",
        help=tooltip("teacher", "subject", "error", "agreement"),
    )
    filter_row(visit, where, order, with_order=False)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        count = st.number_input("Faces to correct", 1, 2000, 50, key="test-set-size")
        name = st.text_input("Name", placeholder=_free_name(visit, "test set"), key="test-set-name")
    shown = st.session_state.pop(_PLAN, None)
    try:
        plan = plan_test_set(visit.workspace, where, count)
    except CuratorError as error:
        st.info(f"There is nothing to take: {plain(error)}.")
        return
    st.write(" ".join(plan_notes(plan)) + " The Datasets page can undo the move.")
    st.info(CORRECT_EACH)
    label = f"Set aside and correct {counted(len(plan.ids), 'face')}"
    st.session_state[_PLAN] = plan
    if action_button(label, "build-test-set"):
        _build(visit, name.strip() or _free_name(visit, "test set"), where, count, shown)
    visit.faces_link(f"See all {len(plan.ids):,}", FaceFilter(ids=plan.ids))
    components.gallery(visit, plan.ids[:_PREVIEWED], "test-set-preview", editable=False)
