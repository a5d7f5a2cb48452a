"""Augmented views of a face: one picture in, as many training pictures out as are wanted."""

import cmath
import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from landmarks.arrays import Array
from landmarks.geometry import bounding_box, box_around, box_centre, box_sides, box_size, transform
from landmarks.images import to_grey
from landmarks.schemes import IBUG, Scheme
from training.faces import Faces
from training.gtx.blink import random_blink
from training.gtx.lens import Lens, distort
from training.gtx.light import photograph
from training.gtx.mesh import Head
from training.gtx.settings import Gtx
from training.gtx.worn import Features, cover_eyes, cover_head, cover_mouth, hold_object, infrared_eyes

_CONTEXT = 1.35  # kept on each side of the face's centre, in face sizes
_MOST_MESH_YAW = 50  # degrees; beyond it the mesh folds over itself
# The shares of the views that get each change.
_POSED = 0.4
_BLINKING = 0.06  # more teaches a model to shut narrow eyes, and eyes that it sees badly
_SURROUNDED = 0.85  # the rest keep the black that a model sees beyond a picture's edge
_WIDENED = 0.5
_CROPPED = 0.06
_BRIGHT_PUPILS = 0.6  # of the infrared views
_WORN = {"mask": cover_mouth, "glasses": cover_eyes, "hat": cover_head, "object": hold_object}  # innermost first


@dataclass(frozen=True)
class View:
    image: Array  # (S, S) grey
    points: Array  # (L, 2)
    box: Array  # (4,)
    mirrored: bool


