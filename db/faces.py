"""Finding faces, and reading them with their labels."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from sqlalchemy import ColumnElement, exists, func, or_, select
from sqlalchemy.orm import Session, aliased

from db.store import StoredImage
from db.tables.faces import LABEL_COLUMNS, TAGS, Annotation, Face, Image, Photo, label_in
from db.tables.models import SnapshotFace
from db.tally import dataset_ids, dataset_names
from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.label import Label
from landmarks.vocabulary import Source, Split, Verdict

T = TypeVar("T")
ORDERS: dict[str, tuple[Any, ...]] = {
    "least trusted": (Face.score.desc(), Face.id.desc()),
    "most to learn from": (Face.learning_value.desc(), Face.id.desc()),
    "as imported": (Face.id,),
}


def batches(items: Iterable[T], size: int = 500) -> Iterator[list[T]]:
    """Lists of `size` items; the last may be shorter."""
    source = iter(items)
    while batch := list(islice(source, size)):
        yield batch


def to_blob(values: Array) -> bytes:
    """An array as little-endian float32 bytes."""
    return np.asarray(values, "<f4").tobytes()


def points_of(blob: bytes) -> Array:
    """(L, 2) float32 points from what `to_blob` made."""
    return np.frombuffer(blob, "<f4").reshape(-1, 2)


def _has_field(name: str, value: str) -> ColumnElement[bool]:
    """SQLite before 3.45 finds a JSON key only as it was written, with its letters beyond ASCII escaped."""
    return or_(*(Face.fields[key].as_string() == value for key in sorted({name, json.dumps(name)[1:-1]})))


@dataclass(frozen=True)
class FaceFilter:
    """An empty list lets everything through."""

    datasets: list[str] = field(default_factory=list)
    domains: list[str] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    verdicts: list[str] = field(default_factory=list)
    splits: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    fields: dict[str, str] = field(default_factory=dict)
    ids: list[int] = field(default_factory=list)
    yaw: list[float] = field(default_factory=list)  # from, to
    pitch: list[float] = field(default_factory=list)
    min_confidence: float | None = None
    snapshot: int | None = None
    labelled: bool = False
    conflicts: bool = False
    leaks: bool = False  # only the faces that are held back, as their subject or a copy is on a more held-out side
    no_leaks: bool = False  # all but those

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, str):
                raise CuratorError(f"{name} is a list, such as [{value!r}]")
        for name, allowed in (
            ("sources", list(Source)),
            ("verdicts", list(Verdict)),
            ("splits", list(Split)),
            ("tags", TAGS),
        ):
            if unknown := set(getattr(self, name)) - set(allowed):
                raise CuratorError(f"unknown {name[:-1]} '{unknown.pop()}'; choose from {', '.join(allowed)}")

    def to_json(self) -> dict[str, Any]:
        """The fields that are set, by name."""
        return {name: value for name, value in asdict(self).items() if value}

    def conditions(self, session: Session, in_order: bool = False) -> list[ColumnElement[bool]]:
        """With `in_order`, the database is kept from finding a dataset's faces first and sorting them afterwards."""
        datasets = dataset_ids(session, self.datasets)
        if self.splits and not (datasets or self.ids or in_order):
            datasets = list(dataset_names(session))  # the index of splits is reached through its datasets
        chosen: list[tuple[Any, Sequence[Any]]] = [
            (Face.dataset_id + 0 if in_order else Face.dataset_id, datasets),
            (Face.domain, self.domains),
            (Face.source, self.sources),
            (Face.verdict, self.verdicts),
            (Face.split, self.splits),
            (Face.id, self.ids),
        ]
        found = [column.in_(values) for column, values in chosen if values]
        found += [getattr(Face, tag) for tag in self.tags]
        found += [_has_field(name, value) for name, value in self.fields.items()]
        found += [
            column.between(min(span), max(span))
            for column, span in ((Face.yaw, self.yaw), (Face.pitch, self.pitch))
            if span
        ]
        if self.min_confidence is not None:
            found.append(Face.confidence >= self.min_confidence)
        if self.snapshot is not None:
            found.append(exists().where(SnapshotFace.snapshot_id == self.snapshot, SnapshotFace.face_id == Face.id))
        switches = (
            (self.labelled, Face.source.is_not(None)),
            (self.conflicts, Face.conflict.is_(True)),
            (self.leaks, Face.leaks.is_(True)),
            (self.no_leaks, Face.leaks.is_(False)),
        )
        return found + [condition for is_on, condition in switches if is_on]


def ordering(order: str) -> tuple[Any, ...]:
    """The ORDER BY columns of one of the `ORDERS`."""
    if order not in ORDERS:
        raise CuratorError(f"unknown order '{order}'; choose from {', '.join(ORDERS)}")
    return ORDERS[order]


