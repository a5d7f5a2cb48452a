"""Writing the log, and the one test of whether a face has been changed since some version of it."""

import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Integer,
    Subquery,
    delete,
    exists,
    func,
    insert,
    literal,
    null,
    or_,
    select,
    union,
    union_all,
    update,
)
from sqlalchemy.orm import Session, aliased

from db.faces import batches
from db.tables.faces import TAGS, Annotation, Dataset, Face, Image, Photo
from db.tables.log import DATASET_KINDS, ChangedRow, ChangeKind, LogEntry
from db.tables.predictions import OutsidePrediction
from db.tables.reviews import VerdictEvent

Table = type[Dataset] | type[Image] | type[Photo] | type[Face]
# The column of `ChangedRow` that names a row of each table.
ROW_ID: dict[Table, str] = {Dataset: "dataset_id", Image: "image_id", Photo: "photo_id", Face: "face_id"}
# The columns of a face that describe its label, and are undone with it.
LABEL_BOUND = ("key", "origin", "fields", "box", "yaw", "pitch", "roll", "yaw_cell", "pitch_cell", *TAGS)
_WRITTEN = (Photo, Face, Annotation, VerdictEvent, OutsidePrediction, ChangedRow)


class FaceVersion(NamedTuple):
    """A face as someone saw it: the ids of its label and of its latest verdict."""

    label: int | None
    verdict: int | None

    @classmethod
    def of(cls, face: Face) -> "FaceVersion":
        """The current one."""
        return cls(face.annotation_id, face.verdict_id)


def add_entry(session: Session, kind: ChangeKind, token: str | None = None, **columns: Any) -> LogEntry:
    """Append an entry of any kind."""
    change = LogEntry(kind=kind, token=token or uuid.uuid4().hex, **columns)
    session.add(change)
    session.flush()
    return change


def find_entry(session: Session, token: str) -> LogEntry | None:
    """The entry that a request with this token made."""
    return session.scalar(select(LogEntry).where(LogEntry.token == token))


def begin_change(
    session: Session, kind: ChangeKind, title: str, dataset_ids: Iterable[int], finished: bool = True
) -> int:
    """Start one of the `DATASET_KINDS`, and return its id. A stopped one with the same title is carried on."""
    ids = sorted(set(dataset_ids))
    for latest in dataset_changes(session, ids)[:1]:
        if not latest.finished and not latest.undone and latest.title == title:
            return latest.id
    return add_entry(session, kind, title=title, dataset_ids=ids, finished=finished).id


def extend_change(session: Session, change_id: int, dataset_ids: Iterable[int]) -> bool:
    """Let a change of several transactions go on, in these datasets too. False if it has been undone or erased."""
    change = session.get(LogEntry, change_id)
    if not change or change.undone:
        return False
    change.dataset_ids = sorted({*change.dataset_ids, *dataset_ids})
    return True


def has_effects() -> ColumnElement[bool]:
    """The condition that an entry wrote something which is still there."""
    return or_(
        LogEntry.skipped_id.is_not(None), *(exists().where(table.change_id == LogEntry.id) for table in _WRITTEN)
    )


def finish_change(session: Session, change_id: int) -> bool:
    """Whether it changed anything. If not, it leaves the log."""
    own = LogEntry.id == change_id
    if session.scalar(select(LogEntry.id).where(own, has_effects())):
        session.execute(update(LogEntry).where(own).values(finished=True))
        return True
    session.execute(delete(LogEntry).where(own))
    return False


def dataset_changes(session: Session, dataset_ids: Collection[int] = ()) -> list[LogEntry]:
    """The entries of the `DATASET_KINDS` that touch any of these datasets, or all of them; the newest first."""
    found = session.scalars(select(LogEntry).where(LogEntry.kind.in_(DATASET_KINDS)).order_by(LogEntry.id.desc()))
    return [change for change in found if not dataset_ids or set(change.dataset_ids) & set(dataset_ids)]


def forget_dataset(session: Session, dataset_id: int) -> None:
    """Erase the entries that concern only this dataset, which is being deleted."""
    for change in dataset_changes(session, [dataset_id]):
        change.dataset_ids = [key for key in change.dataset_ids if key != dataset_id]
        if not change.dataset_ids:
            session.delete(change)


