"""Reviewing: the gallery, the sessions and the editor. The address says which is shown, so a reload keeps it."""

import streamlit as st

from curator_app import jobs, triggers
from curator_app.server.messages import MOST_FACES
from curator_app.ui import components, job_panel, review_sessions
from curator_app.ui.addresses import ids_text, read_ids, read_numbers
from curator_app.ui.review_filter import current, filter_row, visit_address
from curator_app.ui.widgets import Visit, plain, refusals, refuse, tooltip
from curator_app.workflows.datasets.schemes import working_scheme
from curator_app.workflows.labels import face_views, reviewing
from curator_app.workflows.labels.ranking import RankRequest
from curator_app.workflows.models import registry
from db.faces import FaceFilter
from db.gallery import Cursor, Page
from db.queues import TEST_SET
from db.tables.jobs import JobState
from landmarks.errors import CuratorError, describe
from landmarks.vocabulary import Verdict
from landmarks.wording import counted

_PAGE = 42
_SAMPLE = 12
_CAUTIOUS = 0.95  # the least confidence that a bulk accept starts from
_RESUMABLE = 1  # open sessions shown above the gallery; the rest are a click away
_POLL_SECONDS = 2
_SAID = "review-said"
_CONFIDENCE = "review-confidence"
_IN_DIALOG = "review-in-dialog"
_EDITING = ("session", "faces", "photo")


@refusals()
def _accept(visit: Visit, where: FaceFilter, newest_label: int) -> None:
    """A callback, so that `newest_label` is from when the count was shown."""
    confidence = st.session_state[_CONFIDENCE]
    done = reviewing.Reviewer(visit.workspace, visit.name).accept_confident(where, confidence, newest_label)
    # A double click's second half finds nothing left, and must not be what is reported.
    st.session_state.setdefault(_SAID, f"Accepted {counted(len(done['faces']), 'label')}.")


@st.dialog("Accept all above a confidence", width="large", on_dismiss="rerun")
@refusals()
def _accept_dialog(visit: Visit, where: FaceFilter) -> None:
    if _SAID in st.session_state:
        st.rerun()
    usual = round(max(_CAUTIOUS, registry.default_confidence(visit.workspace)), 2)
    confidence = st.slider("Confidence", 0.5, 1.0, usual, 0.01, key=_CONFIDENCE, help=tooltip("confidence"))
    chosen = reviewing.confident(where, confidence)
    count, ids, newest_label = face_views.sample(visit.workspace, chosen, _SAMPLE) if chosen else (0, [], 0)
    st.write(f"{counted(count, 'unreviewed teacher label is', 'unreviewed teacher labels are')} that confident here.")
    label = f"Accept {counted(count, 'label')}"
    arguments = (visit, where, newest_label)
    st.button(label, "accept-confident", type="primary", disabled=not count, on_click=_accept, args=arguments)
    if ids:
        st.caption("A sample from all over them:")
        components.gallery(visit, ids, "sample", editable=False)


def _cursor() -> Cursor | None:
    if "after" not in st.query_params:
        return None
    value, face = read_numbers(st.query_params["after"], 2, "'after'")
    return value, read_ids(f"{face:.0f}")[0]


def _pager(page: Page, key: str) -> None:
    """Its buttons keep the places of the page that was shown, whatever has been judged on it since."""

    def button(label: str, place: Cursor | None, disabled: bool) -> None:
        after = place and f"{place[0]!r},{place[1]}"
        st.button(label, key=f"{key}-{label}", disabled=disabled, on_click=visit_address, kwargs={"after": after})

    if page.next or "after" in st.query_params:
        shown = f"{page.passed + 1:,} to {page.passed + len(page.ids):,}" if page.ids else "None left here,"
        st.caption(f"{shown} of {page.count:,}", width="content")
        button("Previous", page.previous, "after" not in st.query_params)
        button("Next", page.next, not page.next)


def _answer(where: FaceFilter, count: int) -> str:
    if where.verdicts == [Verdict.UNREVIEWED]:
        return f"**{counted(count, 'face has', 'faces have')} no verdict yet.**"
    return f"**{counted(count, 'face matches', 'faces match')} this filter.**"


@st.fragment(run_every=_POLL_SECONDS)
@refusals()
def _scoring(visit: Visit, where: FaceFilter) -> None:
    """Shows the new order once the scores are in, but never by closing a dialog."""
    triggers.check(visit.workspace, RankRequest.job)
    if not (unscored := face_views.count_unscored(visit.workspace, where)):
        if not st.session_state.get(_IN_DIALOG):
            st.rerun()
        return
    waiting = f"{counted(unscored, 'label has', 'labels have')} not been checked for faults yet"
    latest = jobs.recent(visit.workspace, RankRequest.job, limit=1)
    if latest and latest[0].state in (JobState.FAILED, JobState.CANCELLED):
        st.warning(f"{waiting}. The check stopped, and starts again by itself within ten minutes.")
        job_panel.show_job(visit, latest[0])
    else:
        st.info(f"{waiting}. The wrong ones will come first when the check is done.")