def count_faces(session: Session, where: FaceFilter) -> int:
    """How many faces match the filter."""
    return session.scalar(select(func.count()).select_from(Face).where(*where.conditions(session, in_order=True))) or 0


def find_faces(
    session: Session, where: FaceFilter, order: str = "as imported", limit: int | None = None, offset: int = 0
) -> list[int]:
    """The ids of the matching faces, in one of the `ORDERS`."""
    return list(
        session.scalars(
            select(Face.id)
            .where(*where.conditions(session, in_order=True))
            .order_by(*ordering(order))
            .limit(limit)
            .offset(offset)
        )
    )


@dataclass(frozen=True, slots=True)
class FaceRow:
    """A face with one of its labels, free of the session that read it."""

    id: int
    name: str
    dataset_id: int
    split: Split
    domain: str
    subset: str
    fields: dict[str, Any]
    verdict: Verdict
    yaw: float | None
    pitch: float | None
    image: StoredImage
    size: tuple[int, int]
    box: Array  # (4,) the label's, if there is one
    label: Label | None
    annotation_id: int | None
    source: Source | None
    scheme: str | None
    confidence: float | None
    model_id: int | None  # of the model that placed the points which no person did
    made_by: str | None  # that model's name
    photo_id: int
    image_id: int
    verdict_id: int | None
    leaks: bool
    subject: str
    subject_is_named: bool
    key: str
    origin: str | None

    @property
    def points(self) -> Array | None:
        """The label's (L, 2) points, NaN where hidden."""
        return None if self.label is None else self.label.points

    @property
    def by_people(self) -> Array:
        """(L,) True for each point of the label that a person placed or hid. Empty without a label."""
        return np.zeros(0, bool) if self.label is None else self.label.by_people


def is_completed() -> ColumnElement[bool]:
    """Whether a face's label is people's, with more points from a teacher."""
    label = aliased(Annotation)
    has_peoples_points = exists().where(label.id == Face.annotation_id, label.human.is_not(None))
    return (Face.source == Source.TEACHER) & Face.confidence.is_not(None) & has_peoples_points


# The fields of a `FaceRow` that are columns, taken as they are.
_AS_STORED = (
    *(Face.id, Face.name, Face.dataset_id, Face.photo_id, Face.image_id, Face.key, Face.origin),
    *(Face.split, Face.leaks, Face.domain, Face.subset, Face.fields, Face.yaw, Face.pitch),
    *(Face.verdict, Face.verdict_id, Photo.subject, Photo.subject_is_named),
    *(Annotation.source, Annotation.scheme, Annotation.confidence, Annotation.model_id, Annotation.made_by),
)
_STORED_NAMES = [column.key for column in _AS_STORED]


def _select(annotation_id: Any) -> Any:
    label = (Annotation.id.label("annotation_id"), *LABEL_COLUMNS)
    image = (Image.digest, Image.link, Image.width, Image.height)
    query = select(*_AS_STORED, *label, *image, Face.box.label("face_box")).select_from(Face)
    if annotation_id is SnapshotFace.annotation_id:
        query = query.join(SnapshotFace, SnapshotFace.face_id == Face.id)
    query = query.join(Image, Image.id == Face.image_id).join(Photo, Photo.id == Face.photo_id)
    return query.outerjoin(Annotation, Annotation.id == annotation_id)


def _as_row(root: Path, row: Any) -> FaceRow:
    return FaceRow(
        **dict(zip(_STORED_NAMES, row, strict=False)),
        image=StoredImage.of(root, row),
        size=(row.width, row.height),
        box=np.array(row.box or row.face_box),
        annotation_id=row.annotation_id,
        label=label_in(row) if row.annotation_id else None,
    )


def read_faces(session: Session, root: Path, where: FaceFilter, *also: ColumnElement[bool]) -> list[FaceRow]:
    """Faces in an order that does not depend on the order of import. A snapshot's come with their labels of then."""
    query = _select(Face.annotation_id if where.snapshot is None else SnapshotFace.annotation_id)
    if where.snapshot is not None:
        query = query.where(SnapshotFace.snapshot_id == where.snapshot)
        where = replace(where, snapshot=None)
    rows = [_as_row(root, row) for row in session.execute(query.where(*where.conditions(session), *also))]
    return sorted(rows, key=lambda row: (row.name, row.image.digest, row.box[0], row.id))


def traits_of(faces: Sequence[Face]) -> Array:
    """What makes faces differ, for picking varied ones: pose, light and size."""
    rows = [
        [f.yaw or 0, f.pitch or 0, f.roll or 0, f.low_light, f.back_light, np.log(f.box[2] - f.box[0])] for f in faces
    ]
    return np.array(rows, float).reshape(-1, 6)
