"""The one undo: any entry of the log is reversed here, on every face that no one has changed since."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, Select, Subquery, delete, exists, func, select, update
from sqlalchemy.orm import Session, aliased

from db import changes, copies, datasets, outside, queues, reviews
from db.changes import LABEL_BOUND, ROW_ID, Table
from db.engine import UNSYNCED
from db.faces import batches
from db.leaks import mark_leaks
from db.tables.faces import Annotation, Dataset, Face, Image, Photo
from db.tables.log import DATASET_KINDS, REVIEW_KINDS, ChangedRow, ChangeKind, LogEntry
from db.tables.predictions import OutsidePrediction
from db.tables.reviews import VerdictEvent
from landmarks.errors import CuratorError
from landmarks.vocabulary import Source, Verdict

# No other kind of change builds on these, so they hold up no other kind's undo.
_INDEPENDENT = (ChangeKind.DATASET_EDIT, ChangeKind.PREDICTIONS)


@dataclass
class Undone:
    """What an undo came to."""

    photos_removed: int = 0
    faces_removed: int = 0
    predictions_removed: int = 0
    models_removed: list[str] = field(default_factory=list)  # outside models that have no predictions left
    photos_restored: int = 0
    labels_restored: int = 0  # faces that have their earlier label or verdict again
    dataset_restored: list[str] = field(default_factory=list)  # the names of its columns, such as "terms"
    kept: set[int] = field(default_factory=set)  # faces that people have changed since
    image_ids: set[int] = field(default_factory=set)  # whose leaks have to be marked again


def _newest_first(author: str, queue_id: int | None, kinds: Sequence[ChangeKind]) -> Select[LogEntry]:
    """In a session, only what was done in it."""
    query = (
        select(LogEntry)
        .where(LogEntry.author == author, LogEntry.kind.in_(kinds))
        .order_by(LogEntry.id.desc())
        .limit(1)
    )
    return query.where(LogEntry.queue_id == queue_id) if queue_id else query


def next_undo(session: Session, author: str, queue_id: int | None) -> LogEntry | None:
    """A reviewer's latest action that is not undone."""
    return session.scalar(_newest_first(author, queue_id, REVIEW_KINDS).where(~LogEntry.undone, changes.has_effects()))


def next_redo(session: Session, author: str, queue_id: int | None) -> LogEntry | None:
    """A reviewer's latest undo, unless they have done something new since."""
    undo = session.scalar(_newest_first(author, queue_id, [ChangeKind.UNDO]).where(~LogEntry.undone))
    latest = session.scalar(_newest_first(author, queue_id, REVIEW_KINDS))
    return undo if undo and latest and undo.id > latest.id else None


def _can_be_undone(session: Session, change: LogEntry) -> bool:
    """One that was undone but for some faces can be again, once people's work on one of those is undone too."""
    if not (change.undone and change.kept):
        return not change.undone
    left = changes.versions_left(change.id, change.kept)
    return bool(set(session.scalars(select(left.c.face_id))) - changes.changed_since(session, left))


def undoable_changes(session: Session, dataset_ids: Collection[int] = ()) -> list[LogEntry]:
    """The imports, splits and other changes to these datasets, or to all, that can be undone; the newest first."""
    return [change for change in changes.dataset_changes(session, dataset_ids) if _can_be_undone(session, change)]


def count_added_photos(session: Session, change: LogEntry) -> int:
    """How many of the photos that a change added are still there."""
    return session.scalar(select(func.count()).select_from(Photo).where(Photo.change_id == change.id)) or 0


def _remove_additions(session: Session, target: LogEntry, undone: Undone) -> None:
    """A face that a person has changed stays, with its photo."""
    added = (changes.added_by(target.id), Face.id.not_in(undone.kept))
    faces = session.execute(select(Face.id, Face.photo_id, Face.image_id).where(*added)).all()
    faceless = ~exists().where(Face.photo_id == Photo.id)
    for some in batches(faces):
        session.execute(delete(Face).where(Face.id.in_([face.id for face in some])), execution_options=UNSYNCED)
        emptied = update(Photo).where(Photo.id.in_([face.photo_id for face in some]), faceless)
        session.execute(emptied.values(state="new"), execution_options=UNSYNCED)
    undone.faces_removed = len(faces)
    undone.image_ids.update(face.image_id for face in faces)

    photos = count_added_photos(session, target)
    undone.image_ids |= datasets.delete_photos(session, Photo.change_id == target.id, faceless)
    undone.photos_removed = photos - count_added_photos(session, target)

    predicted = OutsidePrediction.change_id == target.id
    undone.predictions_removed = session.scalar(select(func.count(OutsidePrediction.points)).where(predicted)) or 0
    undone.models_removed = outside.remove_predictions(session, predicted)


