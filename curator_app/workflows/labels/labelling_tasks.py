"""Labelling's pieces of work. They hold no session, so they can run on any worker."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from curator_app.workflows.models.resolved import ResolvedModel
from db.faces import FaceRow
from db.labels import NewLabel
from db.store import StoredImage
from labeling.completion import complete, is_partial
from labeling.detection import label_photos
from labeling.detector import load_detector
from labeling.tags import measure
from labeling.teacher import Teacher, TeacherPrediction
from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.label import Label
from landmarks.schemes import IBUG, Scheme, Schemes
from landmarks.vocabulary import Source
from training.networks.running import keep_freed_memory


@dataclass(frozen=True)
class TeacherLabel(NewLabel):
    opinion: TeacherPrediction | None = None  # what the teacher saw, if the label is just that and no completion


@dataclass(frozen=True)
class Labeller:
    model: ResolvedModel
    model_id: int
    schemes: Schemes
    best: bool
    detector: Path | None = None
    min_face: float | None = None

    @property
    def teacher(self) -> Teacher:
        return cast(Teacher, self.model.load())

    def _signed(self, label: Label, scheme: Scheme, confidence: float, measured: dict[str, Any]) -> TeacherLabel:
        return TeacherLabel(label, scheme.name, Source.TEACHER, self.model.name, self.model_id, confidence, measured)

    def stored(self, image: Array, predicted: TeacherPrediction, box: Label | Array | None = None) -> TeacherLabel:
        """A prediction as a label: in an earlier label's box, in the box x0 y0 x1 y1, or else in its own outline."""
        label = predicted.as_label()
        if box is not None:
            label = label.with_box_of(box) if isinstance(box, Label) else label.with_box(box)
        measured = measure(image, predicted.ibug.visible_points, IBUG, np.asarray(label.box))
        return replace(self._signed(label, self.teacher.scheme, predicted.confidence, measured), opinion=predicted)

    def search(self, images: list[Array]) -> list[list[TeacherLabel]]:
        """The faces that are found in each picture."""
        found = label_photos(images, load_detector(self.detector), self.teacher, self.best, self.min_face)
        return [[self.stored(image, face) for face in faces] for image, faces in zip(images, found, strict=True)]

    def label(self, images: list[Array], rows: list[FaceRow]) -> list[TeacherLabel]:
        """From each face's box. A face that was found lying on its side or upside down is looked at that way again."""
        rolls = [
            0 if row.points is None else self.teacher.roll_of(self.schemes[str(row.scheme)].convert(row.points, IBUG))
            for row in rows
        ]
        found = self.teacher.predict_ibug(images, [row.box for row in rows], self.best, rolls)
        return [
            self.stored(image, label, row.label or row.box)
            for image, label, row in zip(images, self.teacher.in_scheme(images, found), rows, strict=True)
        ]

    def is_partial(self, row: FaceRow) -> bool:
        """Whether a face has some but not all of the teacher's points, and can be completed."""
        return is_partial(np.asarray(row.points), self.schemes[str(row.scheme)], self.teacher.scheme)

    def complete(self, image: Array, row: FaceRow) -> tuple[TeacherLabel, Scheme] | None:
        """None if the teacher is unsure, since that would take a good partial label out of the snapshot."""
        done = row.label and complete(self.teacher, image, row.label, self.schemes[str(row.scheme)])
        if not done or done.confidence < self.teacher.calibration.threshold:
            return None
        measured = measure(image, done.label.points, done.scheme, row.box)
        return self._signed(done.label, done.scheme, done.confidence, measured), done.scheme


@dataclass
class LabellingTask:
    """A few photos to search, or a few faces to label or complete; after `run`, also what came of them."""

    labeller: Labeller
    photos: dict[int, StoredImage] = field(default_factory=dict)
    faces: list[FaceRow] = field(default_factory=list)
    found: dict[int, list[TeacherLabel]] = field(default_factory=dict)  # by photo
    labels: dict[int, TeacherLabel] = field(default_factory=dict)  # by face
    schemes: dict[str, Scheme] = field(default_factory=dict)  # of the completed labels
    problems: list[str] = field(default_factory=list)

    def _pictures(self, stored: dict[int, StoredImage]) -> dict[int, Array]:
        pictures = {}
        for key, image in stored.items():
            try:
                pictures[key] = image.pixels()
            except CuratorError as error:
                self.problems.append(str(error))
        return pictures

    def run(self) -> "LabellingTask":
        """Search the photos, label the boxed faces and complete the partial labels. Returns itself, filled in."""
        keep_freed_memory()
        labeller = self.labeller
        if pictures := self._pictures(self.photos):
            self.found = dict(zip(pictures, labeller.search(list(pictures.values())), strict=True))
        wanted = [row for row in self.faces if row.source != Source.IMPORTED or labeller.is_partial(row)]
        pictures = self._pictures({row.id: row.image for row in wanted})
        boxed = [row for row in wanted if row.id in pictures and row.source != Source.IMPORTED]
        for row, label in zip(boxed, labeller.label([pictures[row.id] for row in boxed], boxed), strict=True):
            self.labels[row.id] = label
        for row in (row for row in wanted if row.id in pictures and row.source == Source.IMPORTED):
            if done := labeller.complete(pictures[row.id], row):
                self.labels[row.id], scheme = done
                self.schemes[scheme.name] = scheme
        return self
