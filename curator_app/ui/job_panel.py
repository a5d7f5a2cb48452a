"""A job's progress, time left, log and buttons."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from curator_app import jobs
from curator_app.job_kinds import KINDS
from curator_app.ui.widgets import Visit, plain, refusals
from curator_app.wording.training import training_summary
from curator_app.workflows.models import registry
from curator_app.workflows.request import Request
from curator_app.workflows.training.students import StudentRequest
from db.tables.jobs import Job, JobState

_Done = Callable[[dict[str, Any]], object]  # shows a finished job's result


def _time_left(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f" · about {seconds / 60:.0f} min left" if seconds > 90 else f" · about {seconds:.0f} s left"


def title_of(job: Job) -> str:
    """What it does, and to what."""
    subject = job.parameters.get("name") or ", ".join(job.parameters.get("names") or [])
    return f"{KINDS[job.kind].title} {subject}".strip()


def _log(visit: Visit, job: Job) -> None:
    if visit.is_admin:  # a log names the server's folders
        with st.popover("Log"):
            path = jobs.log_path(visit.workspace, job.id)
            st.code(path.read_text(errors="replace")[-6000:] if path.exists() else "", language=None)


@st.fragment(run_every=0.7)
def _running(visit: Visit, job_id: int) -> None:
    job = jobs.get(visit.workspace, job_id)
    if job.state not in jobs.ACTIVE:
        st.rerun()
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        st.progress(
            min(job.progress, 1.0),
            plain(f"{title_of(job)}: {job.message or 'Starting'}") + _time_left(job.seconds_left),
        )
        _log(visit, job)
        if visit.is_admin and st.button("Cancel", key=f"cancel-{job.id}", disabled=job.cancel):
            jobs.cancel(visit.workspace, job.id)


def is_outdated(visit: Visit, job: Job) -> bool:
    """Whether the student that it made has since been renamed or deleted, so that its result would be of another."""
    if not job.result or "model_id" not in job.result:
        return False
    model = registry.find_model(visit.workspace, job.result["model"])
    return not model or model.id != job.result["model_id"]


def show_job(visit: Visit, job: Job, done: _Done | None = None) -> None:
    """Its progress, or why it stopped, or its result as `done` shows it."""
    if job.state in jobs.ACTIVE:
        _running(visit, job.id)
    elif job.state != JobState.DONE:
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            if job.state == JobState.CANCELLED:
                st.warning(plain(f"{title_of(job)} was cancelled."))
            else:
                st.error(plain(f"{title_of(job)} failed" + (f": {job.message}" if visit.is_admin else ".")))
            _log(visit, job)
            if visit.is_admin and st.button("Run again", key=f"again-{job.id}"):
                with refusals():
                    start(visit, jobs.request_today(visit.workspace, job))
    elif done and job.result:
        done(job.result)


def latest_batch(found: list[Job]) -> list[Job]:
    """Of jobs listed newest first: the newest, and those that were under way together with it. Oldest first."""
    batch = found[:1]
    for job in found[1:]:
        if not job.ended_at or job.ended_at > batch[-1].created_at:
            batch.append(job)
    return batch[::-1]


def _show_briefly(job: Job) -> None:
    has_student = job.kind == StudentRequest.job and job.result
    st.info(plain(training_summary(job.result) if has_student else f"{title_of(job)} is done."))


def show_newest(visit: Visit, found: list[Job], done: _Done | None = None) -> None:
    """Each job of the latest batch. `done` shows the newest one's result, and an earlier one's is given a line."""
    for job in latest_batch(found):
        if is_outdated(visit, job):
            continue
        if done and job.state == JobState.DONE and job is not found[0]:
            _show_briefly(job)
        else:
            show_job(visit, job, done)


def show_latest(visit: Visit, *kinds: str, done: _Done | None = None) -> Job | None:
    """`show_newest` for the jobs of these kinds. Returns the newest."""
    found = jobs.recent(visit.workspace, *kinds)
    show_newest(visit, found, done)
    return found[0] if found else None


def any_active(found: list[Job]) -> bool:
    """For a button to wait on. Requests that each name a new file are never equal, so two clicks would run both."""
    return any(job.state in jobs.ACTIVE for job in found)


def start(visit: Visit, request: Request) -> None:
    """Submit it, and draw the page again."""
    jobs.submit(visit.workspace, request)
    st.rerun()


def newest_id(visit: Visit) -> int:
    """Of any job; 0 if there is none."""
    return next((job.id for job in jobs.recent(visit.workspace, limit=1)), 0)