def _record(table: Table, row_id: int, old: Mapping[Any, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    after = {name: value for name, value in new.items() if value != old[name]}
    return {ROW_ID[table]: row_id, "before": {name: old[name] for name in after}, "after": after}


def _store(session: Session, change_id: int, records: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    changed = [record | {"change_id": change_id} for record in records if record["after"]]
    if changed:
        session.execute(insert(ChangedRow), changed)
    return changed


def update_rows(session: Session, change_id: int, table: Table, values: Mapping[int, Mapping[str, Any]]) -> int:
    """Set columns of rows by their ids, and record what they were. Returns how many rows changed."""
    session.flush()
    names = sorted({name for columns in values.values() for name in columns})
    query = select(table.id, *(getattr(table, name) for name in names))
    count = 0
    for some in batches(values):
        rows = session.execute(query.where(table.id.in_(some))).mappings()
        changed = _store(session, change_id, [_record(table, row["id"], row, values[row["id"]]) for row in rows])
        if changed:
            session.execute(update(table), [{"id": record[ROW_ID[table]], **record["after"]} for record in changed])
        count += len(changed)
    return count


@contextmanager
def recording(session: Session, change_id: int, faces: Sequence[Face]) -> Iterator[None]:
    """Record what the block does to the `LABEL_BOUND` columns of these stored faces."""

    def columns(face: Face) -> dict[str, Any]:
        return {name: getattr(face, name) for name in LABEL_BOUND}

    before = {face.id: columns(face) for face in faces}
    yield
    _store(session, change_id, [_record(Face, face.id, before[face.id], columns(face)) for face in faces])


def added_by(change_id: int) -> ColumnElement[bool]:
    """The condition that a face came with this change, or was found later in a photo that did."""
    return (Face.change_id == change_id) | Face.photo_id.in_(select(Photo.id).where(Photo.change_id == change_id))


def versions_left(change_id: int, among: Collection[int] | None = None) -> Subquery:
    """Rows of (face_id, label, verdict): how a change left each face that it added, labelled or judged."""
    written = union_all(
        select(Annotation.face_id, Annotation.id.label("label")).where(
            Annotation.change_id == change_id, ~Annotation.passed_over
        ),
        select(VerdictEvent.face_id, VerdictEvent.annotation_id).where(VerdictEvent.change_id == change_id),
        select(Face.id, null()).where(added_by(change_id)),
    ).subquery()
    newest = select(written.c.face_id, func.max(written.c.label).label("label")).group_by(written.c.face_id)
    labels = (newest if among is None else newest.where(written.c.face_id.in_(among))).subquery()
    is_on_an_older_label = func.coalesce(VerdictEvent.annotation_id, 0) < labels.c.label
    verdict = select(func.max(VerdictEvent.id)).where(
        VerdictEvent.face_id == labels.c.face_id, (VerdictEvent.change_id == change_id) | is_on_an_older_label
    )
    return select(labels, verdict.scalar_subquery().label("verdict")).subquery()


def read_versions_left(session: Session, change_id: int, among: Collection[int] | None) -> dict[int, FaceVersion]:
    """`versions_left`, by the faces' ids."""
    rows = session.execute(select(versions_left(change_id, among)))
    return {row.face_id: FaceVersion(row.label, row.verdict) for row in rows}


def changed_since(session: Session, versions: Subquery) -> set[int]:
    """Of the faces in rows of (face_id, label, verdict), those that people have changed since that version.

    A model's labels do not count. Nor does a change together with its undo: each entry, its undos and its redos
    alternate on a face, so an even number of them leaves the face as it was.
    """
    labels = select(Annotation.face_id, Annotation.change_id).where(
        Annotation.face_id == versions.c.face_id,
        Annotation.id > func.coalesce(versions.c.label, 0),
        ~Annotation.passed_over,
    )
    verdicts = select(VerdictEvent.face_id, VerdictEvent.change_id).where(
        VerdictEvent.face_id == versions.c.face_id,
        VerdictEvent.id > func.coalesce(versions.c.verdict, 0),
    )
    later = union(labels, verdicts).subquery()
    original = aliased(LogEntry)
    changed = (
        select(later.c.face_id)
        .join(LogEntry, LogEntry.id == later.c.change_id)
        .join(original, original.id == func.coalesce(LogEntry.undoes, LogEntry.id))
        .where(original.kind != ChangeKind.PREDICTIONS)
        .group_by(later.c.face_id, original.id)
        .having(func.count() % 2 == 1)
    )
    return set(session.scalars(changed))


def is_late(session: Session, face: Face, seen: FaceVersion) -> bool:
    """Whether a write on the `seen` version of a face would overwrite what a person has done since."""
    if seen == FaceVersion.of(face):
        return False
    columns = {"face_id": face.id, "label": seen.label or 0, "verdict": seen.verdict or 0}
    version = select(*(literal(value, Integer).label(name) for name, value in columns.items()))
    return bool(changed_since(session, version.subquery()))
