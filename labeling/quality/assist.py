"""Assisted fit: the points that a person has not touched follow the ones that they have pinned."""

import re
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import softmax

from labeling.quality.ranker import Ranker
from landmarks.arrays import Array
from landmarks.geometry import bounding_box, box_size, fit_similarity, invert, present, transform
from landmarks.places import anchor_weights, distances_to_anchors, frontal_face, usual_places
from landmarks.schemes import EYE_CENTRES, IBUG, Scheme
from landmarks.shape_model import conditional

# Lengths are in face sizes.
_NOISE = 0.01**2  # of a dragged point
_SHARES = (0.87, 0.1, 0.03)  # of the labels to fix: near misses, gross errors and shifts
_DRAGGED_FIRST = 3  # the worst points are, so the variance of their moves is this much larger than the average
_FEWEST_TO_ALIGN = 4
_PUPIL_REACH = 0.012  # from an eye's centre: about half the way to its lids
_EYEBALL = re.compile("pupil|iris")
# The shares of `_neighbourly` beside the network's known errors. A scheme's own points also err by themselves.
_GENERIC_FOR_68, _GENERIC_FOR_OTHERS = 0.05, 0.25


@cache
def _ranker() -> dict[str, Array]:
    return Ranker.load().arrays


@dataclass(frozen=True)
class _Experience:
    """What is known of the errors in a scheme's labels."""

    mean: Array  # (L, 2): the shape in whose frame the rest holds
    errors: Array  # (2L, 2L): the covariance of a teacher's misses
    shapes: Array | float  # the covariance of faces, by which a label that is far off differs from the right one
    generic_share: float


def _experience(scheme: Scheme, places: Array | None) -> _Experience | None:
    """Another scheme's points err as the nearest of the 68 do."""
    if scheme.points == IBUG.points:
        return _Experience(_ranker()["mean"], _ranker()["errors"], _ranker()["covariance"], _GENERIC_FOR_68)
    places = usual_places(scheme) if places is None else places
    if scheme.profile or not present(places).all():
        return None
    follows = np.kron(anchor_weights(distances_to_anchors(places)), np.eye(2))
    return _Experience(places, follows @ _ranker()["errors"] @ follows.T, 0, _GENERIC_FOR_OTHERS)


def _likelihood(covariance: Array, known: Array, moves: Array) -> float:
    rows = np.repeat(known, 2)
    own = covariance[np.ix_(rows, rows)] + _NOISE * np.eye(rows.sum())
    seen = moves[known].ravel()
    return float(-(seen @ np.linalg.solve(own, seen) / _DRAGGED_FIRST + np.linalg.slogdet(own)[1]) / 2)


def _rolling_and_growing(shape: Array, spread: float) -> Array:
    """The covariance of the whole shape doing so."""
    centred = shape - shape.mean(0)
    directions = spread * np.stack([centred.ravel(), (centred[:, ::-1] * [-1, 1]).ravel()], 1)
    return np.asarray(directions @ directions.T)


def _neighbourly(shape: Array, scheme: Scheme) -> Array:
    """For any scheme: the whole shape may move, roll and grow, and near points of one part move together."""
    part = np.arange(len(scheme)) + len(scheme.parts)
    for index, members in enumerate(scheme.parts.values()):
        part[members] = index
    squares = np.square(shape[:, None] - shape).sum(-1)
    along_a_part = np.where(part[:, None] == part, np.exp(-squares / 0.1), 0)
    together = 0.012**2 * (1 + along_a_part + 0.3 * np.exp(-squares / 0.01))
    return np.asarray(np.kron(together, np.eye(2)) + _rolling_and_growing(shape, 0.02))


def _in_eyeball(scheme: Scheme, places: Array | None) -> Array:
    """(L,) True for a pupil or a point of an iris: by its name, or else by lying in the middle of an eye."""
    centres = IBUG.locate(frontal_face(), EYE_CENTRES)
    places = usual_places(scheme) if places is None else places
    is_central = np.linalg.norm(places[:, None] - centres, axis=-1).min(1) < _PUPIL_REACH
    is_named = np.array([bool(_EYEBALL.search(name)) for name in scheme.points])
    return np.asarray(is_named | (is_central & ~np.isin(scheme.points, EYE_CENTRES)))


def refit(start: Array, pinned: Array, scheme: Scheme, places: Array | None = None) -> Array:
    """The (L, 2) label, in pixels, after its free points have followed the pinned ones.

    `start` is the label before the person began; `pinned` is NaN except where they placed a point. `places` are
    where the points usually lie, if a teacher has learnt that. A pupil follows its eye, but moves nothing itself.
    """
    there = present(start)
    known = present(pinned) & there & ~_in_eyeball(scheme, places)
    if np.array_equal(pinned[known], start[known]):
        return np.where(present(pinned)[:, None], pinned, start)
    learnt = _experience(scheme, places) if there.sum() >= _FEWEST_TO_ALIGN else None
    frame = fit_similarity(start, learnt.mean) if learnt else np.eye(2, 3) / max(box_size(bounding_box(start)), 1)
    shape = transform(frame, np.where(there[:, None], start, np.nanmean(start, 0)))
    moves = transform(frame, pinned) - shape

    # The label is a model's near miss, far off as a whole, or right but for a shift; the pins tell which.
    near = _neighbourly(shape, scheme)
    if learnt:
        near = learnt.errors + learnt.generic_share * near
    shifting = np.kron(np.full((len(scheme),) * 2, 0.05**2), np.eye(2))
    gross = near + shifting + _rolling_and_growing(shape, 0.1) + (learnt.shapes if learnt else 0)
    kinds = (near, gross, shifting + 0.1 * near)
    odds = np.log(_SHARES) + [_likelihood(covariance, known, moves) for covariance in kinds]
    expected = [conditional(covariance, known, moves, _NOISE) for covariance in kinds]
    moved = transform(invert(frame), shape + np.tensordot(softmax(odds), expected, 1))
    moved[~there] = np.nan
    return np.where(present(pinned)[:, None], pinned, moved).astype(np.float32)
