"""What every kind of student is: a small model that places points in a box, and says what else it can do."""

import cmath
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from landmarks.arrays import Array, BoxLike
from landmarks.errors import CuratorError
from landmarks.geometry import as_complex, box_centre, box_sides
from landmarks.inputs import checked_face
from landmarks.schemes import Scheme
from landmarks.vocabulary import ModelKind
from training.model_file import ModelFile
from training.predictor import Prediction, predict_all
from training.threads import in_slices

SMALLEST_BOX = 2  # pixels; points that have fallen together still give a box


@dataclass(frozen=True)
class Tags:
    """What a student can do. Callers ask these, and never its class."""

    exports: tuple[str, ...]  # names in `training.export.FORMATS`
    confidence: bool = True  # whether `fit` gives one
    hidden_points: bool = False  # whether `fit` says which points are out of sight
    stages: int = 0  # how many `points_by_stage` reports on


class Student(ABC):
    """A student holds no state between calls, so any number of threads may share it.

    `mean` is the (L, 2) mean shape and `outline` a usual face's `x0 y0 x1 y1`, both in the units of a square box.
    `info` is the file's header, less what the kind reads for itself.
    """

    def __init__(self, scheme: Scheme, info: dict[str, Any], mean: Array, outline: Array) -> None:
        self.scheme = scheme
        self.info = info
        self.mean = mean
        self.outline = outline

    @classmethod
    @abstractmethod
    def from_file(cls, file: ModelFile) -> Self:
        """The student that `save` wrote."""

    @abstractmethod
    def save(self, path: Path | str) -> None:
        """Write a model file, whole or not at all. Its header has `settings`, `scheme` and all of `info`."""

    @property
    @abstractmethod
    def kind(self) -> ModelKind: ...

    @property
    @abstractmethod
    def tags(self) -> Tags: ...

    @property
    @abstractmethod
    def structure(self) -> str:
        """Its size in its own terms, such as `9 stages of 510 trees`."""

    @abstractmethod
    def _fit(self, image: Array, box: tuple[float, float, float, float], roll: float) -> Prediction:
        """`fit`, for input that has been checked. The image is (H, W) or (H, W, 1, 3 or 4), perhaps not contiguous."""

    def fit(self, image: Array, box: BoxLike, roll: float = 0.0) -> Prediction:
        """The (L, 2) float32 points in a uint8 grey or RGB image, with whatever else `tags` promises.

        `roll` is in degrees, counter-clockwise. The box is then the upright face's, rolled about its centre.
        """
        if not math.isfinite(roll):
            raise CuratorError(f"a roll is a number of degrees, not {roll}")
        return self._fit(image, checked_face(image, box), float(roll))

    def predict(self, image: Array, box: BoxLike) -> Array:
        """uint8 grey or RGB and `x0 y0 x1 y1` -> (L, 2) float32."""
        return self.fit(image, box).points

    def points_by_stage(self, image: Array, box: BoxLike) -> Array:
        """(tags.stages + 1, L, 2): the points at the start and after each stage. Without stages, only the answer."""
        return self.predict(image, box)[None]

    def box_and_roll(self, points: Array) -> tuple[Array, float]:
        """The square box and the roll at which `fit` best sees the face that has these (L, 2) points."""
        points = np.asarray(points, float)
        if points.shape != (len(self.scheme), 2) or not np.isfinite(points).all():
            raise CuratorError(f"this student follows {len(self.scheme)} finite points, as an (L, 2) array")
        centred_mean, diagonal, shift = self._usual_face
        numbers = np.ascontiguousarray(points).view(complex)[:, 0]
        angle = cmath.phase(np.vdot(centred_mean, numbers))
        upright = numbers * cmath.rect(1, -angle)
        low = complex(upright.real.min(), upright.imag.min())
        high = complex(upright.real.max(), upright.imag.max())
        side = max(abs(high - low) / diagonal, SMALLEST_BOX)
        centre = ((low + high) / 2 + shift * side) * cmath.rect(1, angle)
        x, y, half = centre.real, centre.imag, side / 2
        return np.array([x - half, y - half, x + half, y + half]), -math.degrees(angle)

    @cached_property
    def _usual_face(self) -> tuple[Array, float, complex]:
        """The centred mean shape, the outline's diagonal, and the step from the outline's centre to the box's."""
        centred = as_complex(self.mean.astype(float) - self.mean.mean(0, float))
        return centred, math.hypot(*box_sides(self.outline)), complex(*(0.5 - box_centre(self.outline)))

    def follow(self, image: Array, last_points: Array) -> Prediction:
        """The face in a video's next frame. Only its box and roll carry over, so nothing drifts or lags."""
        return self.fit(image, *self.box_and_roll(last_points))

    def predictions(self, images: Sequence[Array], boxes: Sequence[BoxLike] | Array) -> list[Prediction]:
        """`fit` for N images with one box each, on all cores."""
        if len(images) != len(boxes):
            raise CuratorError(f"{len(images)} images but {len(boxes)} boxes")

        def fit_all(own: slice) -> list[Prediction]:
            return [self.fit(images[index], boxes[index]) for index in range(own.start, own.stop)]

        return [found for batch in in_slices(fit_all, len(images), 64) for found in batch]

    def predict_batch(self, images: Sequence[Array], boxes: Sequence[BoxLike] | Array) -> Array:
        """(N, L, 2) points for N images with one box each, on all cores."""
        return predict_all(self, images, boxes)
