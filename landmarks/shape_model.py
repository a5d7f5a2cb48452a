"""A Gaussian model of aligned shapes, which fills in the points that a label lacks."""

from dataclasses import dataclass

import numpy as np

from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.geometry import align, bounding_box, box_centre, box_size, fit_similarity, invert, present, transform

_NOISE = 0.004**2  # of a label's point, in face sizes


def conditional(covariance: Array, known: Array, deviation: Array, noise: float = _NOISE) -> Array:
    """The expected (L, 2) deviation of all points, given the (L, 2) deviation of the known ones."""
    rows = np.repeat(known, 2)
    gains = np.linalg.solve(covariance[np.ix_(rows, rows)] + noise * np.eye(rows.sum()), deviation[known].ravel())
    return (covariance[:, rows] @ gains).reshape(-1, 2)


def mean_shape(shapes: Array) -> Array:
    """The Procrustes mean of (N, L, 2) shapes, upright, centred and of size 1."""
    if not present(shapes).any(0).all():
        absent = np.flatnonzero(~present(shapes).any(0)).tolist()
        raise CuratorError(f"no face has the points {absent}; choose a subset of the points")
    counts = present(shapes).sum(1)
    fullest = shapes[counts == counts.max()]
    boxes = bounding_box(fullest)
    scaled = (fullest - box_centre(boxes)[:, None]) / np.maximum(box_size(boxes), 1e-6)[:, None, None]
    with np.errstate(invalid="ignore"):
        mean = np.nansum(scaled, 0) / present(scaled).sum(0)[:, None]
    for _ in range(2):
        mean = np.nanmean(align(shapes, mean), 0)
        mean = (mean - box_centre(bounding_box(mean))) / max(box_size(bounding_box(mean)), 1e-6)
    return np.asarray(mean)


@dataclass(frozen=True)
class ShapeModel:
    mean: Array  # (L, 2)
    covariance: Array  # (2L, 2L), interleaved

    @classmethod
    def fit(cls, shapes: Array) -> "ShapeModel":
        """The mean (L, 2) and covariance (2L, 2L) of shapes (N, L, 2), once they are aligned."""
        mean = mean_shape(shapes)
        whole = present(shapes).all(1)
        examples = shapes[whole] if whole.sum() >= 50 else shapes
        deviations = np.nan_to_num(align(examples, mean) - mean).reshape(len(examples), -1)
        return cls(mean, deviations.T @ deviations / len(examples))

    def complete(self, points: Array, guess: Array | None = None) -> Array:
        """Keep the points that are there; the rest follow them from a guess, or from the mean shape."""
        known = present(points)
        start = align(self.mean, points) if guess is None else guess
        frame = fit_similarity(start, self.mean)
        aligned = transform(frame, start)
        moved = aligned + conditional(self.covariance, known, transform(frame, points) - aligned)
        return np.where(known[:, None], points, transform(invert(frame), moved)).astype(np.float32)
