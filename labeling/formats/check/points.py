"""Do a sample's labels lie on faces? Geometry and the pixels answer first, and the teacher only where they doubt."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

import numpy as np

from labeling.formats.check.pictures import Pictures
from labeling.formats.check.resemblance import ShapeFit, fit_shape, likeness
from labeling.formats.prepare import is_on_stored_pixels, is_tiny
from labeling.formats.records import PhotoRecord, share_inside
from landmarks.arrays import Array
from landmarks.geometry import bounding_box, box_size, present
from landmarks.label import Label
from landmarks.schemes import IBUG, Scheme

SAMPLE = 64  # labels of each file
_FIRST_LOOK = 16  # labels; if one at most is in doubt, the rest of the sample is spared
_FIRST_ASKED = 8  # labels in doubt; if the teacher finds none off, it is spared the rest
# Of right labels, 76 to 93% reach this likeness, and so does one in ten that is a sixth of a face off or more.
_LIKE_A_FACE = 0.15
_SURELY_A_FACE = 0.3  # hardly any wrong label reaches this
_FEW = 8  # labels, which are too few to outvote a chance likeness
_AGREES = 0.1  # face sizes between a label and the teacher's points; people's labels lie at 0.02 to 0.04
_AROUND_A_FACE = 1.3  # the teacher's outline, enlarged so, holds half of a label's points


class Placement(Enum):
    ON_A_FACE = auto()
    OUTSIDE = auto()  # the picture, or too small for a face
    MISSHAPEN = auto()  # for its scheme
    ELSEWHERE = auto()  # the picture's faces are somewhere else
    UNKNOWN = auto()  # the teacher sees no face in the picture


def is_large_share(off: int, sampled: int) -> bool:
    """Whether a file is stopped. Fewer wrong labels are for Review to find."""
    return off > sampled / 2 or (off >= 3 and off > sampled / 4)


@dataclass(frozen=True, eq=False)
class SampledLabel:
    """A label under one reading, in its scheme's order, with its picture."""

    photo: PhotoRecord
    as_read: Label
    scheme: Scheme
    pictures: Pictures

    @cached_property
    def label(self) -> Label:
        """On the upright picture."""
        picture = self.pictures.grey(self.photo)
        if picture and is_on_stored_pixels([(self.as_read, self.scheme)], picture, self.photo.size):
            return self.as_read.transformed(picture.to_upright, self.scheme)
        return self.as_read

    @cached_property
    def fit(self) -> ShapeFit | None:
        return fit_shape(self.label.points, self.scheme)

    @property
    def is_inside(self) -> bool:
        """Mostly inside the picture, and of a face's size. A tight crop cuts off a jaw, and no more."""
        points = self.label.points
        size = self.pictures.size(self.photo).actual
        return share_inside(points, np.array([0, 0, *size], float), 1.1) >= 0.5 and not is_tiny(points, size)

    @cached_property
    def likeness(self) -> float:
        """From -1 to 1: how much the pixels under the label look like a face. 0 if it has not a face's shape."""
        picture = self.pictures.grey(self.photo)
        if picture and self.is_inside and self.fit and self.fit.is_face_shaped:
            return likeness(picture.pixels, self.fit)
        return 0.0

    def lies_on(self, face: Array) -> bool:
        """Whether it is a label of the face with these (68, 2) points."""
        outline = bounding_box(face)
        offsets = IBUG.convert(face, self.scheme) - self.label.points
        if present(offsets).any():
            return bool(np.linalg.norm(offsets[present(offsets)], axis=1).mean() <= _AGREES * box_size(outline))
        return share_inside(self.label.points, outline, _AROUND_A_FACE) >= 0.5

    @cached_property
    def finding(self) -> Placement:
        if not self.is_inside:
            return Placement.OUTSIDE
        if self.likeness >= _SURELY_A_FACE:
            return Placement.ON_A_FACE
        nearby = self.pictures.face_near(self.photo, self.fit.whole) if self.fit else None
        if nearby is not None and self.lies_on(nearby):
            return Placement.ON_A_FACE
        faces = self.pictures.faces(self.photo)
        if any(map(self.lies_on, faces)):
            return Placement.ON_A_FACE
        if self.fit and not self.fit.is_face_shaped:
            return Placement.MISSHAPEN
        return Placement.ELSEWHERE if faces or nearby is not None else Placement.UNKNOWN

    @property
    def is_off(self) -> bool:
        return self.finding not in (Placement.ON_A_FACE, Placement.UNKNOWN)


@dataclass(frozen=True)
class SampleCheck:
    sampled: int
    off: list[SampledLabel]  # all of the sample's, if it fails
    is_confirmed: bool = True  # False if the teacher sees too few faces to judge

    @property
    def fails(self) -> bool:
        return is_large_share(len(self.off), self.sampled)

    @property
    def commonest(self) -> Placement:
        return Counter(label.finding for label in self.off).most_common(1)[0][0]


def check_labels(sample: Sequence[SampledLabel]) -> SampleCheck:
    """The sample is in a random order."""
    least = _LIKE_A_FACE if len(sample) >= _FEW else _SURELY_A_FACE
    usable: list[SampledLabel] = []
    doubted: list[SampledLabel] = []
    for label in sample:
        if label.pictures.grey(label.photo) and not label.as_read.hidden.all():
            usable.append(label)
            doubted += [label] if label.likeness < least else []
        if len(usable) == _FIRST_LOOK and len(doubted) <= 1:
            break
    if not is_large_share(len(doubted), len(usable)):
        return SampleCheck(len(usable), [])
    first = doubted[:_FIRST_ASKED]
    off = [label for label in usable if label.is_off] if any(label.is_off for label in first) else []
    unknown = len(doubted) * np.mean([label.finding == Placement.UNKNOWN for label in first])
    return SampleCheck(len(usable), off, is_confirmed=bool(unknown <= len(usable) / 2))
