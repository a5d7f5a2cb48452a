"""A cascade's attention to the eyelids.

An eye's opening is a small part of a shape's error, so trees and components that are chosen for the whole shape all
but ignore it. Blinks are what many users want most, so the later stages set some of each aside for it.
"""

from dataclasses import dataclass

import numpy as np

from landmarks.arrays import Array
from landmarks.schemes import Scheme
from training.cascade.settings import StudentSettings
from training.gtx.blink import lids_of

_LATE_SHARE = 0.2  # of the trees, in the last third of the stages
_LAST_SHARE = 0.8  # in the very last, which would add little to the other points
_FEWEST_BEFORE_LAST = 6  # stages; a shorter cascade needs its last one for the whole face


@dataclass(frozen=True)
class Eyes:
    axes: Array  # (E, 2L): for each eye, the unit step that parts its lids
    trees: list[tuple[int, int]]  # for each tree that is set aside: the point that it looks at, and that point's eye

    @classmethod
    def at(cls, stage: int, scheme: Scheme, settings: StudentSettings) -> "Eyes":
        """Nothing is set aside in the first third of the stages, or if the scheme lacks the eyes' outlines."""
        lids = lids_of(scheme) if settings.gtx.blink and 3 * stage >= settings.stages else []
        axes = np.zeros((len(lids), 2, len(scheme)), np.float32)
        for axis, (one, other) in zip(axes, lids, strict=True):
            axis[1, one[1:-1]] = 1 / len(one[1:-1])
            axis[1, other[1:-1]] = -1 / len(other[1:-1])
            axis /= np.linalg.norm(axis)
        outlines = [(point, eye) for eye, (one, other) in enumerate(lids) for point in dict.fromkeys(one + other)]
        # OpenCV and the paper's sizes give every point the same number of trees.
        is_free = settings.target != "opencv" and not settings.trees_per_point
        share = _LAST_SHARE if stage == settings.stages - 1 >= _FEWEST_BEFORE_LAST else _LATE_SHARE
        count = int(share * settings.trees) if lids and is_free and 3 * stage >= 2 * settings.stages else 0
        return cls(axes.reshape(len(lids), 2 * len(scheme)), [outlines[tree % len(outlines)] for tree in range(count)])

    def with_openings(self, steps: Array) -> Array:
        """(N, 2L) steps -> (N, 2L + E), with how far each opens each eye."""
        return np.hstack([steps, steps @ self.axes.T])
