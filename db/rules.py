"""Retraining rules, and what has happened since each last ran."""

from typing import Any

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from db.tables.faces import Annotation, Dataset, Face
from db.tables.jobs import Job
from db.tables.log import Change
from db.tables.models import Rule
from db.tables.reviews import Queue, VerdictEvent
from landmarks.vocabulary import Source


def all_rules(session: Session) -> list[Rule]:
    """Oldest first."""
    return list(session.scalars(select(Rule).order_by(Rule.id)))


def change(session: Session, rule_id: int, **values: Any) -> None:
    """Set some of its columns."""
    session.execute(update(Rule).where(Rule.id == rule_id).values(values))


def rename_dataset(session: Session, old: str, new: str) -> None:
    """In the rules that train on it."""
    for rule in all_rules(session):
        if old in (names := rule.training.get("datasets") or []):
            rule.training = rule.training | {"datasets": [new if name == old else name for name in names]}


def last_action_at(session: Session) -> float:
    """The time of the log's newest entry, in Unix seconds; 0 if it has none."""
    return session.scalar(select(Change.created_at).order_by(Change.id.desc()).limit(1)) or 0


def changes_since(session: Session, since: float, datasets: list[str]) -> int:
    """Verdicts and edited faces, in these datasets or in all."""
    recent = select(Change.id).where(Change.created_at > since)
    verdicts = select(func.count()).select_from(VerdictEvent).where(VerdictEvent.change_id.in_(recent))
    edits = select(func.count(Annotation.face_id.distinct())).where(
        Annotation.change_id.in_(recent), Annotation.source == Source.EDITED
    )
    if datasets:
        chosen = Face.dataset_id.in_(select(Dataset.id).where(Dataset.name.in_(datasets)))
        verdicts = verdicts.join(Face, Face.id == VerdictEvent.face_id).where(chosen)
        edits = edits.join(Face, Face.id == Annotation.face_id).where(chosen)
    return (session.scalar(verdicts) or 0) + (session.scalar(edits) or 0)


def sessions_ended_since(session: Session, since: float) -> int:
    """How many review sessions have ended since this time."""
    return session.scalar(select(func.count()).where(Queue.ended_at > since)) or 0


def labellings_since(session: Session, since: float) -> int:
    """How many labelling jobs have finished since this time."""
    query = select(func.count()).where(Job.kind == "label", Job.state == "done", Job.ended_at > since)
    return session.scalar(query) or 0
