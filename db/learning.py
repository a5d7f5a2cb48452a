"""Which faces people have corrected, and which labels a better teacher may replace."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from db.tables.faces import Annotation, Face
from landmarks.vocabulary import Source, Split, Verdict


@dataclass(frozen=True)
class Corrections:
    total: int
    new: int
    newest: int  # the id of the last one's label


def corrections(session: Session, schemes: Collection[str], since: int) -> Corrections:
    """The training faces whose label a person has edited. `since` is a label's id."""
    # An index alone finds these, so only their own rows are read.
    edited = select(Face.id).where(
        Face.source == Source.EDITED,
        Face.split == Split.TRAIN,
        Face.verdict != Verdict.REJECTED,
        Face.scheme.in_(schemes),
    )
    query = select(func.count(), func.count().filter(Face.annotation_id > since), func.max(Face.annotation_id))
    total, new, newest = session.execute(query.where(Face.id.in_(edited))).one()
    return Corrections(total, new, newest or 0)


def replaceable(session: Session, teacher_ids: Collection[int]) -> list[int]:
    """The unreviewed faces whose whole label is one of these teachers', the least trusted first, as review goes."""
    theirs: list[ColumnElement[bool]] = [
        Annotation.model_id.in_(teacher_ids),
        Annotation.human.is_(None),
    ]
    query = select(Face.id).join(Annotation, Annotation.id == Face.annotation_id)
    query = query.where(Face.source == Source.TEACHER, Face.verdict == Verdict.UNREVIEWED, *theirs)
    return list(session.scalars(query.order_by(Face.score.desc(), Face.id.desc())))
