"""Numbers that stand in a point's place but are marks: "missing", and MERL-RAV's "covered"."""

import numpy as np

from landmarks.arrays import Array
from landmarks.geometry import bounding_box, box_sides, present

_MISSING_MARKS = (-1, -99, -100, -999, -1000, -9999)  # as both x and y
_FAR = 0.3  # in the face's longer side: no landmark is so far from all the others


def _gaps(points: Array, others: Array) -> Array:
    """Each point's distance to the nearest of the others."""
    return np.asarray(np.linalg.norm(points[:, None] - others, axis=-1).min(1))


def _longer_side(points: Array) -> float:
    return float(box_sides(bounding_box(points)).max())


def _zeros_are_marks(points: Array, zeros: Array) -> bool:
    """A tight crop can have one true point in its very corner."""
    others = points[present(points) & ~zeros]
    return bool(zeros.sum() > 1 or not len(others) or _gaps(points[zeros], others)[0] > _FAR * _longer_side(others))


def _signs_are_marks(points: Array, negative: Array) -> bool:
    """Points that truly lie beyond the top left corner are near the face as they are, or far from it either way."""
    others = points[present(points) & ~negative]
    flipped = -points[negative]
    if not len(others):
        return True
    far = _FAR * _longer_side(np.concatenate([others, flipped]))
    return bool(np.median(_gaps(points[negative], others)) > far > _gaps(flipped, others).min())


def read_marks(points: Array, covered: Array, signs: bool) -> tuple[Array, Array]:
    """(L, 2) points with NaN for the missing, and (L,) covered flags. With `signs`, -x -y is a covered point at x y."""
    if not (points <= 0).all(1).any():
        return points, covered
    points = points.copy()
    points[(points[:, 0] == points[:, 1]) & np.isin(points[:, 0], _MISSING_MARKS)] = np.nan
    if (zeros := np.asarray((points == 0).all(1))).any() and _zeros_are_marks(points, zeros):
        points[zeros] = np.nan
    if signs and (negative := np.asarray((points < 0).all(1))).any() and _signs_are_marks(points, negative):
        points[negative] *= -1
        covered = covered | negative
    return points, covered
