"""Two quick tests with no network: has a label a face's shape, and does the picture under it look like a face?"""

from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import product

import cv2
import numpy as np

from landmarks.arrays import Array
from landmarks.geometry import as_complex, as_points, bounding_box, box_size, invert, present, similarity
from landmarks.images import warp
from landmarks.mean_face import mean_face
from landmarks.pose import rotation_matrix
from landmarks.schemes import IBUG, Scheme

_FEWEST_SHARED = 4  # any three points fit some view of a face
# People's labels of hard faces stay under 0.23, and most mirrored or shuffled ones lie above 0.45.
_MOST_MISFIT = 0.28
_FEW_POINTS = 8  # which fit some view more closely, by right or by chance
_MOST_MISFIT_OF_FEW = 0.2
_POSES = list(product(range(-90, 91, 15), range(-45, 46, 15)))  # yaw and pitch
_FINE_MISFIT = 0.15  # nine in ten of 300-W's labels fit better
_STRAYS = 0.03  # of a label's points, which may lie anywhere
_SIDE = 48  # of the cut that is compared with the sketch
_EYE_DISTANCE = 16  # in the cut's pixels
_FEATURES = ("left_brow", "right_brow", "left_eye", "right_eye", "nose_base", "inner_lip")  # darker than the skin


@cache
def _views() -> Array:
    """(poses, 68) complex: the mean face in each pose, in the cut's pixels."""
    turned = np.array([mean_face() @ rotation_matrix(yaw, pitch, 0).T for yaw, pitch in _POSES])
    return np.asarray(_EYE_DISTANCE * as_complex(turned * [1, -1, 0]) + (_SIDE - 1) / 2 * (1 + 1j))


@lru_cache(64)
def _views_of(names: tuple[str, ...]) -> Array:
    return as_complex(IBUG.locate(as_points(_views()), names).astype(float))


def has_known_shape(scheme: Scheme) -> bool:
    """Whether enough of its points are 300-W's for a label's shape to be judged."""
    return IBUG.shared_with(scheme) >= _FEWEST_SHARED


@dataclass(frozen=True)
class ShapeFit:
    """The view of the mean face that comes closest to a label."""

    view: int
    factor: complex  # with `shift`, from the cut to the picture
    shift: complex
    misfit: float  # the share of the label's spread that the view leaves unexplained, as a root mean square
    points: int  # that it was fitted to

    @property
    def is_face_shaped(self) -> bool:
        return self.misfit <= (_MOST_MISFIT_OF_FEW if self.points <= _FEW_POINTS else _MOST_MISFIT)

    @property
    def whole(self) -> Array:
        """All 68 points of that view, in the picture."""
        return as_points(self.factor * _views()[self.view] + self.shift)

    @property
    def size(self) -> float:
        return float(box_size(bounding_box(self.whole)))


def _closest_view(label: Array, views: Array) -> ShapeFit:
    """For (L,) and (poses, L) complex points."""
    centred, centred_views = label - label.mean(), views - views.mean(1, keepdims=True)
    factors = centred_views.conj() @ centred / np.maximum((np.abs(centred_views) ** 2).sum(1), 1e-9)
    misfits = np.linalg.norm(factors[:, None] * centred_views - centred, axis=1) / max(np.linalg.norm(centred), 1e-9)
    # A few points fit many poses about as well, so the frontal ones are favoured a little.
    best = int(np.argmin(misfits + 1e-2 / len(label) * np.hypot(*np.transpose(_POSES))))
    if abs(factors[best]) < 1e-6:
        return ShapeFit(best, 1e-6, label.mean(), 1, len(label))
    shift = label.mean() - factors[best] * views[best].mean()
    return ShapeFit(best, factors[best], shift, float(misfits[best]), len(label))


def fit_shape(points: Array, scheme: Scheme) -> ShapeFit | None:
    """None if the label has too few of the mean face's points. A mirrored or shuffled label fits no view."""
    views = _views_of(tuple(scheme.points))
    shared = present(points) & np.isfinite(views[0])
    if shared.sum() < _FEWEST_SHARED:
        return None
    label = as_complex(points[shared].astype(float))
    views = views[:, shared]
    fit = _closest_view(label, views)
    if fit.misfit > _FINE_MISFIT and (strays := int(_STRAYS * len(label))):
        kept = np.argsort(np.abs(fit.factor * views[fit.view] + fit.shift - label))[:-strays]
        return _closest_view(label[kept], views[:, kept])
    return fit


def _band_passed(cut: Array) -> Array:
    return np.asarray(cv2.GaussianBlur(cut, (0, 0), 1.2) - cv2.GaussianBlur(cut, (0, 0), 3))


@cache
def _sketch(view: int) -> tuple[Array, Array]:
    """The mean face's dark features on blank skin, and the region that they span."""
    fine = 4
    points = np.rint(fine * (as_points(_views()[view]) + 0.5) - 0.5).astype(np.int32)
    canvas = np.ones((fine * _SIDE, fine * _SIDE), np.float32)
    for part in _FEATURES:
        darkness = 0 if "eye" in part else 0.35
        cv2.polylines(canvas, [points[IBUG.parts[part]]], part in IBUG.closed, (darkness,), 2 * fine)
    region = np.zeros((_SIDE, _SIDE), np.uint8)
    cv2.fillConvexPoly(region, cv2.convexHull(points[IBUG.select("brows,eyes,nose,mouth")] // fine), (1,))
    inside = cv2.dilate(region, np.ones((3, 3), np.uint8)) > 0
    return _band_passed(cv2.resize(canvas, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA))[inside], inside


def likeness(grey: Array, fit: ShapeFit) -> float:
    """The correlation, from -1 to 1, of the picture under a label with a sketch of a face in that pose."""
    cut = warp(grey, invert(similarity(np.complex128(fit.factor), 0j, np.complex128(fit.shift))), _SIDE)
    sketch, inside = _sketch(fit.view)
    detail = _band_passed(np.log(cut.astype(np.float32) + 4))[inside]  # the logarithm evens out dark faces
    return float(np.corrcoef(detail, sketch)[0, 1]) if detail.std() > 1e-3 else 0.0
