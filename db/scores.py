"""Finding the labels that need a score, and storing scores and the teacher's opinions."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, NotRequired, TypedDict

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from db.faces import FaceFilter, FaceRow, ordering
from db.tables.faces import Face
from db.tables.reviews import Opinion
from landmarks.vocabulary import Source, Verdict

BY_CONFIDENCE = "confidence"  # in `Face.ranked`: scored from the teacher's confidence alone, so far
UNSCORED = (Face.ranked == "") & Face.source.is_not(None)
_NEW = Face.ranked.in_(["", BY_CONFIDENCE]) & Face.source.is_not(None)


class Score(TypedDict):
    score: float
    reason: str
    suspects: list[int]
    ranked: str
    learning_value: NotRequired[float]


class Outlier(TypedDict):
    face: int
    image: str
    score: float
    reason: str
    points: list[int]
    source: Source | None
    verdict: Verdict


class UnscoredFace(NamedTuple):
    id: int
    scheme: str | None
    source: Source | None


def new_labels(session: Session, limit: int) -> list[int]:
    """Faces whose label no teacher has been weighed against."""
    return list(session.scalars(select(Face.id).where(_NEW).limit(limit)))


def pending(session: Session, where: FaceFilter, teacher: str | None) -> list[UnscoredFace]:
    """Faces with a new label and, if a teacher is named, those that another teacher scored."""
    wanted = (Face.ranked != teacher) & Face.source.is_not(None) if teacher else _NEW
    query = select(Face.id, Face.scheme, Face.source).where(wanted, *where.conditions(session))
    return [UnscoredFace(*row) for row in session.execute(query.order_by(Face.ranked, Face.id))]


def in_scheme(session: Session, scheme: str, limit: int) -> list[int]:
    """The ids of the first faces, not rejected, whose label is in this scheme."""
    query = select(Face.id).where(Face.scheme == scheme, Face.verdict != Verdict.REJECTED)
    return list(session.scalars(query.order_by(Face.id).limit(limit)))


def count_unscored(session: Session, where: FaceFilter) -> int:
    """How many of these faces have a label with no score yet."""
    return session.scalar(select(func.count()).where(UNSCORED, *where.conditions(session, in_order=True))) or 0


def opinions_of(session: Session, ids: Collection[int]) -> dict[int, Opinion]:
    """By face."""
    return {opinion.face_id: opinion for opinion in session.scalars(select(Opinion).where(Opinion.face_id.in_(ids)))}


def store(session: Session, row: FaceRow, score: Score, opinion: Opinion | None) -> None:
    """Nothing is stored for a face that has been changed or deleted since it was read."""
    same = update(Face).where(Face.id == row.id, Face.annotation_id == row.annotation_id)
    if session.scalar(same.values(dict(score)).returning(Face.id)) and opinion:
        session.merge(opinion)


def first_faces(session: Session, where: FaceFilter, order: str, limit: int | None) -> Sequence[Face]:
    """In one of the gallery's orders."""
    query = select(Face).where(*where.conditions(session, in_order=True))
    return session.scalars(query.order_by(*ordering(order)).limit(limit)).all()


def outliers(session: Session, where: FaceFilter, order: str, limit: int | None) -> list[Outlier]:
    """Faces with their scores and the reasons, in one of the gallery's orders."""
    columns = select(Face.id, Face.name, Face.score, Face.reason, Face.suspects, Face.source, Face.verdict)
    rows = session.execute(columns.where(*where.conditions(session)).order_by(*ordering(order)).limit(limit))
    return [
        Outlier(face=key, image=name, score=score, reason=reason, points=suspects, source=source, verdict=verdict)
        for key, name, score, reason, suspects, source, verdict in rows
    ]
