"""Labelled faces, as every trainer takes them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.geometry import box_sides
from landmarks.hidden_points import fill_hidden
from landmarks.schemes import IBUG, Scheme


@dataclass
class Faces:
    image: Callable[[int], Array]  # reads one face's picture, so that a large set need not fit in memory
    points: Array  # (N, L, 2), NaN where missing
    boxes: Array  # (N, 4)
    scheme: Scheme = IBUG
    by_teacher: Array = field(default_factory=lambda: np.zeros(0, bool))  # (N,)
    datasets: Array = field(default_factory=lambda: np.zeros(0, int))  # (N,) a number for each face's dataset
    weights: Array = field(default_factory=lambda: np.zeros(0))  # (N,) how far each label is trusted; 1 by default

    def __post_init__(self) -> None:
        self.points = np.asarray(self.points, np.float32).reshape(-1, len(self.scheme), 2)
        self.boxes = np.asarray(self.boxes, np.float32).reshape(-1, 4)
        if len(self.boxes) != len(self.points):
            raise CuratorError(f"{len(self.points)} shapes of {len(self.scheme)} points but {len(self.boxes)} boxes")
        if not (np.isfinite(self.boxes).all() and (box_sides(self.boxes) >= 1).all()):
            raise CuratorError("a face has an empty box")
        if not len(self.by_teacher):
            self.by_teacher = np.zeros(len(self), bool)
        if not len(self.datasets):
            self.datasets = np.zeros(len(self), int)
        if not len(self.weights):
            self.weights = np.ones(len(self))

    def __len__(self) -> int:
        return len(self.points)

    def take(self, indices: Array | Sequence[int] | slice) -> "Faces":
        """The faces at these indices. No picture is read."""
        chosen = np.arange(len(self))[indices]
        return Faces(
            lambda i: self.image(int(chosen[i])),
            self.points[chosen],
            self.boxes[chosen],
            self.scheme,
            self.by_teacher[chosen],
            self.datasets[chosen],
            self.weights[chosen],
        )

    def completed(self, use_mean_face: bool = True) -> "Faces":
        """The same faces with their missing points filled in."""
        return replace(self, points=fill_hidden(self.points, self.scheme, use_mean_face))