def _actions(visit: Visit, where: FaceFilter, order: str, count: int) -> None:
    starts = st.button("Start a session", type="primary", disabled=not count)
    accepts = st.button("Accept all above…", disabled=not count)
    st.session_state[_IN_DIALOG] = starts or accepts
    if starts:
        review_sessions.start_dialog(visit, where, order)
    elif accepts:
        _accept_dialog(visit, where)
    if visit.is_admin:
        st.button("Build a test set", on_click=visit_address, kwargs={"step": "test-set", "after": None})
    st.button("Sessions", on_click=visit_address, kwargs={"step": "sessions"})


def _gallery(visit: Visit) -> None:
    where, order = current()
    said = st.session_state.pop(_SAID, "")
    unscored = face_views.count_unscored(visit.workspace, where)
    page = face_views.browse(visit.workspace, where, order, _PAGE, _cursor())
    triggers.check(visit.workspace, RankRequest.job)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.title("Review", width="stretch", help=tooltip("verdict", "teacher", "session", "split"))
        _actions(visit, where, order, page.count)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(_answer(where, page.count), width="stretch")
        _pager(page, "top")
    filter_row(visit, where, order)
    with st.container():  # what comes and goes here must not move the gallery, which would start it afresh
        if unscored:
            _scoring(visit, where)
        going_on = [queue for queue in reviewing.list_sessions(visit.workspace) if queue.ended_at is None]
        for queue in going_on[:_RESUMABLE]:
            review_sessions.session_row(visit, queue, with_upkeep=False)
    if opened := components.gallery(visit, page.ids, "gallery", said=said):
        visit_address(faces=ids_text(page.ids[page.ids.index(opened) :] if opened in page.ids else [opened]))
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="center"):
        _pager(page, "bottom")
        for photo in face_views.faceless_photos(visit.workspace, 1):
            st.button("Photos in which no face was found", on_click=visit_address, kwargs={"photo": str(photo.id)})
    st.caption(
        f"This workspace works in the scheme {plain(working_scheme(visit.workspace).name)}.", help=tooltip("scheme")
    )


def _heading(title: str) -> None:
    leaving = dict.fromkeys((*_EDITING, "step"))
    st.button("Gallery", icon=":material/arrow_back:", on_click=visit_address, kwargs=leaving)
    st.markdown(f"**{plain(title)}**", width="stretch")


def _session(visit: Visit, name: str) -> None:
    queue = reviewing.find_session(visit.workspace, name)
    with st.container(horizontal=True, vertical_alignment="center"):
        _heading(name)
        may_end = not queue.closed and reviewing.may_manage(queue, review_sessions.user_of(visit))
        if may_end and st.button("End the session…", type="tertiary"):
            review_sessions.end_dialog(visit, queue)
    if queue.order == TEST_SET:
        st.caption(review_sessions.CORRECT_EACH)
    triggers.check(visit.workspace, RankRequest.job)
    components.editor(visit, queue=queue.id)


def _photo(visit: Visit, photo_id: int) -> None:
    # After the last one come those that were passed over.
    others = face_views.faceless_photos(visit.workspace, 1, photo_id) or face_views.faceless_photos(visit.workspace, 1)
    following = next((str(photo.id) for photo in others if photo.id != photo_id), None)
    with st.container(horizontal=True, vertical_alignment="center"):
        _heading("Add the faces that were not found")
        st.button("Next photo", disabled=not following, on_click=visit_address, kwargs={"photo": following})
    components.editor(visit, photo=photo_id)


def _step(visit: Visit, step: str) -> None:
    builds_test_set = step == "test-set"
    if builds_test_set and not visit.is_admin:
        raise CuratorError("Only an administrator can build a test set, since it takes faces out of training.")
    with st.container(horizontal=True, vertical_alignment="center"):
        st.title("Build a test set" if builds_test_set else "Review sessions", width="stretch")
        st.button("Gallery", icon=":material/arrow_back:", on_click=visit_address, kwargs={"step": None})
    if builds_test_set:
        review_sessions.test_set_step(visit, *current())
    else:
        review_sessions.session_list(visit)


def _show(visit: Visit) -> None:
    address = st.query_params
    if "session" in address:
        _session(visit, address["session"])
    elif "photo" in address:
        _photo(visit, read_ids(address["photo"])[0])
    elif "faces" in address:
        ids = read_ids(address["faces"])
        if len(ids) > MOST_FACES:
            raise CuratorError(f"The editor opens up to {MOST_FACES:,} faces by number. Start a session for more.")
        with st.container(horizontal=True, vertical_alignment="center"):
            if address.get("back") == "overview":
                visit.button_to("overview", "Overview", icon=":material/arrow_back:")
                st.markdown("Drag any wrong points into place, and accept each face. Then go back, and adapt again.")
            else:
                _heading("Editor")
        components.editor(visit, ids=ids)
    elif not visit.datasets:
        st.title("Review")
        visit.needs_data()
    elif address.get("step") in ("sessions", "test-set"):
        _step(visit, address["step"])
    else:
        _gallery(visit)


def show(visit: Visit) -> None:
    """Draw the Review page, or the reason why its address cannot be shown."""
    try:
        _show(visit)
    except CuratorError as error:
        refuse(describe(error))
        st.button("Show the unreviewed faces", on_click=st.query_params.clear)