def _restore_labels(session: Session, undo: LogEntry, target: LogEntry, left: Subquery, kept: set[int]) -> None:
    """Each face gets the label that it had before the target, even if a model has labelled it since."""
    free = left.c.face_id.not_in(kept)
    first_written = select(Annotation.face_id, func.min(Annotation.id)).group_by(Annotation.face_id)
    first_written = first_written.where(Annotation.change_id == target.id, ~Annotation.passed_over)
    first_written = first_written.where(Annotation.face_id.in_(select(left.c.face_id).where(free)))
    before = {face: reviews.label_before(session, face, label) for face, label in session.execute(first_written).all()}

    relabelled = select(left.c.face_id, left.c.label).join(Face, Face.id == left.c.face_id)
    relabelled = relabelled.where(free, Face.source == Source.TEACHER, reviews.relabelled_since(left.c.label))
    for face_id, label_id in session.execute(relabelled).all():
        before.setdefault(face_id, session.get(Annotation, label_id))

    for face_id, label in before.items():
        face = session.get_one(Face, face_id)
        if label:
            reviews.restore(session, undo, face, label)
        elif target.kind in DATASET_KINDS:
            reviews.remove_labels(session, face)


def _restore_verdicts(session: Session, undo: LogEntry, target: LogEntry, left: Subquery, kept: set[int]) -> None:
    given = aliased(VerdictEvent)
    earlier = aliased(VerdictEvent)

    def previous(column: Any, default: str) -> ColumnElement[Any]:
        replaced = select(column).where(earlier.id == given.parent_id).correlate(given)
        return func.coalesce(replaced.scalar_subquery(), default)

    # A face that a reviewer added stays in the history for a redo, so it is rejected.
    at_first = Verdict.REJECTED if target.kind == ChangeKind.ADD_FACE else Verdict.UNREVIEWED
    first_given = select(func.min(VerdictEvent.id)).where(VerdictEvent.change_id == target.id)
    free = [
        given.id.in_(first_given.group_by(VerdictEvent.face_id)),
        given.face_id == Face.id,
        Face.id.in_(select(left.c.face_id)),
        Face.id.not_in(kept),
    ]
    reviews.append_verdicts(session, undo, previous(earlier.value, at_first), previous(earlier.reason, ""), free)


def _earlier_columns(session: Session, target: LogEntry, table: Table, kept: set[int]) -> dict[int, dict[str, Any]]:
    """By row, the columns that the target set and that no one has set again, with their earlier values."""
    row_id = getattr(ChangedRow, ROW_ID[table])
    query = select(ChangedRow.before, ChangedRow.after, table).join(table, table.id == row_id)
    query = query.where(ChangedRow.change_id == target.id).order_by(ChangedRow.id.desc())
    if target.undone and table is not Dataset:  # a second try, which concerns only the faces that the first one left
        query = query.where(ChangedRow.face_id.in_(target.kept or []))
    earlier: dict[int, dict[str, Any]] = defaultdict(dict)
    for before, after, row in session.execute(query):
        for name, value in after.items():
            stays_with_label = table is Face and row.id in kept and name in LABEL_BOUND
            current = earlier.get(row.id, {}).get(name, getattr(row, name))
            if current == value and not stays_with_label:
                earlier[row.id][name] = before[name]
    return earlier


def _with_their_photos(session: Session, photos: dict[int, dict[str, Any]]) -> dict[int, dict[str, Any]]:
    """The earlier split and domain for every face that has its photo's, which faces found since then do too."""
    query = select(Face.id, Face.photo_id, Face.split == Photo.split, Face.domain == Photo.domain).join(Photo)
    faces = {}
    for face_id, photo_id, *follows in session.execute(query.where(Photo.id.in_(photos))):
        shared = [name for name, is_shared in zip(("split", "domain"), follows, strict=True) if is_shared]
        faces[face_id] = {name: photos[photo_id][name] for name in shared if name in photos[photo_id]}
    return faces


