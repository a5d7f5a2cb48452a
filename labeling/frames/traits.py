"""A face or a scene as a vector of traits, scaled so that two of them less than 1 apart teach the same."""

from dataclasses import dataclass
from enum import StrEnum

import cv2
import numpy as np

from labeling.pipeline.face_landmarks import Face
from landmarks.arrays import Array
from landmarks.images import to_grey

_CELLS = 16  # along a thumbnail's side; a face's cell is about as high as an eye
_SAMPLES = 4  # along a cell's side
_LEAST_CONTRAST = 4  # grey levels; a flat picture's noise is not stretched into a pattern

# The difference in each trait that alone makes a face new.
_ANGLES = np.array([15, 12, 25])  # yaw, pitch and roll; augmentation supplies most of the roll
_EYE = 0.4  # of each eye's openness
_EYE_PIXELS = 0.5  # of `eye_change`
_MOUTH = 0.3
_LIGHT = 0.5  # of the logarithm of brightness
_FACE_PATTERN = 0.5  # the thumbnails' root mean square difference, in units of their contrast
_SCENE_PATTERN = 0.2  # a face that nothing finds is a small part of its scene

_NOTABLE = 0.6  # of a trait's unit, for it to be named as the reason
_SHUT = 0.25  # an eye's openness
_OPEN = 0.85  # above this, differences are the student's noise

# Cells of a face's thumbnail.
_EYE_BAND = np.s_[1:6, 2:-2]
_NOSE_BAND = np.s_[7:10, 2:-2]
_STILL_NOSE = 0.15  # of the contrast


class Reason(StrEnum):
    """Why a frame was chosen."""

    FIRST = "the most representative face"
    SHUT_EYES = "shut eyes"
    EYES = "another eye state"
    MOUTH = "another mouth state"
    POSE = "another head pose"
    LIGHT = "another light"
    APPEARANCE = "another person or appearance"
    UNSURE = "the student was unsure"
    JUMPED = "the student's points jumped"
    MISSED = "only the detector found the face"
    LOST = "the face was lost"
    NO_FACE = "no face was found"


_SLICES = {Reason.POSE: slice(0, 3), Reason.EYES: slice(3, 6), Reason.MOUTH: slice(6, 7), Reason.LIGHT: slice(7, 8)}
_SIGNALS = 7
TRAITS = _SIGNALS + 1 + _CELLS**2


@dataclass(frozen=True)
class Sighting:
    """One face in a frame, or a frame in which none was found."""

    traits: Array  # (TRAITS,) float32
    reason: Reason | None = None  # None: nothing but its novelty speaks for it
    has_shut_eyes: bool = False

    @property
    def worth(self) -> float:
        """How much more it counts than an ordinary face, since a student has more to learn from it."""
        return 1 + self.has_shut_eyes + 0.5 * (self.reason in (Reason.UNSURE, Reason.JUMPED, Reason.LOST))

    @property
    def is_scene(self) -> bool:
        return self.reason in (Reason.NO_FACE, Reason.LOST)


def thumbnail(image: Array, box: Array | None = None) -> Array:
    """(16, 16) float32 grey levels of a box, by default the whole picture. Its cost does not grow with the box."""
    x0, y0, x1, y1 = (0, 0, image.shape[1], len(image)) if box is None else box.tolist()
    side = _CELLS * _SAMPLES
    to_image = np.array([[(x1 - x0) / side, 0, x0], [0, (y1 - y0) / side, y0]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    samples = cv2.warpAffine(image, to_image, (side, side), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return cv2.resize(to_grey(samples).astype(np.float32), (_CELLS, _CELLS), interpolation=cv2.INTER_AREA)


def _traits(cells: Array, pattern_unit: float, signals: Array | None = None) -> Array:
    mean, contrast = (float(value[0, 0]) for value in cv2.meanStdDev(cells))
    pattern = (cells.ravel() - mean) / ((contrast + _LEAST_CONTRAST) * _CELLS * pattern_unit)
    light = np.log(mean + _LEAST_CONTRAST) / _LIGHT
    return np.concatenate([np.zeros(_SIGNALS) if signals is None else signals, [light], pattern], dtype=np.float32)


def eye_change(before: Array, after: Array) -> float | None:
    """How much more the eyes' pixels changed than the nose's between two thumbnails, or None if the head moved.

    It shows a blink that the student does not see, which is the kind most worth labelling.
    """
    change = np.abs(after - before) / (before.std() + _LEAST_CONTRAST)
    nose = float(change[_NOSE_BAND].max())
    return max(0, float(change[_EYE_BAND].max()) - 3 * nose) if nose < _STILL_NOSE else None


def of_face(image: Array, face: Face, trouble: Reason | None = None, eye_pixels: float = 0) -> Sighting:
    """A face that the student holds, with its `eye_change`. An eye that is out of sight counts as open."""
    eyes = np.nan_to_num(np.array(face.eye_openness or (1, 1), float), nan=1).clip(0, _OPEN)
    angles = np.divide(face.pose or (0, 0, 0), _ANGLES)
    signals = [*angles, *(_OPEN - eyes) / _EYE, eye_pixels / _EYE_PIXELS, (face.mouth_openness or 0) / _MOUTH]
    traits = _traits(thumbnail(image, face.box), _FACE_PATTERN, np.nan_to_num(signals))
    return Sighting(traits, trouble, has_shut_eyes=bool(eyes.max() < _SHUT))


def of_box(image: Array, box: Array) -> Sighting:
    """A face that the detector sees and the student does not."""
    return Sighting(_traits(thumbnail(image, box), _FACE_PATTERN), Reason.MISSED)


def of_scene(image: Array, reason: Reason) -> Sighting:
    """A sighting that is described by the whole frame, not by a face."""
    return Sighting(_traits(thumbnail(image), _SCENE_PATTERN), reason)


def reason_for(sighting: Sighting, nearest: Array | None) -> Reason:
    """The student's trouble with it, or else the trait in which it differs most from the nearest face that is kept."""
    if sighting.reason:
        return sighting.reason
    if nearest is None:
        return Reason.SHUT_EYES if sighting.has_shut_eyes else Reason.FIRST
    differences = {reason: np.linalg.norm((sighting.traits - nearest)[part]) for reason, part in _SLICES.items()}
    largest = max(differences, key=lambda reason: differences[reason])
    if differences[largest] < _NOTABLE:
        return Reason.APPEARANCE
    return Reason.SHUT_EYES if largest == Reason.EYES and sighting.has_shut_eyes else largest
