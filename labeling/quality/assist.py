"""Assisted fit: the points that a person has not touched follow the ones that they have pinned."""

from functools import cache

import numpy as np
from scipy.special import softmax

from labeling.quality.ranker import Ranker
from landmarks.arrays import Array
from landmarks.geometry import bounding_box, box_size, fit_similarity, invert, present, transform
from landmarks.schemes import IBUG, Scheme
from landmarks.shape_model import conditional

_NOISE = 0.01**2  # of a dragged point, in face sizes
_SHARES = (0.87, 0.1, 0.03)  # of the labels to fix: near misses, gross errors and shifts


@cache
def _learnt() -> dict[str, Array]:
    return Ranker.load().arrays


def _likelihood(covariance: Array, known: Array, moves: Array) -> float:
    rows = np.repeat(known, 2)
    own, seen = covariance[np.ix_(rows, rows)] + _NOISE * np.eye(rows.sum()), moves[known].ravel()
    # The worst points are dragged first, so their moves are larger than the covariance says.
    return float(-(seen @ np.linalg.solve(own, seen) / 3 + np.linalg.slogdet(own)[1]) / 2)


def _turning(shape: Array, spread: float) -> Array:
    """The covariance of turning and growing as a whole."""
    centred = shape - shape.mean(0)
    directions = spread * np.stack([centred.ravel(), (centred[:, ::-1] * [-1, 1]).ravel()], 1)
    return directions @ directions.T


def _neighbourly(shape: Array, scheme: Scheme) -> Array:
    """For any scheme: the whole shape may move, turn and grow, and near points of one part move together."""
    part = np.arange(len(scheme)) + len(scheme.parts)
    for index, members in enumerate(scheme.parts.values()):
        part[members] = index
    distances = np.square(shape[:, None] - shape).sum(-1)
    together = 0.012**2 * (1 + (part[:, None] == part) * np.exp(-distances / 0.1) + 0.3 * np.exp(-distances / 0.01))
    return np.kron(together, np.eye(2)) + _turning(shape, 0.02)


def refit(start: Array, pinned: Array, scheme: Scheme) -> Array:
    """`start` is the label before the person began; `pinned` is NaN except where they placed a point."""
    there = present(start)
    known = present(pinned) & there
    if not known.any():
        return np.where(present(pinned)[:, None], pinned, start)
    filled = np.where(there[:, None], start, np.nanmean(start, 0))
    learnt = scheme.points == IBUG.points and there.sum() >= 4
    frame = fit_similarity(start, _learnt()["mean"]) if learnt else np.eye(2, 3) / max(box_size(bounding_box(start)), 1)
    shape = transform(frame, filled)
    moves, generic = transform(frame, pinned) - shape, _neighbourly(shape, scheme)
    # The label is a model's near miss, far off as a whole, or right but for a shift; the pins tell which.
    near = _learnt()["errors"] + 0.05 * generic if learnt else generic
    shifting = np.kron(np.full((len(scheme),) * 2, 0.05**2), np.eye(2))
    gross = near + shifting + _turning(shape, 0.1) + (_learnt()["covariance"] if learnt else 0)
    kinds = (near, gross, shifting + 0.1 * near)
    odds = np.log(_SHARES) + [_likelihood(covariance, known, moves) for covariance in kinds]
    moved = shape + sum(
        weight * conditional(covariance, known, moves, _NOISE)
        for weight, covariance in zip(softmax(odds), kinds, strict=True)
    )
    return np.where(
        present(pinned)[:, None], pinned, np.where(there[:, None], transform(invert(frame), moved), np.nan)
    ).astype(np.float32)
