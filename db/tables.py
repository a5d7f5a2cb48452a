"""The tables. Annotations and verdicts are append-only; a face's row caches its current state for queries."""

import time
from typing import Any, ClassVar

from sqlalchemy import JSON, Double, ForeignKey, Index, MetaData, UniqueConstraint
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

IMPORTED, TEACHER, EDITED = SOURCES = ("imported", "teacher", "edited")
UNREVIEWED, ACCEPTED, REJECTED = VERDICTS = ("unreviewed", "accepted", "rejected")
TRAIN, VALIDATION, TEST = SPLITS = ("train", "validation", "test")
TAGS = ("low_light", "back_light", "extreme_pitch")
# With these in each order's index, the gallery's filters never read the table itself.
_FILTERED = ("dataset_id", "verdict", "source", "split", "domain", *TAGS, "conflict", "confidence", "yaw", "pitch")


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar = {dict[str, Any]: JSON, list[Any]: JSON(none_as_null=True), float: Double}


class Row(Base):
    __abstract__ = True
    id: Mapped[int] = mapped_column(primary_key=True, sort_order=-1)


class Dated(Row):
    __abstract__ = True
    created_at: Mapped[float] = mapped_column(default=time.time)


def _owner(table: str, index: bool = True, primary_key: bool = False) -> Any:
    return mapped_column(ForeignKey(f"{table}.id", ondelete="CASCADE"), index=index, primary_key=primary_key)


class Dataset(Dated):
    __tablename__ = "datasets"
    name: Mapped[str] = mapped_column(unique=True)


class Image(Row):
    __tablename__ = "images"
    digest: Mapped[str] = mapped_column(unique=True)
    width: Mapped[int]
    height: Mapped[int]
    link: Mapped[str | None]  # where the file is, if it was not copied
    signature: Mapped[bytes]
    compared: Mapped[bool] = mapped_column(default=False, index=True)  # searched for near-duplicates


class NearDuplicate(Base):
    """Each pair is stored both ways round."""

    __tablename__ = "near_duplicates"
    image_id: Mapped[int] = _owner("images", primary_key=True, index=False)
    other_id: Mapped[int] = _owner("images", primary_key=True)
    distance: Mapped[int]


class Photo(Row):
    """An image's place in a dataset. Faces found in it later take its split and its domain."""

    __tablename__ = "photos"
    __table_args__ = (UniqueConstraint("dataset_id", "image_id"), Index(None, "dataset_id", "state"))
    dataset_id: Mapped[int] = _owner("datasets", index=False)
    image_id: Mapped[int] = _owner("images")
    name: Mapped[str]
    split: Mapped[str]
    domain: Mapped[str]
    subject: Mapped[str]
    state: Mapped[str]  # "new", "faces" or "no face"
    image: Mapped[Image] = relationship()


class Face(Row):
    __tablename__ = "faces"
    __table_args__ = (
        Index("ix_faces_tally", "dataset_id", "split", "domain", "source", "verdict", "scheme", "leaks", "confidence"),
        Index("ix_faces_by_score", "score", "id", *_FILTERED),
        Index("ix_faces_by_lesson", "lesson", "id", *_FILTERED),
        Index("ix_faces_by_pose", "yaw_cell", "pitch_cell", "dataset_id"),
    )
    photo_id: Mapped[int] = _owner("photos")
    dataset_id: Mapped[int] = _owner("datasets", index=False)
    image_id: Mapped[int] = _owner("images")
    name: Mapped[str]
    key: Mapped[str] = mapped_column(default="")  # of what was imported, so that importing twice adds nothing
    split: Mapped[str]
    domain: Mapped[str]
    subset: Mapped[str] = mapped_column(default="")
    fields: Mapped[dict[str, Any]] = mapped_column(default=dict)
    leaks: Mapped[bool] = mapped_column(default=False)  # its picture, or one like it, is on a held-out side

    box: Mapped[list[Any]]
    annotation_id: Mapped[int | None]
    source: Mapped[str | None]
    scheme: Mapped[str | None]
    confidence: Mapped[float | None]
    verdict_id: Mapped[int | None]
    verdict: Mapped[str] = mapped_column(default=UNREVIEWED)
    conflict: Mapped[bool] = mapped_column(default=False)

    yaw: Mapped[float | None]
    pitch: Mapped[float | None]
    roll: Mapped[float | None]
    yaw_cell: Mapped[int | None]  # the angle rounded down to tens, for the map of poses
    pitch_cell: Mapped[int | None]
    low_light: Mapped[bool] = mapped_column(default=False)
    back_light: Mapped[bool] = mapped_column(default=False)
    extreme_pitch: Mapped[bool] = mapped_column(default=False)

    score: Mapped[float] = mapped_column(default=0)  # the chance that the label is wrong
    reason: Mapped[str] = mapped_column(default="")
    suspects: Mapped[list[Any]] = mapped_column(default=list)
    lesson: Mapped[float] = mapped_column(default=0)  # how much a student has to learn from it
    ranked: Mapped[str] = mapped_column(default="")  # the teacher that scored the current label

    image: Mapped[Image] = relationship()
    annotation: Mapped["Annotation | None"] = relationship(
        primaryjoin="foreign(Face.annotation_id) == Annotation.id", viewonly=True
    )


