"""Writing verdicts and people's labels. Each belongs to an entry of the log, and only ever appends."""

import time
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import ColumnElement, case, delete, func, insert, literal, select, union, update
from sqlalchemy.orm import Session

from db import changes, queues
from db.engine import UNSYNCED
from db.labels import NewLabel, append_labels
from db.tables.faces import Annotation, Face, Photo
from db.tables.log import ChangedRow, ChangeKind, LogEntry
from db.tables.reviews import PastScore, Pins, VerdictEvent
from landmarks.errors import CuratorError
from landmarks.label import indices_of
from landmarks.vocabulary import Source, Verdict

_VERDICT_COLUMNS = ["face_id", "annotation_id", "parent_id", "value", "reason", "author", "change_id", "created_at"]
_SCORE_COLUMNS = ("score", "reason", "suspects", "ranked")
_NO_REVIEWER = "import"  # the author of a verdict that a change to a dataset gives


def get_face(session: Session, face_id: int) -> Face:
    """Raises `CuratorError` if there is none, as the next two do."""
    if not (face := session.get(Face, face_id)):
        raise CuratorError(f"there is no face {face_id}")
    return face


def get_photo(session: Session, photo_id: int) -> Photo:
    """A photo by its id."""
    if not (photo := session.get(Photo, photo_id)):
        raise CuratorError(f"there is no photo {photo_id}")
    return photo


def get_label(session: Session, annotation_id: int, of: Face | None = None) -> Annotation:
    """A version of a label, which must be one `of` that face if a face is given."""
    label = session.get(Annotation, annotation_id)
    if not label:
        raise CuratorError(f"there is no label {annotation_id}")
    if of and label.face_id != of.id:
        raise CuratorError(f"label {label.id} is not one of face {of.id}")
    return label


def labels_made(session: Session, change: LogEntry) -> Sequence[Annotation]:
    """The labels that an entry wrote."""
    return session.scalars(select(Annotation).where(Annotation.change_id == change.id)).all()


def faces_touched(session: Session, change: LogEntry) -> list[int]:
    """The ids of the faces that a reviewer's entry concerns, in ascending order."""
    tables = (VerdictEvent, Annotation, ChangedRow)
    touched = session.scalars(union(*(select(table.face_id).where(table.change_id == change.id) for table in tables)))
    return sorted(filter(None, {*touched, change.skipped_id}))


def count_judged(session: Session, change: LogEntry) -> int:
    """How many verdicts an entry gave."""
    return session.scalar(select(func.count()).where(VerdictEvent.change_id == change.id)) or 0


def append_verdicts(
    session: Session,
    change: LogEntry,
    value: ColumnElement[Any],
    reason: ColumnElement[str],
    where: Sequence[ColumnElement[bool]],
) -> None:
    """Judge the matching faces in SQL alone, so that a bulk action on many faces is as quick as on few."""
    session.flush()
    is_new = VerdictEvent.id > (session.scalar(select(func.max(VerdictEvent.id))) or 0)
    replaced = case((Face.verdict != Verdict.UNREVIEWED, Face.verdict_id))
    stamp = (literal(change.author or _NO_REVIEWER), literal(change.id), literal(time.time()))
    rows = select(Face.id, Face.annotation_id, replaced, value, reason, *stamp).where(*where)
    session.execute(insert(VerdictEvent).from_select(_VERDICT_COLUMNS, rows))
    judged = select(VerdictEvent.face_id).where(is_new)
    cached = update(Face).where(Face.id == VerdictEvent.face_id, is_new)
    cached = cached.values(verdict_id=VerdictEvent.id, verdict=VerdictEvent.value, conflict=False)
    session.execute(cached, execution_options=UNSYNCED)
    queues.follow_verdicts(session, change, judged)
    session.expire_all()


def give_verdict(
    session: Session, change: LogEntry, where: Sequence[ColumnElement[bool]], value: Verdict, reason: str = ""
) -> None:
    """Give the matching faces one verdict."""
    append_verdicts(session, change, literal(value.value), literal(reason), where)


def judge_faces(session: Session, change: LogEntry, ids: Collection[int], value: Verdict, reason: str = "") -> None:
    """Give any number of faces one verdict."""
    give_verdict(session, change, [Face.id.in_(ids)], value, reason)


def set_verdicts(session: Session, change_id: int, verdicts: Mapping[int, tuple[Verdict, str]]) -> None:
    """Give each face, by its id, a verdict with its reason."""
    faces = defaultdict(list)
    for face_id, verdict in verdicts.items():
        faces[verdict].append(face_id)
    for (value, reason), ids in faces.items():
        judge_faces(session, session.get_one(LogEntry, change_id), ids, value, reason)


def labelled_by(newest_label: int) -> ColumnElement[bool]:
    """Faces whose label was there when that one was the workspace's newest."""
    return Face.annotation_id <= newest_label


