"""Fitting an adapter, with cross-validation for all that must not be judged on the faces that it learnt from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from labeling.own_points import patches
from labeling.own_points.adapter import Adapter
from labeling.own_points.regression import Regression, weights_of
from labeling.own_points.reliability import PRIOR_FACES, Reliability
from labeling.own_points.views import Example
from landmarks.arrays import Array
from landmarks.schemes import Scheme
from training.metrics import known_mean
from training.progress import Progress, silent

_FOLDS = 8
_SCATTER = (0.01, 0.025)  # of the guesses that patches learn from, in face sizes; more would leave the patch
_OUT_OF_REACH = 0.03  # a guess that is further off says little about the patches' worth
_USUAL_GAIN = 0.3  # the share of a patch's step that is worth taking, on WFLW's training faces
_USUAL_SPREAD = 0.3  # of the logarithm of a label's error over its uncertainty, there
_USUAL_POINT_SPREAD = 0.55  # the same for one point


@dataclass(frozen=True)
class FittedAdapter:
    """An adapter, with its cross-validated predictions."""

    adapter: Adapter
    held_out: Array  # (N, L, 2): each example's points, in its view, by an adapter that did not learn from it


def unlearnt_adapter(scheme: Scheme) -> Adapter:
    """Each point at its usual place among the network's."""
    count = len(scheme)
    filters = np.zeros((count, patches.FEATURES, 2))
    return Adapter(scheme, Regression.unlearnt(scheme), filters, np.ones(count), Reliability(), [Reliability()] * count)


def fit_adapter(examples: Sequence[Example], scheme: Scheme, progress: Progress = silent) -> FittedAdapter:
    """Learn the scheme's points from the examples, and from their mirror images if the scheme has twins."""
    count = len(examples)
    if not count:
        return FittedAdapter(unlearnt_adapter(scheme), np.zeros((0, len(scheme), 2)))
    folds = np.arange(count) % _FOLDS
    if scheme.mirror is not None and not scheme.profile:
        examples = [*examples, *(example.mirrored(scheme.mirror) for example in examples)]
        folds = np.tile(folds, 2)
    truth = np.array([example.points for example in examples])

    guesses = _held_out_guesses(examples, folds, scheme, progress)
    progress(0.5, "Learning to look at the picture")
    filters, steps = _held_out_steps(examples, folds, guesses)
    gains = _gains(steps, truth - guesses, weights_of(examples))
    adapter = replace(
        unlearnt_adapter(scheme), regression=Regression.fit(examples, scheme), filters=filters * gains[:, None]
    )
    held_out = np.array([adapter.settled(points) for points in guesses + gains * steps])
    return FittedAdapter(_calibrated(adapter, examples[:count], held_out[:count]), held_out[:count])


def _some(examples: Sequence[Example], chosen: Array) -> list[Example]:
    return [examples[index] for index in np.flatnonzero(chosen).tolist()]


def _held_out_guesses(examples: Sequence[Example], folds: Array, scheme: Scheme, progress: Progress) -> Array:
    anchors = np.array([example.view.anchors for example in examples])
    sides = np.array([example.side for example in examples])
    guesses = np.empty((len(examples), len(scheme), 2))
    for fold in np.unique(folds):
        progress(0.5 * fold / _FOLDS, "Learning where the points lie")
        held = folds == fold
        guesses[held] = Regression.fit(_some(examples, ~held), scheme).predict(anchors[held], sides[held])
    return guesses


def _held_out_steps(examples: Sequence[Example], folds: Array, guesses: Array) -> tuple[Array, Array]:
    """The filters of all examples, and each example's (L, 2) steps by the filters of the other folds."""
    weights = weights_of(examples)
    off = np.linalg.norm(np.array([example.points for example in examples]) - guesses, axis=-1)
    scatter = np.nan_to_num(known_mean(off, 0) / np.sqrt(2)).clip(*_SCATTER)
    rng = np.random.default_rng(0)
    moments = {
        fold: patches.moments(_some(examples, folds == fold), weights[folds == fold], scatter, rng)
        for fold in np.unique(folds)
    }
    total = np.sum(list(moments.values()), 0)
    steps = np.empty_like(guesses)
    for fold, own in moments.items():
        filters = patches.filters_of(total - own)
        for index in np.flatnonzero(folds == fold).tolist():
            steps[index] = patches.steps_of(filters, examples[index].view.cut, guesses[index])
    return patches.filters_of(total), steps


def _gains(steps: Array, needed: Array, weights: Array) -> Array:
    """(L, 2) the share of each step to take: much for a pupil, and next to none along the jaw."""
    needed = np.nan_to_num(needed)
    weights = (weights / np.maximum(np.linalg.norm(needed, axis=-1) / _OUT_OF_REACH, 1) ** 2)[..., None]
    power = (weights * steps**2).sum(0)
    prior = 2 * PRIOR_FACES * power / len(steps) + 1e-12
    return np.asarray((((weights * steps * needed).sum(0) + _USUAL_GAIN * prior) / (power + prior)).clip(0, 1.5))


def _calibrated(adapter: Adapter, examples: Sequence[Example], held_out: Array) -> Adapter:
    """With its uncertainty and its confidence fitted to the errors on faces held out."""
    expected = np.array([adapter.regression.follows @ example.view.uncertainty for example in examples])
    off = np.linalg.norm(np.array([example.points for example in examples]) - held_out, axis=-1)
    placed = np.array([example.placed for example in examples])
    # A point that was left alone is a model's, so agreeing with it shows no more than the network expects.
    off = np.where(placed, off, np.maximum(off, expected))
    off[[adapter.hidden(example.view) for example in examples]] = np.nan
    known = np.isfinite(off)
    doubt = (np.nansum(off / expected, 0) + 1) / (known.sum(0) + 1)
    uncertainty = np.where(known, doubt * expected, np.nan)
    reliability = Reliability.fit(known_mean(off) / known_mean(uncertainty), _USUAL_SPREAD)
    # Only a point that was placed is evidence of where it belongs.
    ratios = np.where(placed, off / uncertainty, np.nan)
    evidence = [Reliability.fit(own, _USUAL_POINT_SPREAD) for own in ratios.T]
    return replace(adapter, doubt=doubt, reliability=reliability, evidence=evidence)
