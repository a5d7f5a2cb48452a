"""Importing again: which stored face an incoming label is a version of, and what becomes of that face."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from db.faces import FaceRow
from labeling.formats.records import FaceRecord, PhotoRecord
from landmarks.arrays import Array
from landmarks.geometry import bounding_box, box_around, box_centre, box_iou, box_sides, box_size, present
from landmarks.schemes import Scheme
from landmarks.vocabulary import Source, Verdict

_SAME_FACE_IOU = 0.15  # a label that is half a face off has this much; two faces side by side have less
_BOX_STILL_FITS_IOU = 0.4  # between a detector's box and the outline of the corrected points
_LEAST_FACE = 0.1  # of the picture's longer side: how large a face with one or two points is taken to be
_HALF_PIXEL = 0.51  # by which tools differ, as they round or count from the picture's edge
_UNMOVED = 0.01  # pixels, as labels' keys are rounded


def last_part(path: str) -> str:
    """A name that is the same whichever folder above it was imported."""
    return PurePosixPath(path).name


@dataclass(frozen=True)
class IncomingFace:
    photo: PhotoRecord
    face: FaceRecord
    key: str
    measured: dict[str, Any] = field(default_factory=dict)

    @property
    def origin(self) -> str:
        return last_part(self.photo.listed_in)


class FaceAction(Enum):
    ADD = auto()
    LEAVE = auto()  # it is there already
    ADJUST = auto()  # the same points get another box or scheme
    REPLACE = auto()
    KEEP_EDIT = auto()  # it goes into the face's history, and a person's edit stays current
    KEEP_PEOPLES = auto()  # it is a model's, and people have labelled or judged the face


@dataclass(frozen=True)
class FacePlan:
    step: FaceAction
    incoming: IncomingFace
    stored: FaceRow | None = None
    scheme: str | None = None  # if not the label's own
    keeps_box: bool = False

    @property
    def verdict(self) -> Verdict | None:
        """The face's new verdict, if it gets one. The old one was on other points."""
        stated = self.incoming.face.verdict
        before = self.stored.verdict if self.stored else Verdict.UNREVIEWED
        if self.step == FaceAction.REPLACE and before != Verdict.UNREVIEWED:
            return stated
        is_taken = self.step not in (FaceAction.KEEP_EDIT, FaceAction.KEEP_PEOPLES) and before == Verdict.UNREVIEWED
        return stated if is_taken and stated != Verdict.UNREVIEWED else None


def _same(first: Array | None, second: Array | None, within: float) -> bool:
    if first is None or second is None or first.shape != second.shape:
        return False
    return np.allclose(first, second, rtol=0, atol=within, equal_nan=True)


def _has_outline(row: FaceRow) -> bool:
    return bool(row.label and row.label.box_is_outline)


def _extent(points: Array, size: tuple[int, int]) -> Array:
    """A square around a label. The outline of a few points may be a line or a dot."""
    outline = bounding_box(points)
    least = _LEAST_FACE * max(size) if present(points).sum() <= 2 else 0
    return box_around(box_centre(outline), np.full(2, max(*box_sides(outline), least)))


def is_from_same_file(new: IncomingFace, old: FaceRow) -> bool:
    """By their names alone, since a corrected file is often saved somewhere else."""
    return bool(old.key) and old.origin in (None, new.origin) and last_part(old.name) == last_part(new.photo.name)