def newest_label(session: Session) -> int:
    """The id of the workspace's newest label, or 0."""
    return session.scalar(select(func.max(Annotation.id))) or 0


def label_before(session: Session, face_id: int, annotation_id: int) -> Annotation | None:
    """The label that was current before this one was written."""
    earlier = select(Annotation).where(Annotation.face_id == face_id, Annotation.id < annotation_id)
    return session.scalar(earlier.where(~Annotation.passed_over).order_by(Annotation.id.desc()).limit(1))


def relabelled_since(annotation_id: ColumnElement[int]) -> ColumnElement[bool]:
    """The condition that a model has labelled a face after this label of it."""
    of_predictions = Annotation.change_id.in_(select(LogEntry.id).where(LogEntry.kind == ChangeKind.PREDICTIONS))
    by_model = Annotation.change_id.is_(None) | of_predictions
    later = select(Annotation.id).where(Annotation.face_id == Face.id, Annotation.id > annotation_id, by_model)
    return later.correlate_except(Annotation).exists()


def withdraw_verdict(session: Session, change: LogEntry, face: Face) -> None:
    """A verdict is on one version of a label, so the next version starts unreviewed."""
    if face.verdict != Verdict.UNREVIEWED:
        judge_faces(session, change, [face.id], Verdict.UNREVIEWED)


def _keep_score(session: Session, face: Face) -> None:
    if face.annotation_id and face.ranked:
        kept = {name: getattr(face, name) for name in _SCORE_COLUMNS}
        session.merge(PastScore(annotation_id=face.annotation_id, **kept))


def pins_of(session: Session, labels: Collection[Annotation]) -> dict[int, list[int]]:
    """By each label's id, the points that assisted fit must leave alone."""
    pins = {label.id: _pins_by_origin(label) for label in labels}
    stored = session.scalars(select(Pins).where(Pins.annotation_id.in_(pins)))
    return pins | {row.annotation_id: row.points for row in stored}


def _pins_by_origin(label: Annotation) -> list[int]:
    """For a label that was not made in the editor. One that is all people's is there to be corrected as a whole."""
    by_people = label.label.by_people
    return [] if label.source == Source.IMPORTED or by_people.all() else indices_of(by_people)


def save_edit(
    session: Session, change: LogEntry, face: Face, label: NewLabel, pins: list[int], base_id: int | None
) -> None:
    """Make an edit of the label `base_id` the face's current label."""
    withdraw_verdict(session, change, face)
    _keep_score(session, face)
    (made,) = append_labels(session, [(face, label)], change_id=change.id, parent_id=base_id)
    session.add(Pins(annotation_id=made.id, points=pins))
    face.conflict = False


def pass_over(session: Session, change_id: int, face: Face, label: NewLabel, base_id: int | None) -> Annotation:
    """Put a label into a face's history without making it current."""
    row = label.row(session, face)
    row.change_id = change_id
    row.parent_id = base_id
    row.passed_over = True
    session.add(row)
    session.flush()
    return row


def save_late_edit(
    session: Session, change: LogEntry, face: Face, label: NewLabel, pins: list[int], base_id: int | None
) -> None:
    """Keep an edit in the history, and mark the face for a person to choose between it and the current label."""
    change.kind = ChangeKind.LATE_EDIT
    made = pass_over(session, change.id, face, label, base_id)
    session.add(Pins(annotation_id=made.id, points=pins))
    changes.update_rows(session, change.id, Face, {face.id: {"conflict": True}})


def restore(session: Session, change: LogEntry, face: Face, old: Annotation) -> None:
    """Make an earlier label current, as a new version with its origin, its pins and its score."""
    label = replace(NewLabel.like(old), author=change.author or old.author)
    _keep_score(session, face)
    (copy,) = append_labels(session, [(face, label)], change_id=change.id)
    session.add(Pins(annotation_id=copy.id, points=pins_of(session, [old])[old.id]))
    face.conflict = False
    if past := session.get(PastScore, old.id):
        for name in _SCORE_COLUMNS:
            setattr(face, name, getattr(past, name))


def remove_labels(session: Session, face: Face) -> None:
    """Leave only a face's box, when the import that gave it points is undone."""
    session.execute(delete(Annotation).where(Annotation.face_id == face.id))
    for name in ("annotation_id", "source", "scheme", "confidence", "signature"):
        setattr(face, name, None)


def history(session: Session, face_id: int) -> list[tuple[Annotation | VerdictEvent, LogEntry | None]]:
    """A face's labels and verdicts, oldest first, each with its entry. A model's label has none."""
    events: list[tuple[Any, LogEntry | None]] = []
    for table in (Annotation, VerdictEvent):
        query = (
            select(table, LogEntry).outerjoin(LogEntry, LogEntry.id == table.change_id).where(table.face_id == face_id)
        )
        events += [(event, change) for event, change in session.execute(query)]
    return sorted(events, key=lambda pair: (pair[0].created_at, pair[0].id))