class Action(Dated):
    """One thing that a person did, to any number of faces. One undo takes it back."""

    __tablename__ = "actions"
    token: Mapped[str] = mapped_column(unique=True)  # a request sent twice acts once
    author: Mapped[str]
    kind: Mapped[str]
    undoes: Mapped[int | None] = mapped_column(index=True)


class Annotation(Dated):
    __tablename__ = "annotations"
    __table_args__ = ({"sqlite_autoincrement": True},)
    face_id: Mapped[int] = _owner("faces")
    parent_id: Mapped[int | None]
    action_id: Mapped[int | None] = mapped_column(index=True)
    source: Mapped[str]
    author: Mapped[str]  # a person, a teacher, or the format that it was imported from
    scheme: Mapped[str]
    points: Mapped[bytes]  # (L, 2) float32
    box: Mapped[list[Any]]
    confidence: Mapped[float | None]
    uncertainty: Mapped[bytes | None]  # (L,) float32
    human: Mapped[list[Any] | None]  # in a completed label, the points that people placed


class Verdict(Dated):
    __tablename__ = "verdicts"
    face_id: Mapped[int] = _owner("faces")
    annotation_id: Mapped[int | None]
    parent_id: Mapped[int | None]
    action_id: Mapped[int] = mapped_column(index=True)
    value: Mapped[str]
    reason: Mapped[str]
    author: Mapped[str]


class Opinion(Base):
    """What a teacher sees in a face's box, kept for ranking and overlays. It is no label, and can be made again."""

    __tablename__ = "opinions"
    face_id: Mapped[int] = _owner("faces", primary_key=True, index=False)
    teacher: Mapped[str]
    box: Mapped[list[Any]]
    points: Mapped[bytes]
    uncertainty: Mapped[bytes]
    confidence: Mapped[float]


class Snapshot(Dated):
    __tablename__ = "snapshots"
    digest: Mapped[str] = mapped_column(index=True)
    scheme: Mapped[str]
    rule: Mapped[dict[str, Any]]
    counts: Mapped[dict[str, Any]]


class SnapshotFace(Base):
    __tablename__ = "snapshot_faces"
    snapshot_id: Mapped[int] = _owner("snapshots", primary_key=True, index=False)
    face_id: Mapped[int] = _owner("faces", primary_key=True)
    annotation_id: Mapped[int] = _owner("annotations")


class Model(Dated):
    __tablename__ = "models"
    name: Mapped[str] = mapped_column(unique=True)
    kind: Mapped[str]  # ert, lbf, teacher, detector or pose3d
    file: Mapped[str]
    snapshot_id: Mapped[int | None] = mapped_column(ForeignKey("snapshots.id"))
    settings: Mapped[dict[str, Any]]
    seed: Mapped[int]
    version: Mapped[str]
    cause: Mapped[str]
    seconds: Mapped[float]
    report: Mapped[dict[str, Any]] = mapped_column(default=dict)


class Promotion(Dated):
    """The newest row names the champion."""

    __tablename__ = "promotions"
    model_id: Mapped[int] = _owner("models")
    reason: Mapped[str]
    model: Mapped[Model] = relationship()


class Queue(Dated):
    __tablename__ = "queues"
    name: Mapped[str] = mapped_column(unique=True)
    filter: Mapped[dict[str, Any]]
    order: Mapped[str]
    ended_at: Mapped[float | None]


class QueueItem(Base):
    __tablename__ = "queue_items"
    __table_args__ = (Index(None, "queue_id", "outcome", "position"),)
    queue_id: Mapped[int] = _owner("queues", primary_key=True, index=False)
    face_id: Mapped[int] = _owner("faces", primary_key=True)
    position: Mapped[int]
    score: Mapped[float]  # when the queue was made
    outcome: Mapped[str] = mapped_column(default="open")  # or accepted, corrected, rejected, skipped
    holder: Mapped[str] = mapped_column(default="")
    held_until: Mapped[float] = mapped_column(default=0)
    done_at: Mapped[float | None]


class Rule(Dated):
    __tablename__ = "rules"
    kind: Mapped[str]
    amount: Mapped[float]
    training: Mapped[dict[str, Any]]
    settled_at: Mapped[float]  # changes up to this time have been trained on
    outcome: Mapped[str] = mapped_column(default="")


class Job(Dated):
    __tablename__ = "jobs"
    __table_args__ = ({"sqlite_autoincrement": True},)
    kind: Mapped[str]
    parameters: Mapped[dict[str, Any]]
    state: Mapped[str] = mapped_column(default="waiting", index=True)  # or running, done, failed, cancelled
    progress: Mapped[float] = mapped_column(default=0)
    message: Mapped[str] = mapped_column(default="")
    seconds_left: Mapped[float | None]
    cancel: Mapped[bool] = mapped_column(default=False)
    result: Mapped[dict[str, Any]] = mapped_column(default=dict)
    ended_at: Mapped[float | None]


class Account(Dated):
    __tablename__ = "accounts"
    name: Mapped[str] = mapped_column(unique=True)
    role: Mapped[str]
    password: Mapped[str]  # an Argon2 hash
    failures: Mapped[int] = mapped_column(default=0)
    locked_until: Mapped[float] = mapped_column(default=0)


class Setting(Base):
    __tablename__ = "settings"
    key: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[str]
