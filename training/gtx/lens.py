"""Lens distortion and keystone: a wide lens close to the face, or a camera that looks from an angle."""

from dataclasses import dataclass

import cv2
import numpy as np

from landmarks.arrays import Array
from landmarks.geometry import as_complex, as_points, bounding_box, box_centre, box_size

_GRID = 16  # the distortion is smooth, so it is worked out on a coarse grid
_LEAST_DEPTH = 0.2  # keeps the keystone's horizon out of the view


@dataclass(frozen=True)
class Lens:
    """Positions are complex numbers, in face sizes from the face's centre."""

    axis: complex
    barrel: float  # how quickly the magnification falls away from the axis
    tilt: complex  # the direction in which the scene recedes, and how quickly
    squeeze: complex  # stretches along half its angle, and shrinks across that

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Lens":
        """A lens with a random axis, tilt and squeeze, and usually barrel distortion."""
        axis, tilt, squeeze = rng.standard_normal(6).view(complex)
        barrel = rng.uniform(0.5, 3) if rng.random() < 0.65 else 0.01
        return cls(0.25 * axis, barrel, rng.uniform(0, 0.3) * tilt, rng.uniform(0, 0.07) * squeeze)

    def project(self, scene: Array) -> Array:
        """Where points of the scene appear in the picture. Both are complex numbers, x + iy."""
        squeezed = scene + self.squeeze * scene.conj()
        tilted = squeezed / np.maximum(1 + (squeezed * self.tilt.conjugate()).real, _LEAST_DEPTH)
        radius = self.barrel * np.abs(tilted - self.axis) + 1e-6
        return np.asarray((tilted - self.axis) * np.arcsinh(radius) / radius)

    def unproject(self, picture: Array) -> Array:
        """The inverse of `project`: the scene's points for points of the picture."""
        radius = self.barrel * np.abs(picture) + 1e-6
        tilted = self.axis + picture * np.sinh(radius) / radius
        squeezed = tilted / np.maximum(1 - (tilted * self.tilt.conjugate()).real, _LEAST_DEPTH)
        return np.asarray((squeezed - self.squeeze * squeezed.conj()) / (1 - abs(self.squeeze) ** 2))


def distort(image: Array, points: Array, box: Array, lens: Lens) -> tuple[Array, Array, Array]:
    """A square view, its (L, 2) points and its box through a lens. The points' outline keeps its centre and area."""
    size = len(image)
    face_size = float(box_size(box))
    before = bounding_box(points)
    centre = complex(*box_centre(before))
    projected = lens.project((as_complex(points) - centre) / face_size)
    after = bounding_box(as_points(projected))
    middle = complex(*box_centre(after))
    scale = (box_size(before) + 1e-3 * face_size) / (box_size(after) + 1e-3)

    # One cell more on each side, since resizing does not extrapolate.
    cell = -(-size // _GRID)
    steps = (np.arange(-1, _GRID + 1) + 0.5) * cell - 0.5
    grid = steps + 1j * steps[:, None]
    origins = centre + face_size * lens.unproject(middle + (grid - centre) / scale)
    coarse: Array = origins.astype(np.complex64).view(np.float32).reshape(*grid.shape, 2).clip(-size, 2 * size)
    fine = cv2.resize(coarse, None, fx=cell, fy=cell)[cell : cell + size, cell : cell + size]
    distorted = cv2.remap(image, fine, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    moved = as_points(centre + scale * (projected - middle))
    return distorted, moved, box + bounding_box(moved) - before