@dataclass
class Source:
    """A face and its surroundings in grey, no larger than training needs."""

    image: Array
    points: Array
    box: Array
    scheme: Scheme

    @classmethod
    def cut(cls, faces: Faces, index: int, face_size: float, smooth: bool = True) -> "Source":
        """A grey crop around one face, shrunk if its box is over `face_size` pixels, with its points and box."""
        image, box = faces.image(index), faces.boxes[index].astype(float)
        limits = np.array(image.shape[1::-1])
        low = np.clip(box_centre(box) - _CONTEXT * box_size(box), 0, limits - 1).astype(int)
        high = np.clip(box_centre(box) + _CONTEXT * box_size(box), low + 1, limits).astype(int)
        image = to_grey(image[low[1] : high[1], low[0] : high[0]])
        sides = np.maximum(np.rint((high - low) * min(1, face_size / box_size(box))), 1).astype(int)
        image = cv2.resize(image, sides.tolist(), interpolation=cv2.INTER_AREA if smooth else cv2.INTER_NEAREST_EXACT)

        def moved(points: Array) -> Array:
            return np.asarray((points - low + 0.5) * sides / (high - low) - 0.5)

        return cls(image, moved(faces.points[index]), moved(box.reshape(2, 2)).ravel(), faces.scheme)

    @cached_property
    def head(self) -> Head:
        return Head(self.points)

    @cached_property
    def _box_error(self) -> tuple[Array, Array]:
        """How the detector's box differs from the tight one; every view's box differs alike."""
        tight = bounding_box(self.points)
        sides = np.maximum(box_sides(tight), 1)
        return (box_centre(self.box) - box_centre(tight)) / sides, box_sides(self.box) / sides

    def _posed(self, gtx: Gtx, rng: np.random.Generator) -> Array | None:
        """The mesh's vertices under another pose, for some of the views."""
        can_pose = gtx.pose and gtx.mean_face and self.scheme.points == IBUG.points
        if not can_pose or rng.random() >= _POSED * gtx.strength:
            return None
        return self.head.posed(rng) if abs(self.head.yaw) < _MOST_MESH_YAW else None

    def _box_of(self, points: Array, flipped: bool, gtx: Gtx, rng: np.random.Generator) -> tuple[complex, complex]:
        """The centre and the sides of the box for these complex points, as complex numbers too."""
        low = complex(points.real.min(), points.imag.min())
        high = complex(points.real.max(), points.imag.max())
        offset, ratio = self._box_error
        across, down = max((high - low).real, 1), max((high - low).imag, 1)
        width, height = ratio[0] * across, ratio[1] * down
        if gtx.boxes and width < height and rng.random() < _WIDENED:  # detectors give a profile a squarer box
            width += rng.random() * (height - width)
        shift = complex((-offset[0] if flipped else offset[0]) * across, offset[1] * down)
        return (low + high) / 2 + shift, complex(width, height)

    def view(self, size: int, face_size: float, gtx: Gtx, rng: np.random.Generator, spread: float = 0) -> View:
        """A `size` picture with the box at its centre, `face_size` across, give or take `spread` face sizes."""
        posed = self._posed(gtx, rng)
        points = self.points if posed is None else posed[: len(self.points), :2]

        # Where the source's axes go. Single complex numbers cost far less than small arrays.
        x_axis, y_axis = 1 + 0j, 1j
        if gtx.geometry:
            turn = cmath.exp(1j * math.radians(rng.normal(0, gtx.roll) * (2 if rng.random() < 0.1 else 1)))
            x_axis, y_axis = turn * math.exp(rng.normal(0, 0.05)), 1j * turn
        flipped = gtx.mirror and self.scheme.mirror is not None and rng.random() < 0.5
        if flipped:
            x_axis, y_axis = -x_axis.conjugate(), -y_axis.conjugate()
        middle, sides = self._box_of(points[:, 0] * x_axis + points[:, 1] * y_axis, flipped, gtx, rng)
        scale = face_size / math.sqrt(sides.real * sides.imag) * math.exp(rng.normal(0, 1.3 * spread))
        centre = (size - 1) / 2 + rng.normal(0, spread, 2) * face_size
        columns = np.array([scale * x_axis, scale * y_axis, complex(*centre) - scale * middle])
        matrix = np.array([columns.real, columns.imag])
        points = transform(matrix, points)

        # A crop's black edge would give away where its face is, so the picture is continued by reflection.
        border = cv2.BORDER_REFLECT if gtx.surroundings and rng.random() < _SURROUNDED else cv2.BORDER_CONSTANT
        image = cv2.warpAffine(self.image, matrix, (size, size), borderMode=border)
        if posed is not None:
            self.head.paint(self.image, posed, matrix, image)
        box = box_around(centre, scale * np.array([sides.real, sides.imag]))
        effects = gtx.draw_effects(rng)
        # A blink that cannot be seen would teach a model to guess that eyes are shut.
        blinks = gtx.blink and rng.random() < _BLINKING and effects.isdisjoint(("glasses", "resolution"))
        if blinks:
            random_blink(image, points, self.scheme, rng)
        if flipped:
            points = points[self.scheme.mirror]
        glints = "infrared" in effects and not blinks and rng.random() < _BRIGHT_PUPILS
        worn = [wear for name, wear in _WORN.items() if name in effects]
        if glints or worn:
            features = Features.of(points, self.scheme, box)
            if glints:
                infrared_eyes(image, features, rng)
            for wear in worn:
                image = wear(image, features, rng)
        if "lens" in effects:
            image, points, box = distort(image, points, box, Lens.random(rng))
        image = photograph(image, centre, face_size, gtx, rng, effects)
        if gtx.geometry and rng.random() < _CROPPED:
            _crop(image, centre, face_size, rng)
        return View(image, points, box, flipped)


def _crop(image: Array, centre: Array, face_size: float, rng: np.random.Generator) -> None:
    """Let the picture end close to the face, or cut into it, on one side or on all."""
    reach = rng.uniform(0.33, 0.6, 4) * face_size
    if rng.random() < 0.5:
        reach[np.arange(4) != rng.integers(4)] = len(image)
    x0, y0, x1, y1 = (np.tile(centre, 2) + reach * [-1, -1, 1, 1]).clip(0).astype(int)
    image[:y0] = image[y1:] = image[:, :x0] = image[:, x1:] = 0
