"""Whether two pictures, or two aligned faces, show the same pixels.

Both tests compare fine detail and not shading: strangers under one lamp share their shading, and a darkened copy
keeps its detail. Either allows for a mirror image.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from landmarks.arrays import Array
from landmarks.images import to_grey

_THUMBNAIL = 256  # pixels a side at most, which still shows a face that is a twelfth of the picture's width
FACE_CUT = 84  # pixels a side
_SAME_PICTURE = 0.8  # in the region that differs most: resized and darkened copies stay above 0.85
_FAINT = 0.4  # the energy of detail below which two regions count as alike
_SAME_FACE = 0.7  # correlation: strangers in Yale B reach 0.63, and cropped and rotated copies stay above 0.9
_REGION = 3  # pixels, the sigma of a region's window
_ALIGNING = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 1e-3)
_NEARLY_ZERO = 1e-3


def blurred(values: Array, sigma: float) -> Array:
    """A Gaussian blur of a float32 picture; sigma is in pixels."""
    return np.asarray(cv2.GaussianBlur(values, (0, 0), sigma))


def _shrunk(grey: Array, width: int, height: int) -> Array:
    size = min(grey.shape[1], width), min(grey.shape[0], height)
    return np.asarray(cv2.resize(grey, size, interpolation=cv2.INTER_AREA))


def thumbnail(image: Array) -> Array:
    """A picture in uint8 grey, at half its size or less, which hides the blocks of its compression."""
    height, width = (min((side + 1) // 2, _THUMBNAIL) for side in image.shape[:2])
    return _shrunk(to_grey(image), width, height)


def _picture_detail(grey: Array) -> Array:
    """Edges at about unit strength. A flat region stays near zero, so that its noise contradicts nothing."""
    values = grey.astype(np.float32)
    detail = blurred(values, 0.8) - blurred(values, 2)
    strength = np.abs(detail)
    return np.asarray(detail / (blurred(strength, 2 * _REGION) + 2 * strength.mean() + 0.1))


def _least_similarity(first: Array, second: Array) -> float:
    """From -1 to 1: the structural similarity of the region in which two thumbnails differ most."""
    ours = _picture_detail(_shrunk(first, *second.shape[::-1]))
    theirs = _picture_detail(_shrunk(second, *first.shape[::-1]))
    theirs = max(theirs, theirs[:, ::-1], key=lambda detail: (ours * detail).sum())
    shared = 2 * blurred(ours * theirs, _REGION)
    total = blurred(ours**2 + theirs**2, _REGION)
    return float(((shared + _FAINT) / (total + _FAINT)).min())


def same_picture(first: Array, second: Array) -> bool:
    """Whether two thumbnails agree everywhere, so that a shared background with another face is no copy."""
    return _least_similarity(first, second) >= _SAME_PICTURE


@dataclass(frozen=True)
class FaceDetail:
    """An aligned face's fine detail, at the same strength everywhere."""

    values: Array  # (FACE_CUT, FACE_CUT) float32
    inside: Array  # the same shape: 1 inside the picture, and 0 beyond its edge

    @classmethod
    def of(cls, cut: Array, inside: Array) -> "FaceDetail":
        """From a float32 grey cut. Only what is inside the picture is blurred, so that its edge draws no line."""

        def smooth(values: Array, sigma: float) -> Array:
            return np.asarray(blurred(values * inside, sigma) / (blurred(inside, sigma) + _NEARLY_ZERO))

        detail = (smooth(cut, 0.8) - smooth(cut, 1.4)) * inside
        strength = np.sqrt(smooth(detail**2, 2))
        return cls(detail / (strength + 0.1 * np.abs(detail).mean() + 0.05), inside)

    def mirrored(self) -> "FaceDetail":
        """The same face, flipped from left to right."""
        return FaceDetail(cv2.flip(self.values, 1), cv2.flip(self.inside, 1))


def _aligned_correlation(first: FaceDetail, second: FaceDetail) -> float:
    """Two labels of one face differ by a few pixels, so the second cut is first moved onto the first."""
    matrix: Array = np.eye(2, 3, dtype=np.float32)
    try:
        for blur in (7, 1):
            _, matrix = cv2.findTransformECC(
                first.values, second.values, matrix, cv2.MOTION_AFFINE, _ALIGNING, np.zeros(0, np.uint8), blur
            )
    except cv2.error:  # it does not converge on cuts that have nothing in common
        return 0
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    values = cv2.warpAffine(second.values, matrix, (FACE_CUT, FACE_CUT), flags=flags)
    inside = cv2.warpAffine(second.inside, matrix, (FACE_CUT, FACE_CUT), flags=flags)
    both = cv2.erode(first.inside * inside, np.ones((5, 5), np.uint8)) > 0.99
    ours = first.values[both]
    theirs = values[both]
    return float(ours @ theirs / (np.linalg.norm(ours) * np.linalg.norm(theirs) + _NEARLY_ZERO))


def same_face(first: FaceDetail, second: FaceDetail) -> bool:
    """Whether two faces are cut from the same photograph, or from two frames that hardly differ."""
    return any(_aligned_correlation(first, other) >= _SAME_FACE for other in (second, second.mirrored()))
