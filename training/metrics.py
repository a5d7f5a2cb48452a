"""How far predicted points are from labelled ones (Álvarez Casado and Bordallo López 2021, section 4.1)."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import NormalDist
from typing import TypedDict

import numpy as np

from landmarks.arrays import Array
from landmarks.geometry import bounding_box, box_size, present
from landmarks.schemes import EYE_CENTRES, Scheme
from landmarks.vocabulary import Word

FAILURE = 8.0  # % of the inter-pupil distance, as in the paper
OUTLINE_FAILURE = 5.0  # % of the outline's size, for faces on which an eye may be hidden
FEWEST_TO_COMPARE = 5  # resampling fewer faces would claim a certainty that is not there
_NOTICEABLY = 1.15  # times the other faces' error
_CHANCE = 0.005  # low, since a dozen slices are each tested
_MIDLINE_PER_BOX = 0.3749  # the 2014 paper's stand-in where the eyes or the mouth are not labelled


class Normaliser(Word):
    """The length that an NME is a percentage of."""

    PUPIL = "pupil"
    OCULAR = "ocular"
    BOX = "box"
    OUTLINE = "outline"
    MIDLINE = "midline"

    @property
    def failure_above(self) -> float:
        return OUTLINE_FAILURE if self is Normaliser.OUTLINE else FAILURE


NORMALISERS = {
    Normaliser.PUPIL: "inter-pupil distance",
    Normaliser.OCULAR: "distance between the outer eye corners",
    Normaliser.BOX: "box size",
    Normaliser.OUTLINE: "size of the label's outline",
    Normaliser.MIDLINE: "facial mid-line",
}


def normalising_distance(truth: Array, boxes: Array, scheme: Scheme, by: str = Normaliser.PUPIL) -> Array:
    """The length in pixels that each face's NME is a percentage of; NaN where its points are not labelled."""
    by = Normaliser(by)
    if by is Normaliser.BOX:
        return np.asarray(box_size(boxes))
    if by is Normaliser.OUTLINE:
        size = box_size(bounding_box(truth))
        return np.where(size > 0, size, np.nan)
    eyes = scheme.locate(truth, ("left_eye_outer", "right_eye_outer") if by is Normaliser.OCULAR else EYE_CENTRES)
    if by is Normaliser.MIDLINE:
        mouth = scheme.locate(truth, ("left_mouth_corner", "right_mouth_corner"))
        length = np.linalg.norm(eyes.mean(-2) - mouth.mean(-2), axis=-1)
        return np.asarray(np.where(length > 0, length, _MIDLINE_PER_BOX * box_size(boxes)))
    length = np.linalg.norm(eyes[..., 0, :] - eyes[..., 1, :], axis=-1)
    return np.where(length > 0, length, np.nan)


def usual_normaliser(scheme: Scheme) -> Normaliser:
    """Inter-pupil where a scheme has both eyes, else the box."""
    has_eyes = present(scheme.locate(np.zeros((len(scheme), 2)), EYE_CENTRES)).all()
    return Normaliser.PUPIL if has_eyes else Normaliser.BOX


def point_errors(predicted: Array, truth: Array, lengths: Array) -> Array:
    """(..., L) distances in % of each face's length, NaN for unlabelled points."""
    return np.asarray(100 * np.linalg.norm(predicted - truth, axis=-1) / np.asarray(lengths)[..., None])


def known_mean(values: Array, axis: int = -1) -> Array:
    """The mean of the values that are not NaN; NaN, quietly, where there are none."""
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nansum(values, axis) / np.isfinite(values).sum(axis))


def face_errors(predicted: Array, truth: Array, boxes: Array, scheme: Scheme, by: str | None = None) -> Array:
    """(N,) NMEs of (N, L, 2) points, in % of the length that `by` names or else of the scheme's usual one."""
    lengths = normalising_distance(truth, boxes, scheme, by or usual_normaliser(scheme))
    return known_mean(point_errors(predicted, truth, lengths))


def ced(errors: Array, limits: Array) -> Array:
    """The cumulative error distribution: the share of faces with an error of at most each limit."""
    return np.asarray(np.searchsorted(np.sort(errors), limits, "right") / len(errors))


class Summary(TypedDict):
    mean: float | None  # over the faces that were found
    failure_rate: float  # in %, with the missed faces
    auc: float  # of the CED up to the failure limit
    faces: int
    missed: int


def summary(errors: Array, failure_above: float = FAILURE) -> Summary:
    """A face that the model missed has an infinite error."""
    found = errors[np.isfinite(errors)]
    return {
        "mean": float(found.mean()) if len(found) else None,
        "failure_rate": float(100 * (errors > failure_above).mean()),
        "auc": float((1 - errors / failure_above).clip(0).mean()),
        "faces": len(errors),
        "missed": len(errors) - len(found),
    }


class Change(Word):
    BETTER = "better"
    WORSE = "worse"
    UNCLEAR = "no clear change"
    MIXED = "mixed"  # clearly better in one respect, and clearly worse in another

    @classmethod
    def overall(cls, changes: Iterable["Change"]) -> "Change":
        """Several sets' verdicts as one."""
        clear = set(changes) - {cls.UNCLEAR}
        return cls.MIXED if len(clear) > 1 else next(iter(clear), cls.UNCLEAR)

    @property
    def loses(self) -> bool:
        """Whether anything is clearly worse."""
        return self in (Change.WORSE, Change.MIXED)


@dataclass(frozen=True)
class Difference:
    """The second model's mean error minus the first's, with its 95% interval."""

    mean: float
    low: float
    high: float

    @property
    def verdict(self) -> Change:
        return Change.BETTER if self.high < 0 else Change.WORSE if self.low > 0 else Change.UNCLEAR


def paired_difference(first: Array, second: Array, draws: int = 2000) -> Difference:
    """Of two models' (N,) errors on the same faces, by a paired bootstrap."""
    change = second.astype(float) - first
    if len(change) < FEWEST_TO_COMPARE or not change.any():
        reach = float(np.abs(change).max())
        return Difference(float(change.mean()), -reach, reach)
    rng = np.random.default_rng(0)
    means = [change[rng.integers(len(change), size=len(change))].mean() for _ in range(draws)]
    return Difference(float(change.mean()), *np.percentile(means, [2.5, 97.5]).tolist())


def clearly_higher(errors: Array, others: Array) -> float | None:
    """The ratio of two sets' median errors, if the first is noticeably higher and chance does not explain it.

    It is a one-sided Mann-Whitney test, which goes by rank, so a missed face's infinite error counts as the worst.
    """
    if min(len(errors), len(others)) < FEWEST_TO_COMPARE:
        return None
    median, others_median = np.clip([np.median(errors), np.median(others)], 1e-3, 1e3)
    ranked = np.sort(others)
    below = (np.searchsorted(ranked, errors, "left") + np.searchsorted(ranked, errors, "right")).sum() / 2
    pairs = len(errors) * len(others)
    spread = np.sqrt(pairs * (len(errors) + len(others) + 1) / 12)
    is_chance = NormalDist(pairs / 2, spread).cdf(below) < 1 - _CHANCE
    return None if is_chance or median < _NOTICEABLY * others_median else float(median / others_median)
