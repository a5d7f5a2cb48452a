"""A dlib or OpenCV student as that library stores and runs it.

A cascade turns a last-digit difference into another path, so prediction uses the very numbers that are exported,
with the library's own precision.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from landmarks.arrays import Array
from landmarks.geometry import as_complex, as_points, fit_similarity
from landmarks.images import to_grey
from training.cascade.settings import StudentSettings
from training.cascade.trees import by_tree

DLIB_BITS = 22  # steps on this binary grid add up exactly in dlib's single precision


@dataclass(frozen=True)
class PlainStage:
    """A sample goes to the right child when pixel `first` minus pixel `second` is above `threshold`."""

    anchors: Array  # (P,) each pixel's point
    offsets: Array  # (P, 2), in box units
    first: Array  # (T, nodes), in heap order
    second: Array
    threshold: Array
    steps: Array  # (T, leaves, 2L), x and y interleaved, in box units

    def step(self, pixels: Array) -> Array:
        trees = np.arange(len(self.first))
        node, nodes = np.zeros_like(trees), self.first.shape[1]
        while node[0] < nodes:
            difference = pixels[self.first[trees, node]] - pixels[self.second[trees, node]]
            node = 2 * node + 1 + (difference > self.threshold[trees, node])
        return self.steps[trees, node - nodes].sum(0).reshape(-1, 2)


class PlainCascade:
    def __init__(self, settings: StudentSettings, arrays: dict[str, Array]) -> None:
        self.is_dlib, self.mean = settings.target == "dlib", arrays["mean"]
        self.mean, points, self.stages = self._stored(self.mean), len(self.mean), []
        trees = settings.tree_count(points)
        for offsets, tests, leaves, basis in zip(
            *(arrays[name] for name in ("offsets", "tests", "leaves", "basis")), strict=True
        ):
            tests = by_tree(tests, trees).astype(np.int64)
            steps = (leaves @ basis[:, : 2 * points].astype(float)).reshape(trees, -1, 2, points).swapaxes(2, 3)
            first, anchors = tests & 0xFFFF, np.arange(points).repeat(offsets.shape[2])
            rule = (first, first + (tests >> 16 & 0xFF), (tests >> 24) - 128)
            self.stages.append(
                PlainStage(anchors, offsets.reshape(2, -1).T, *rule, self._stored(steps).reshape(trees, -1, 2 * points))
            )

    def _stored(self, values: Array) -> Array:
        if self.is_dlib:
            return (np.rint(values * 2**DLIB_BITS) / 2**DLIB_BITS).astype(np.float32)
        return values.astype(float).round(7)

    def predict(self, image: Array, box: Sequence[float], stages: int | None) -> Array:
        x0, y0, x1, y1 = map(round, box)
        origin, sides = np.array([x0, y0]), np.maximum([x1 - x0, y1 - y0], 1)
        limits, image, shape = np.array(image.shape[1::-1]), np.atleast_3d(image), self.mean
        # OpenCV reads no further than half a box out, and never the picture's last row or column.
        low = (origin - sides // 2).clip(0, limits - 1)
        high = np.maximum(np.minimum(limits - 1, origin + sides + sides // 2) - 1, low)
        for stage in self.stages[:stages]:
            turn = as_complex(fit_similarity(self.mean.astype(float), shape.astype(float))[:, 0])
            if self.is_dlib:
                (a, b), (dx, dy) = as_points(turn).astype(np.float32), stage.offsets.T
                places = np.column_stack([a * dx - b * dy, b * dx + a * dy]) + shape[stage.anchors]
                spots = np.floor(origin + places * sides + 0.5).astype(int)
                x, y = spots.clip(0, limits - 1).T
                colours = image[y, x, :3]
                shape = shape + stage.step(colours.sum(1, int) // colours.shape[1] * (spots == np.c_[x, y]).all(1))
            else:
                turn *= np.diff(shape).std() / np.diff(self.mean).std() / abs(turn)  # its scale is the spread of x - y
                places = as_points(turn * as_complex(stage.offsets.astype(float))) + shape[stage.anchors]
                x, y = (origin + places * sides).clip(low, high).astype(int).T
                shape = shape + as_points(turn * as_complex(stage.step(to_grey(image[y, x][None])[0].astype(int))))
        return (origin + shape * sides).astype(np.float32)
