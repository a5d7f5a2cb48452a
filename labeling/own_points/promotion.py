"""When a new adapter replaces the current one."""

from collections.abc import Sequence

import numpy as np

from labeling.own_points.adapter import Adapter
from labeling.own_points.reliability import FEWEST_FACES
from labeling.own_points.views import Example
from landmarks.arrays import Array
from landmarks.vocabulary import Word
from training.metrics import Change, known_mean, paired_difference

_TOLERANCE = 0.02  # in face sizes: a point that a person left alone is taken to be no further off than this
_LEAST_GAIN = 0.005  # of the error: less is not worth new labels, and the same fit again gains nothing


class FitVerdict(Word):
    FIRST = "the scheme's first teacher"
    BETTER = "better"
    MORE_EVIDENCE = "no worse, with more evidence"
    NOT_BETTER = "not clearly better"
    TOO_FEW = "too few faces to compare"
    NO_FIT = "the scheme's earlier teacher"

    @property
    def promotes(self) -> bool:
        return self in (FitVerdict.FIRST, FitVerdict.BETTER, FitVerdict.MORE_EVIDENCE)


def errors_on(examples: Sequence[Example], points: Array) -> Array:
    """(N,) the mean miss of (N, L, 2) points in the examples' views, in % of the face's size.

    Where a person left a model's point alone, only a miss beyond their tolerance counts. Otherwise the model that
    placed that point would win by being itself.
    """
    if not examples:
        return np.zeros(0)
    misses = np.linalg.norm(np.array([example.points for example in examples]) - points, axis=-1)
    placed = np.array([example.placed for example in examples])
    return 100 * known_mean(np.where(placed, misses, (misses - _TOLERANCE).clip(0)))


def _change(new: Array, current: Array) -> Change | None:
    """By (N,) errors, over the faces that both have. None if those are too few."""
    known = np.isfinite(new + current)
    return paired_difference(current[known], new[known]).verdict if known.sum() >= FEWEST_FACES else None


def relative_gain(new: Array, current: Array) -> float | None:
    """The share by which the (N,) errors fell, NaN ones left out. None unless that is more than chance."""
    if _change(new, current) != Change.BETTER:
        return None
    known = np.isfinite(new + current)
    gain = float(1 - new[known].mean() / current[known].mean())
    return gain if gain > _LEAST_GAIN else None


def verdict_on(new: Adapter, new_errors: Array, current: Adapter, errors: Array, threshold: float) -> FitVerdict:
    """By their (N,) errors on the same held-out faces. `threshold` is the confidence from which a label is trusted."""
    change = _change(new_errors, errors)
    if change is None:
        return FitVerdict.TOO_FEW
    if relative_gain(new_errors, errors):
        return FitVerdict.BETTER
    # A point whose first guess was already right gains nothing, yet its labels are trusted only with evidence.
    proves_more = set(new.unproven(threshold)) < set(current.unproven(threshold))
    if proves_more and not change.loses:
        return FitVerdict.MORE_EVIDENCE
    # The same method on more faces is better as a rule, so it need only not look worse.
    has_grown = 0 < current.reliability.ceiling < new.reliability.ceiling
    if has_grown and np.nanmean(new_errors - errors) < 0:
        return FitVerdict.MORE_EVIDENCE
    return FitVerdict.NOT_BETTER
