"""A stage in the plain terms that other libraries store."""

from dataclasses import dataclass

import numpy as np

from landmarks.arrays import Array
from training.cascade.trees import by_tree
from training.student import Student


@dataclass(frozen=True)
class PlainStage:
    """A sample goes to the right child when pixel `first` minus pixel `second` is above `threshold`."""

    anchors: Array  # (P,) each pixel's point
    offsets: Array  # (P, 2), in box units
    first: Array  # (T, nodes), in heap order
    second: Array
    threshold: Array
    steps: Array  # (T, leaves, 2L), x and y interleaved, in box units


def plain_stage(student: Student, stage: int) -> PlainStage:
    offsets, tests, leaves, basis = (student.arrays[name][stage] for name in ("offsets", "tests", "leaves", "basis"))
    points = len(student.scheme)
    trees = student.settings.tree_count(points)
    tests = by_tree(tests, trees).astype(np.int64)
    steps = (
        (leaves @ basis[:, : 2 * points]).reshape(trees, -1, 2, points).swapaxes(2, 3).reshape(trees, -1, 2 * points)
    )
    anchors = np.arange(points).repeat(offsets.shape[2])
    return PlainStage(
        anchors,
        offsets.reshape(2, -1).T,
        tests & 0xFFFF,
        (tests & 0xFFFF) + (tests >> 16 & 0xFF),
        (tests >> 24) - 128,
        steps,
    )
