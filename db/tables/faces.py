"""Image -> photo -> face -> annotations. Annotations are append-only; a face's row caches its current state."""

from enum import StrEnum
from typing import Any

import numpy as np
from sqlalchemy import Index, UniqueConstraint, false, select
from sqlalchemy.orm import Mapped, column_property, mapped_column, relationship

from db.tables.base import Dated, Row, owner
from db.tables.models import Model
from landmarks.label import Label, indices_of, mask_of
from landmarks.vocabulary import Source, Split, Verdict

TAGS = ("low_light", "back_light", "extreme_pitch")
# With these in each order's index, the gallery's filters never read the table itself.
_FILTERED = ("dataset_id", "verdict", "source", "split", "domain", *TAGS, "conflict", "confidence", "yaw", "pitch")


class Placed(StrEnum):
    """How a photo came by its split."""

    DECLARED = "declared"  # by its files, or by the import's --split
    DRAWN = "drawn"  # by lot, for validation
    CHOSEN = "chosen"  # here: by a split, a test set, or for want of any other word


class Dataset(Dated):
    __tablename__ = "datasets"
    name: Mapped[str] = mapped_column(unique=True)
    terms: Mapped[str] = mapped_column(default="", server_default="")
    # Its subjects are other people than those of the same names in other datasets.
    own_subjects: Mapped[bool] = mapped_column(default=False, server_default=false())
    is_demonstration: Mapped[bool] = mapped_column(default=False, server_default=false())


class Image(Row):
    __tablename__ = "images"
    digest: Mapped[str] = mapped_column(unique=True)
    width: Mapped[int]
    height: Mapped[int]
    link: Mapped[str | None]  # where the file is, if it was not copied
    signature: Mapped[bytes]
    compared: Mapped[bool] = mapped_column(default=False, index=True)
    copy_group: Mapped[int | None] = mapped_column(index=True)  # the same number for all copies of a picture
    apart: Mapped[int | None]  # the same number for pictures that a person has said are no copies of each other


class Photo(Row):
    """An image's place in a dataset. Faces found in it later take its split and its domain."""

    __tablename__ = "photos"
    __table_args__ = (UniqueConstraint("dataset_id", "image_id"), Index(None, "dataset_id", "state"))
    dataset_id: Mapped[int] = owner("datasets", index=False)
    image_id: Mapped[int] = owner("images")
    name: Mapped[str]
    split: Mapped[Split]
    domain: Mapped[str]
    subject: Mapped[str] = mapped_column(index=True)
    # Otherwise the subject is only the photo's own name, which ties it to no other photo.
    subject_is_named: Mapped[bool] = mapped_column(default=False, server_default=false())
    placed: Mapped[str] = mapped_column(default=Placed.CHOSEN, server_default=Placed.CHOSEN.value)
    change_id: Mapped[int | None] = mapped_column(index=True)  # the import that added it
    state: Mapped[str]  # "new", "faces" or "no face"
    video: Mapped[str | None]  # the name of the video of which it is a frame
    video_time: Mapped[float | None]  # in seconds from that video's start
    chosen_for: Mapped[str | None]  # why that frame was kept
    image: Mapped[Image] = relationship()


