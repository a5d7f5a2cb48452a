"""The likely cause of a failed check, as a reading for the user to try. Nothing here is ever applied unasked."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from fractions import Fraction

import numpy as np

from labeling.formats.check.points import Placement, SampledLabel, check_labels
from labeling.formats.read_as import AS_IS
from labeling.formats.readings import Reading
from landmarks.errors import CuratorError
from landmarks.geometry import present
from landmarks.schemes import IBUG

_RANKED_ON = 8  # labels
_MOST_CHECKED = 2  # readings that get the whole check
_ONE_SCALE = 0.06  # the relative spread within which the sample's faces agree on a factor or a size
_SAME_SPREAD = 0.1  # a label that is merely shifted has the wrong size once a factor has moved it onto the face
_ROUND = 0.025  # how near a measured factor or size must be to a round one
_OF_ANY_POINTS = ("percent", "yx", "mirrored", "y-up", "sides-swapped")
_OF_UNNAMED_POINTS = ("xs-then-ys", "text-order", "text-order-1", "triples", "box-first", "box-last")

SampleAs = Callable[[Reading], list[SampledLabel]]


def _rounded(measured: float, round_one: float) -> float:
    return round_one if abs(measured - round_one) <= _ROUND * measured else measured


def _other_size(sample: list[SampledLabel]) -> str | None:
    """The word for a factor or a picture size that would put the labels on their pictures' single faces."""
    factors = []
    sizes = []
    for label in sample:
        if label.fit and label.fit.is_face_shaped and len(faces := label.pictures.faces(label.photo)) == 1:
            ours = IBUG.convert(faces[0], label.scheme)
            shared = present(ours) & ~label.label.hidden
            theirs = label.label.points[shared]
            factor = (theirs * ours[shared]).sum(0) / np.maximum((theirs**2).sum(0), 1e-9)
            spread = (theirs * factor).std(0).sum() / max(ours[shared].std(0).sum(), 1e-9)
            if (factor > 0).all() and abs(spread - 1) < _SAME_SPREAD:
                factors.append(factor)
                sizes.append(np.array(label.pictures.size(label.photo).actual) / factor)
    if len(factors) < len(sample) / 2:
        return None
    factor = float(np.median(factors))
    if np.mean(np.isclose(factors, factor, rtol=_ONE_SCALE)) > 0.8:
        return f"x{_rounded(factor, float(Fraction(factor).limit_denominator(4))):.3g}"
    size = np.median(sizes, 0)
    if np.mean(np.isclose(sizes, size, rtol=_ONE_SCALE)) > 0.8:
        return "x".join(f"{_rounded(side, 32 * round(side / 32)):.0f}" for side in size)
    return None


def _alternatives(reading: Reading, is_named: bool) -> Iterator[Reading]:
    """Each differs from the file's own reading by one usual mistake."""
    for word in _OF_ANY_POINTS + (() if is_named else _OF_UNNAMED_POINTS):
        yield reading.plus(word)
    if "stated-size" in reading:
        yield Reading((AS_IS,))  # the stated size may be what is wrong


def _likeness(sample: list[SampledLabel]) -> float:
    return float(np.mean([label.likeness for label in sample[:_RANKED_ON]]))


def _passes(sample: list[SampledLabel]) -> bool:
    """More strictly than the check, since a reading that nearly fits is wrong."""
    is_on_a_face = [label.finding == Placement.ON_A_FACE for label in sample[:_RANKED_ON]]
    return bool(np.mean(is_on_a_face) > 0.6) and len(check_labels(sample).off) <= len(sample) / 8


def known_shape_readings(reading: Reading, sample_as: SampleAs, is_named: bool) -> Iterator[Reading]:
    """The readings under which the labels have a known scheme's shape and lie on the faces, the likeliest first."""
    scored = []
    for other in _alternatives(reading, is_named):
        with suppress(CuratorError):  # it leaves a count of points that cannot be
            sample = sample_as(other)
            if any(label.likeness for label in sample[:_RANKED_ON]):
                scored.append((_likeness(sample), other, sample))
    scored.sort(key=lambda entry: -entry[0])
    return (other for likeness, other, sample in scored[:_MOST_CHECKED] if likeness > 0 and _passes(sample))


def likely_reading(reading: Reading, sample_as: SampleAs, is_named: bool) -> Reading | None:
    """A reading under which a file that failed the check would pass it."""
    if found := next(known_shape_readings(reading, sample_as, is_named), None):
        return found
    sample = sample_as(reading)
    if any(label.fit for label in sample):
        size = None if reading.unit else _other_size(sample[:_RANKED_ON])
        words = [size] if size else []
    else:
        words = ["percent", "yx"] if is_named else ["percent", "xs-then-ys", "yx"]
    return next((reading.plus(word) for word in words if _passes(sample_as(reading.plus(word)))), None)
