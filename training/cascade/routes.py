"""A student's branches: after the shared first stages, the shape so far picks the stages for its pose.

A route is a branch, taken as it is or in the mirror. One branch thus serves heads that face either way.
"""

from dataclasses import dataclass

import numpy as np

from landmarks.arrays import Array
from landmarks.geometry import as_complex, as_points
from landmarks.schemes import Scheme

# Where half profiles and profiles begin: how far the points lie from a frontal face's, as a share of the shape's
# own spread. With 300-W's points these are yaws of about 25 and 45 degrees.
_HALF_PROFILE = 0.15
_PROFILE = 0.31
_FEWEST_PROFILES = 200  # faces; with fewer, one cascade learns them as well


def flat(points: Array) -> Array:
    """(..., L, 2) -> (..., 2L), all x then all y."""
    return np.ascontiguousarray(np.swapaxes(points, -1, -2), np.float32).reshape(*points.shape[:-2], -1)


def unflat(shapes: Array) -> Array:
    """Shapes (..., 2L), all x and then all y, as (..., L, 2)."""
    return np.swapaxes(shapes.reshape(*shapes.shape[:-1], 2, -1), -1, -2)


def mirror_shapes(shapes: Array, mirror: Array, width: float) -> Array:
    """Flat (N, 2L) shapes, flipped within a frame of this width."""
    return np.hstack([width - shapes[:, mirror], shapes[:, len(mirror) + mirror]])


def upright(shapes: Array, mean: Array) -> Array:
    """(N, L, 2) shapes centred, with the rotation and scale undone that best take the mean shape to them."""
    numbers = as_complex(shapes - shapes.mean(-2, keepdims=True))
    centred = as_complex(mean - mean.mean(0))
    factors = numbers @ centred.conj() / np.vdot(centred, centred).real
    return as_points(numbers / np.where(np.abs(factors) > 1e-9, factors, 1)[:, None])


def routes_of(shapes: Array, mean: Array, weights: Array) -> Array:
    """The route that each of (N, L, 2) shapes takes, by a student's mean shape and its (R, 2L + 1) weights."""
    return np.asarray((flat(upright(shapes, mean)) @ weights[:, :-1].T + weights[:, -1]).argmax(1))


def branch_of(route: Array) -> Array:
    """Route 0 is the frontal branch. Each further branch has two routes, of which the second is in the mirror."""
    return np.asarray((route + 1) // 2)


def is_mirrored(route: Array) -> Array:
    """Whether each route runs on the mirrored face, as the even ones above 0 do."""
    return np.asarray((route > 0) & (route % 2 == 0))


@dataclass(frozen=True)
class Routes:
    """What the kernels and the exports need to follow each of R routes."""

    weights: Array  # (R, 2L + 1): the route whose linear score of the upright shape is highest is taken
    tables: Array  # (R, stages after the trunk): where each stage's arrays are
    mirrored: Array  # (R,)
    mirror: Array  # (L,) each point's index in the mirror
    centred: Array  # (R, 2L): the centred mean shape of the route's branch

    @classmethod
    def of(cls, weights: Array, means: Array, scheme: Scheme, trunk: int, stages: int) -> "Routes":
        """From the stored weights and the branches' (B, L, 2) mean shapes."""
        routes = np.arange(len(weights))
        branches = branch_of(routes)
        return cls(
            weights,
            trunk + branches[:, None] * (stages - trunk) + np.arange(stages - trunk),
            is_mirrored(routes),
            np.arange(len(scheme)) if scheme.mirror is None else scheme.mirror,
            flat(means - means.mean(1, keepdims=True))[branches],
        )


@dataclass(frozen=True)
class Split:
    """A division of shapes by their yaw, found from the training shapes alone, with no 3D face."""

    mean: Array  # (L, 2)
    mirror: Array  # (L,)
    axis: Array  # (2L,): its product with an upright shape grows with the yaw
    bounds: tuple[float, ...]  # at which each branch after the first begins

    @classmethod
    def fit(cls, shapes: Array, mirror: Array | None, most_branches: int) -> "Split":
        """`shapes` is (N, L, 2). There is one branch, unless many of them are profiles."""
        mean = shapes.mean(0)
        single = cls(mean, np.arange(len(mean)), np.zeros(mean.size, np.float32), ())
        if mirror is None or most_branches == 1 or len(shapes) < _FEWEST_PROFILES:
            return single
        # Yaw is the main way in which faces differ from their own mirror images.
        mean = (mean + mean[mirror] * [-1, 1]) / 2
        aligned = upright(shapes, mean)
        lopsided = flat(aligned - aligned[:, mirror] * [-1, 1]).astype(float)
        axis = np.linalg.eigh(lopsided.T @ lopsided)[1][:, -1].reshape(2, -1)
        axis = (axis - axis.mean(1, keepdims=True)).ravel() / np.linalg.norm(mean - mean.mean(0))
        if (np.abs(flat(aligned) @ axis) > _PROFILE).sum() < _FEWEST_PROFILES:
            return single
        bounds = (_HALF_PROFILE, _PROFILE) if most_branches > 2 else ((_HALF_PROFILE + _PROFILE) / 2,)
        return cls(mean, mirror, axis.astype(np.float32), bounds)

    @property
    def branches(self) -> int:
        return len(self.bounds) + 1

    @property
    def weights(self) -> Array:
        """(R, 2L + 1). Each branch's score overtakes that of the one before at its bound."""
        rows = [np.zeros(len(self.axis) + 1)]
        for branch, passed in enumerate(np.cumsum(self.bounds), 1):
            rows += [np.append(side * branch * self.axis, -passed) for side in (1, -1)]
        return np.array(rows, np.float32)

    def routes(self, shapes: Array) -> Array:
        """The route of each of (N, L, 2) shapes."""
        return routes_of(shapes, self.mean, self.weights)
