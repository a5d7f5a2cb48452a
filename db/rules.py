"""Retraining rules, and what has happened since each last ran."""

from typing import Any

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from db.tables.faces import Annotation, Dataset, Face
from db.tables.jobs import Job
from db.tables.log import LogEntry
from db.tables.models import Rule
from db.tables.reviews import Queue, QueueItem, VerdictEvent
from landmarks.vocabulary import Source


def all_rules(session: Session) -> list[Rule]:
    """Oldest first."""
    return list(session.scalars(select(Rule).order_by(Rule.id)))


def change(session: Session, rule_id: int, **values: Any) -> None:
    """Set some of its columns."""
    session.execute(update(Rule).where(Rule.id == rule_id).values(values))


def forget_dataset(session: Session, dataset: Dataset) -> None:
    """Before it is deleted. The rules that train on it keep its last name, only to say what they have lost."""
    for rule in all_rules(session):
        if dataset.id in rule.dataset_ids:
            rule.dataset_ids = [key for key in rule.dataset_ids if key != dataset.id]
            rule.deleted_datasets = [*rule.deleted_datasets, dataset.name]


def last_action_at(session: Session) -> float:
    """The time of the log's newest entry, in Unix seconds; 0 if it has none."""
    return session.scalar(select(LogEntry.created_at).order_by(LogEntry.id.desc()).limit(1)) or 0


def changes_since(session: Session, since: float, dataset_ids: list[int]) -> int:
    """Verdicts and edited faces, in these datasets or in all."""
    recent = select(LogEntry.id).where(LogEntry.created_at > since)
    verdicts = select(func.count()).select_from(VerdictEvent).where(VerdictEvent.change_id.in_(recent))
    edits = select(func.count(Annotation.face_id.distinct())).where(
        Annotation.change_id.in_(recent), Annotation.source == Source.EDITED
    )
    if dataset_ids:
        chosen = Face.dataset_id.in_(dataset_ids)
        verdicts = verdicts.join(Face, Face.id == VerdictEvent.face_id).where(chosen)
        edits = edits.join(Face, Face.id == Annotation.face_id).where(chosen)
    return (session.scalar(verdicts) or 0) + (session.scalar(edits) or 0)


def sessions_ended_since(session: Session, since: float) -> int:
    """How many review sessions have ended since this time, other than by losing all their faces."""
    has_faces = Queue.id.in_(select(QueueItem.queue_id))
    return session.scalar(select(func.count()).where(Queue.ended_at > since, has_faces)) or 0


def labellings_since(session: Session, since: float) -> int:
    """How many labelling jobs have finished since this time."""
    query = select(func.count()).where(Job.kind == "label", Job.state == "done", Job.ended_at > since)
    return session.scalar(query) or 0