class Face(Row):
    __tablename__ = "faces"
    __table_args__ = (
        Index("ix_faces_tally", "dataset_id", "split", "domain", "source", "verdict", "scheme", "leaks", "confidence"),
        Index("ix_faces_by_score", "score", "id", *_FILTERED),
        Index("ix_faces_by_learning_value", "learning_value", "id", *_FILTERED),
        Index("ix_faces_by_pose", "yaw_cell", "pitch_cell", "dataset_id"),
    )
    photo_id: Mapped[int] = owner("photos")
    dataset_id: Mapped[int] = owner("datasets", index=False)
    image_id: Mapped[int] = owner("images")
    name: Mapped[str]
    key: Mapped[str] = mapped_column(default="")  # of what was imported, so that importing twice adds nothing
    origin: Mapped[str | None]  # the name of the label file that it came from
    change_id: Mapped[int | None] = mapped_column(index=True)  # the import that added it
    split: Mapped[Split]
    domain: Mapped[str]
    subset: Mapped[str] = mapped_column(default="")
    fields: Mapped[dict[str, Any]] = mapped_column(default=dict)
    leaks: Mapped[bool] = mapped_column(default=False)  # its subject or a copy of it is on a more held-out side
    signature: Mapped[bytes | None]  # a hash of the aligned face; empty if there is nothing to see
    compared: Mapped[bool] = mapped_column(default=False, server_default=false(), index=True)

    box: Mapped[list[Any]]
    annotation_id: Mapped[int | None]
    source: Mapped[Source | None]
    scheme: Mapped[str | None]
    confidence: Mapped[float | None]
    verdict_id: Mapped[int | None]
    verdict: Mapped[Verdict] = mapped_column(default=Verdict.UNREVIEWED)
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
    learning_value: Mapped[float] = mapped_column(default=0)  # how much a student has to learn from it
    ranked: Mapped[str] = mapped_column(default="")  # the teacher that scored the current label

    image: Mapped[Image] = relationship()
    photo: Mapped[Photo] = relationship(viewonly=True)
    annotation: Mapped["Annotation | None"] = relationship(
        primaryjoin="foreign(Face.annotation_id) == Annotation.id", viewonly=True
    )


class Annotation(Dated):
    __tablename__ = "annotations"
    __table_args__ = ({"sqlite_autoincrement": True},)
    face_id: Mapped[int] = owner("faces")
    parent_id: Mapped[int | None]
    change_id: Mapped[int | None] = mapped_column(index=True)  # its entry in the log; a teacher's label has none
    # It went into the history without becoming current: a late edit, or a file's label after a person's edit.
    passed_over: Mapped[bool] = mapped_column(default=False, server_default=false())
    source: Mapped[Source]
    author: Mapped[str]  # a person, a teacher, or the format that it was imported from
    scheme: Mapped[str]
    points: Mapped[bytes]  # (L, 2) float32, NaN where out of sight
    box: Mapped[list[Any]]
    confidence: Mapped[float | None]
    uncertainty: Mapped[bytes | None]  # (L,) float32
    human: Mapped[list[Any] | None]  # the points that people placed or hid; null: all if imported, else none
    model_id: Mapped[int | None] = mapped_column()  # the model that placed the other points
    made_by: Mapped[str | None] = column_property(select(Model.name).where(Model.id == model_id).scalar_subquery())
    covered: Mapped[list[Any] | None]  # points that have a place, but lie behind a hand, a mask or hair
    estimates: Mapped[bytes | None]  # (L, 2) float32: where the model puts the points that are out of sight
    box_is_outline: Mapped[bool] = mapped_column(default=False, server_default=false())

    @property
    def label(self) -> Label:
        """The `LABEL_COLUMNS` as one value."""
        return label_in(self)

    @label.setter
    def label(self, label: Label) -> None:
        """`source` is set first."""
        is_usual = (label.by_people == (self.source == Source.IMPORTED)).all()
        self.points = label.points.astype("<f4").tobytes()
        self.human = None if is_usual else indices_of(label.by_people)
        self.covered = indices_of(label.covered) or None
        self.estimates = None if label.estimates is None else label.estimates.astype("<f4").tobytes()
        self.uncertainty = None if label.uncertainty is None else label.uncertainty.astype("<f4").tobytes()
        self.box = np.asarray(label.box, float).tolist()
        self.box_is_outline = label.box_is_outline


LABEL_COLUMNS = (
    Annotation.points,
    Annotation.human,
    Annotation.covered,
    Annotation.estimates,
    Annotation.uncertainty,
    Annotation.box,
    Annotation.box_is_outline,
)


def label_in(row: Any) -> Label:
    """From an annotation, or from a query's row with its `source` and `LABEL_COLUMNS`."""
    points = np.frombuffer(row.points, "<f4").reshape(-1, 2)
    return Label.of(
        points,
        by_people=row.source == Source.IMPORTED if row.human is None else mask_of(row.human, len(points)),
        covered=mask_of(row.covered, len(points)),
        estimates=np.frombuffer(row.estimates, "<f4").reshape(-1, 2) if row.estimates else None,
        uncertainty=np.frombuffer(row.uncertainty, "<f4") if row.uncertainty else None,
        box=row.box,
        box_is_outline=row.box_is_outline,
    )
