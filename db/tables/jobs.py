"""Jobs, and a workspace's settings."""

from typing import Any

from sqlalchemy.orm import Mapped, mapped_column

from db.tables.base import Base, Dated, Words
from landmarks.vocabulary import Word


class JobState(Word):
    WAITING = "waiting"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


ACTIVE = (JobState.WAITING, JobState.RUNNING)


class Job(Dated):
    __tablename__ = "jobs"
    kind: Mapped[str]
    parameters: Mapped[dict[str, Any]]
    # What the names in its parameters meant when it was made: {"model": {name: id}, "dataset": {name: id}}
    named_ids: Mapped[dict[str, Any]] = mapped_column(default=dict, server_default="{}")
    state: Mapped[JobState] = mapped_column(Words(JobState), default=JobState.WAITING, index=True)
    progress: Mapped[float] = mapped_column(default=0)
    message: Mapped[str] = mapped_column(default="")
    seconds_left: Mapped[float | None]
    cancel: Mapped[bool] = mapped_column(default=False)
    result: Mapped[dict[str, Any]] = mapped_column(default=dict)
    ended_at: Mapped[float | None]


class Setting(Base):
    __tablename__ = "settings"
    key: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[str]
