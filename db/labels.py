"""Appending labels. Every new label of a face passes through here, which keeps the face's cached state true."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sqlalchemy.orm import Session

from db.models import id_of_name
from db.tables.faces import Annotation, Face, Photo
from landmarks.arrays import Array
from landmarks.label import Label
from landmarks.vocabulary import Source

TEACHER_IS_UNSURE = "the teacher is unsure"
_UNSURE = 0.5  # more likely wrong than right


@dataclass(frozen=True)
class NewLabel:
    """A label with its provenance, before it is stored as an `Annotation`."""

    label: Label  # with its box
    scheme: str
    source: Source
    author: str
    made_by: int | str | None = None  # a model's id, or its name where only that is known, as in an imported file
    confidence: float | None = None
    measured: dict[str, Any] = field(default_factory=dict)  # pose and tags, by the face's column names

    @classmethod
    def like(cls, old: Annotation) -> "NewLabel":
        """An earlier label, to be stored again as a new version."""
        return cls(old.label, old.scheme, old.source, old.author, old.model_id, old.confidence)

    @property
    def box(self) -> Array:
        """(4,) x0 y0 x1 y1."""
        return np.asarray(self.label.box)

    def row(self, session: Session, face: Face) -> Annotation:
        """The annotation that follows the face's current one."""
        return Annotation(
            face_id=face.id,
            parent_id=face.annotation_id,
            source=self.source,
            author=self.author,
            model_id=id_of_name(session, self.made_by) if isinstance(self.made_by, str) else self.made_by,
            confidence=self.confidence,
            scheme=self.scheme,
            label=self.label,
        )


def new_face(photo: Photo, box: Array, **columns: Any) -> Face:
    """A face without a label, in the box x0 y0 x1 y1. It takes its photo's name, split and domain."""
    photo.state = "faces"
    inherited = {"name": photo.name, "split": photo.split, "domain": photo.domain}
    return Face(
        photo_id=photo.id,
        dataset_id=photo.dataset_id,
        image_id=photo.image_id,
        box=[float(v) for v in box],
        **inherited | columns,
    )


def make_current(face: Face, annotation: Annotation) -> None:
    """Cache the annotation's state on its face, and forget what was worked out from the last one."""
    face.annotation_id = annotation.id
    face.box = annotation.box
    face.source = annotation.source
    face.scheme = annotation.scheme
    face.confidence = annotation.confidence
    is_rated = annotation.source == Source.TEACHER and annotation.confidence is not None
    face.score = 1 - (annotation.confidence or 0) if is_rated else 0
    face.reason = TEACHER_IS_UNSURE if face.score > _UNSURE else ""
    face.suspects = []
    face.ranked = ""
    face.signature = None
    face.compared = False


def append_labels(session: Session, labels: Sequence[tuple[Face, NewLabel]], **columns: Any) -> list[Annotation]:
    """Store each label as its face's current one. `columns` are set on every new annotation."""
    session.add_all(face for face, _ in labels)
    session.flush()
    rows = [label.row(session, face) for face, label in labels]
    for row in rows:
        for name, value in columns.items():
            setattr(row, name, value)
    session.add_all(rows)
    session.flush()
    for (face, label), row in zip(labels, rows, strict=True):
        make_current(face, row)
        for name, value in label.measured.items():
            setattr(face, name, value)
    return rows
