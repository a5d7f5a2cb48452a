"""Assisted fit: the points that a person has not touched follow the ones that they have pinned."""

from functools import cache

import numpy as np

from labeling.quality.ranker import Ranker
from landmarks.arrays import Array
from landmarks.geometry import bounding_box, box_size, fit_similarity, invert, present, transform
from landmarks.schemes import IBUG, Scheme
from landmarks.shape_model import conditional


@cache
def _usual_errors() -> tuple[Array, Array]:
    """The mean shape, and how models' errors on 68 points hang together on it."""
    arrays = Ranker.load().arrays
    return arrays["mean"], arrays["errors"]


def _neighbourly(shape: Array, scheme: Scheme) -> Array:
    """For any scheme: the whole shape may move, turn and grow, and near points of one part move together."""
    part = np.arange(len(scheme)) + len(scheme.parts)
    for index, members in enumerate(scheme.parts.values()):
        part[members] = index
    distances = np.square(shape[:, None] - shape).sum(-1)
    together = 0.012**2 * (1 + (part[:, None] == part) * np.exp(-distances / 0.1) + 0.3 * np.exp(-distances / 0.01))
    centred = shape - shape.mean(0)
    turning = 0.02 * np.stack([centred.ravel(), (centred[:, ::-1] * [-1, 1]).ravel()], 1)
    return np.kron(together, np.eye(2)) + turning @ turning.T


def refit(start: Array, pinned: Array, scheme: Scheme) -> Array:
    """`start` is the label before the person began; `pinned` is NaN except where they placed a point."""
    there = present(start)
    known = present(pinned) & there
    if not known.any():
        return np.where(present(pinned)[:, None], pinned, start)
    filled = np.where(there[:, None], start, np.nanmean(start, 0))
    if scheme.points == IBUG.points and there.sum() >= 4:
        mean, covariance = _usual_errors()
        frame, trust = fit_similarity(start, mean), 0.05
    else:
        frame, covariance = np.eye(2, 3) / max(box_size(bounding_box(start)), 1), np.zeros((2 * len(scheme),) * 2)
        trust = 1
    shape = transform(frame, filled)
    covariance = covariance + trust * _neighbourly(shape, scheme)
    moved = shape + conditional(
        covariance,
        known,
        transform(frame, pinned) - shape,
        noise=0.01**2,
    )
    return np.where(
        present(pinned)[:, None], pinned, np.where(there[:, None], transform(invert(frame), moved), np.nan)
    ).astype(np.float32)
