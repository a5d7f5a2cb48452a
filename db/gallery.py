"""Reading faces and photos for the gallery and the editor."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, func, literal, select, tuple_
from sqlalchemy.orm import Session, joinedload

from db.faces import FaceFilter, count_faces, ordering
from db.tables.faces import Dataset, Face, Photo
from db.tables.reviews import VerdictEvent
from landmarks.errors import CuratorError
from landmarks.vocabulary import Verdict

Cursor = tuple[float, int]  # a face's place in an order: the value that it is sorted by, and its number
_SHUFFLE = (7919, 10007)  # two primes, whose remainders scatter consecutive numbers


@dataclass(frozen=True)
class Page:
    """A page starts after a place, not after a count, so judging the faces before it skips none."""

    count: int  # of all the faces that match
    passed: int  # how many of them come before this page
    ids: list[int]
    previous: Cursor | None  # where the page before starts; None for the first page
    next: Cursor | None  # None if this is the last page


def page_of(session: Session, where: FaceFilter, order: str, size: int, after: Cursor | None) -> Page:
    """The `size` faces of a filter that follow `after` in this order."""
    terms = ordering(order)
    descending = len(terms) > 1
    value: Any = terms[0].element if descending else Face.id
    matching = select(value.label("value"), Face.id).where(*where.conditions(session, in_order=True))
    ahead = matching
    passed = 0
    previous = None
    if after:
        beyond = tuple_(value, Face.id) < tuple_(*map(literal, after)) if descending else Face.id > after[1]
        ahead = matching.where(beyond)
        passed = session.scalar(select(func.count()).select_from(matching.where(~beyond).subquery())) or 0
        if passed > size:
            start = session.execute(matching.order_by(*terms).offset(passed - size - 1).limit(1)).first()
            previous = (start.value, start.id) if start else None
    rows = session.execute(ahead.order_by(*terms).limit(size + 1)).all()
    following = (rows[size - 1].value, rows[size - 1].id) if len(rows) > size else None
    return Page(count_faces(session, where), passed, [row.id for row in rows[:size]], previous, following)


def count_matching(session: Session, where: FaceFilter, *also: ColumnElement[bool]) -> int:
    """How many faces match a filter and some further conditions."""
    return session.scalar(select(func.count()).select_from(Face).where(*where.conditions(session), *also)) or 0


def scattered(session: Session, where: FaceFilter, count: int, *also: ColumnElement[bool]) -> Sequence[Face]:
    """Faces from all over a filter, and the same ones every time."""
    step, modulus = _SHUFFLE
    query = select(Face).where(*where.conditions(session), *also)
    return session.scalars(query.order_by(Face.id % modulus * step % modulus, Face.id).limit(count)).all()


def faces_in_full(session: Session, ids: Sequence[int]) -> list[Face]:
    """In the order asked for, each with its image, its photo and its label."""
    query = select(Face).where(Face.id.in_(ids)).options(*map(joinedload, (Face.image, Face.photo, Face.annotation)))
    found = {face.id: face for face in session.scalars(query)}
    return [found[key] for key in ids if key in found]


def every_face(session: Session, ids: Collection[int]) -> Sequence[Face]:
    """The faces with these ids. Raises `CuratorError` if one is missing."""
    faces = session.scalars(select(Face).where(Face.id.in_(ids))).all()
    if missing := set(ids) - {face.id for face in faces}:
        raise CuratorError(f"there is no face {min(missing)}")
    return faces


def verdicts_of(session: Session, faces: Collection[Face]) -> dict[int, VerdictEvent]:
    """The current verdict of each of these faces that has one, by the face's id."""
    ids = [face.verdict_id for face in faces if face.verdict != Verdict.UNREVIEWED]
    return {event.face_id: event for event in session.scalars(select(VerdictEvent).where(VerdictEvent.id.in_(ids)))}


def faces_of_photo(session: Session, photo_id: int) -> Sequence[Face]:
    """Those that are not rejected."""
    query = select(Face).where(Face.photo_id == photo_id, Face.verdict != Verdict.REJECTED)
    return session.scalars(query.order_by(Face.id)).all()


def faceless_photos(session: Session, limit: int, after: int = 0) -> Sequence[Photo]:
    # Naming the datasets lets the database use its index of states.
    """Photos in which the detector found no face, from the id `after` on."""
    faceless = select(Photo).where(Photo.dataset_id.in_(select(Dataset.id)), Photo.state == "no face")
    return session.scalars(faceless.where(Photo.id > after).order_by(Photo.id).limit(limit)).all()
