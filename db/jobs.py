"""The rows of jobs."""

import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from db.tables.jobs import ACTIVE, Job, JobState


def add_job(session: Session, kind: str, parameters: dict[str, Any], named_ids: dict[str, Any]) -> int:
    """A waiting job's id."""
    job = Job(kind=kind, parameters=parameters, named_ids=named_ids)
    session.add(job)
    session.flush()
    return job.id


def update_job(session: Session, job_id: int, **columns: object) -> None:
    """Set some of its columns."""
    session.execute(update(Job).where(Job.id == job_id).values(columns))


def newest_jobs(session: Session, kinds: Sequence[str], limit: int) -> list[Job]:
    """Of these kinds, newest first."""
    return list(session.scalars(select(Job).where(Job.kind.in_(kinds)).order_by(Job.id.desc()).limit(limit)))


def active_jobs(session: Session) -> list[Job]:
    """Those that are running or waiting, newest first."""
    return list(session.scalars(select(Job).where(Job.state.in_(ACTIVE)).order_by(Job.id.desc())))


def fail_if_active(session: Session, job_id: int, message: str) -> None:
    """For a job whose worker has died. One that ended meanwhile keeps its outcome."""
    still_active = update(Job).where(Job.id == job_id, Job.state.in_(ACTIVE))
    session.execute(still_active.values(state=JobState.FAILED, message=message, ended_at=time.time()))