def _restore_columns(session: Session, undo: LogEntry, target: LogEntry, undone: Undone) -> None:
    photos = _earlier_columns(session, target, Photo, undone.kept)
    faces = _with_their_photos(session, photos)
    for face_id, columns in _earlier_columns(session, target, Face, undone.kept).items():
        faces[face_id] = faces.get(face_id, {}) | columns
    changes.update_rows(session, undo.id, Face, faces)
    undone.photos_restored = changes.update_rows(session, undo.id, Photo, photos)
    undone.image_ids.update(session.scalars(select(Photo.image_id).where(Photo.id.in_(photos))))
    undone.image_ids.update(session.scalars(select(Face.image_id).where(Face.id.in_(faces))))

    images = _earlier_columns(session, target, Image, undone.kept)
    changes.update_rows(session, undo.id, Image, images)
    copies.mark_compared(session, Image, images, compared=False)  # the next search groups them again
    copies.mark_compared(session, Face, session.scalars(select(Face.id).where(Face.image_id.in_(images))).all(), False)

    if not undone.kept:  # faces that stay are still under the terms that they came with
        for dataset_id, columns in _earlier_columns(session, target, Dataset, undone.kept).items():
            undone.image_ids.update(datasets.edit_dataset(session, undo.id, dataset_id, columns))
            undone.dataset_restored += columns


def reverse(session: Session, undo: LogEntry, target: LogEntry) -> Undone:
    """Put back what `target` changed, as the new entry `undo`. Reversing an undo is a redo."""
    left = changes.versions_left(target.id, target.kept)
    undone = Undone(kept=changes.changed_since(session, left))
    undo.undoes = target.undoes or target.id
    undo.queue_id = target.queue_id
    undo.skipped_id = target.skipped_id
    if target.kind in DATASET_KINDS:
        _remove_additions(session, target, undone)
    undone.labels_restored = len(set(session.scalars(select(left.c.face_id))) - undone.kept)
    _restore_labels(session, undo, target, left, undone.kept)
    _restore_verdicts(session, undo, target, left, undone.kept)
    _restore_columns(session, undo, target, undone)
    if target.skipped_id and target.queue_id:
        queues.set_skipped(session, target.queue_id, target.skipped_id, skipped=undo.kind == ChangeKind.REDO)
    target.undone = True
    if target.undoes:
        session.get_one(LogEntry, target.undoes).undone = False
    return undone


def later_change(session: Session, change: LogEntry) -> LogEntry | None:
    """The newest change that may build on this one, and so has to be undone before it."""
    query = select(LogEntry).where(LogEntry.id > change.id, ~LogEntry.undone).order_by(LogEntry.id.desc())
    kinds = {*DATASET_KINDS} - {*_INDEPENDENT} | {change.kind}
    later = session.scalars(query.where(LogEntry.kind.in_(kinds))).all()
    return next((other for other in later if set(other.dataset_ids) & set(change.dataset_ids)), None)


def undo_change(session: Session, change: LogEntry) -> Undone:
    """Reverse one of the `undoable_changes`. Pictures that nothing names any more are left to the caller."""
    if later := later_change(session, change):
        raise CuratorError(f"first undo the later change to the same dataset: {later.id}, {later.title}")
    undone = reverse(session, changes.add_entry(session, ChangeKind.UNDO), change)
    change.kept = sorted(undone.kept) or None
    if test_session := queues.find_queue(session, change.queue_id):
        session.delete(test_session)  # its faces are no test set any more; their verdicts and edits stay
    queues.follow_progress(session)
    empty = (Dataset.id.in_(change.dataset_ids), ~exists().where(Photo.dataset_id == Dataset.id))
    for dataset_id in session.scalars(select(Dataset.id).where(*empty)).all():
        datasets.delete_dataset(session, dataset_id)
        undone.dataset_restored = []
    mark_leaks(session, undone.image_ids)
    return undone