@dataclass(frozen=True)
class Matcher:
    stated: Container[tuple[str, str]]  # the picture's name and the key of each label in the import
    revised: Container[str | None]  # the label files most of whose stored labels the import repeats
    schemes: Mapping[str, Scheme]
    scheme_is_given: bool

    def _gap(self, new: IncomingFace, old: FaceRow) -> float | None:
        """How far apart two labels are, in face sizes; None unless one can be a version of the other."""
        points = new.face.points
        box = np.asarray(new.face.box)
        gap = float(np.linalg.norm(box_centre(box) - box_centre(old.box)) / box_size(box))
        overlap = box_iou(box, old.box)
        if points is not None and old.points is not None:
            if old.source == Source.IMPORTED and len(points) != len(old.points):
                return None  # people's labels in two schemes both stay
            # A file of the same name may label other people, so distance is overlooked only on further evidence.
            is_outdated = old.origin in self.revised or old.verdict == Verdict.REJECTED
            if is_outdated and is_from_same_file(new, old) and new.face.source != Source.TEACHER:
                return gap
            overlap = max(overlap, box_iou(_extent(points, old.size), _extent(old.points, old.size)))
        return gap if overlap > _SAME_FACE_IOU else None

    def _pairs(self, incoming: Sequence[IncomingFace], stored: Sequence[FaceRow]) -> dict[int, FaceRow]:
        """By index. Equal keys pair off first, and then the nearest of the rest."""
        by_key = {row.key: row for row in stored}
        pairs = {index: by_key[new.key] for index, new in enumerate(incoming) if new.key in by_key}
        taken = {row.id for row in pairs.values()}
        outdated = [row for row in stored if (last_part(row.name), row.key) not in self.stated and row.id not in taken]
        gaps = [
            (gap, index, row)
            for index, new in enumerate(incoming)
            if index not in pairs
            for row in outdated
            if (gap := self._gap(new, row)) is not None
        ]
        for _, index, row in sorted(gaps, key=lambda found: found[0]):
            if index not in pairs and row.id not in taken:
                pairs[index] = row
                taken.add(row.id)
        return pairs

    def _of_same_points(self, new: IncomingFace, old: FaceRow) -> FacePlan:
        face = new.face
        fits = face.points is not None and old.points is not None and len(face.points) == len(old.points)
        scheme = face.scheme if self.scheme_is_given and fits and face.scheme != old.scheme else None
        is_better = face.box is not None and not face.label.box_is_outline and (face.box_is_ours or _has_outline(old))
        takes_box = is_better and old.source != Source.EDITED and not _same(face.box, old.box, _HALF_PIXEL)
        if face.points is None:
            takes_box = old.points is None and new.key != old.key
        return FacePlan(
            FaceAction.ADJUST if scheme or takes_box else FaceAction.LEAVE, new, old, scheme, keeps_box=not takes_box
        )

    def _plan(self, new: IncomingFace, old: FaceRow) -> FacePlan:
        face = new.face
        within = _HALF_PIXEL if old.verdict != Verdict.UNREVIEWED or face.exported else _UNMOVED
        if new.key == old.key or face.points is None or _same(face.points, old.points, within):
            return self._of_same_points(new, old)
        if face.source == Source.TEACHER and (old.by_people.any() or old.verdict != Verdict.UNREVIEWED):
            return FacePlan(FaceAction.KEEP_PEOPLES, new, old)
        if old.source == Source.EDITED:
            return FacePlan(FaceAction.KEEP_EDIT, new, old)
        own = self.schemes[str(face.scheme)]
        is_assumed = (own.default or own.plain) and not (self.scheme_is_given or face.names or face.exported)
        was_settled = old.source == Source.IMPORTED and len(np.asarray(old.points)) == len(face.points)
        box_fits = not _has_outline(old) and box_iou(old.box, np.asarray(face.box)) > _BOX_STILL_FITS_IOU
        scheme = old.scheme if is_assumed and was_settled else None
        return FacePlan(FaceAction.REPLACE, new, old, scheme, keeps_box=face.label.box_is_outline and bool(box_fits))

    def face_plans(self, incoming: Sequence[IncomingFace], stored: Sequence[FaceRow]) -> Iterator[FacePlan]:
        """For the labels and the stored faces of one picture."""
        pairs = self._pairs(incoming, stored)
        for index, new in enumerate(incoming):
            yield self._plan(new, pairs[index]) if index in pairs else FacePlan(FaceAction.ADD, new)
