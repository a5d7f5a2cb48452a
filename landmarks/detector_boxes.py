"""Our detector's sizes, and other detectors' boxes as 300-W's, which `benchmarks/detector_boxes.py` measures."""

import numpy as np

from landmarks.arrays import Array
from landmarks.geometry import box_around, box_centre, box_sides

STRIDE = 8  # pixels between the cells of our detector's heatmap
SMALLEST, TYPICAL, LARGEST = 22, 34, 54  # the face sizes that one level of its pyramid covers
PLAIN_SIDE = 192  # of the input of its fixed-size graph
LOG_OFFSET = 6  # it sees ln(grey + 6), which keeps the noise of the darkest levels small

# The shift of the centre, then the stretch of the sides, both in the detector's own widths and heights.
MAPPINGS = {"dlib": ((0, 0.08), (0.94, 0.94)), "YuNet": ((0, 0.12), (1.0, 0.74))}


def fit_mapping(theirs: Array, ours: Array) -> tuple[Array, Array]:
    """The median shift (2,) and stretch (2,) from their boxes (N, 4) to ours, in units of their sides."""
    sides = box_sides(theirs)
    return np.median((box_centre(ours) - box_centre(theirs)) / sides, 0), np.median(box_sides(ours) / sides, 0)


def mapped(box: Array, shift: Array | tuple[float, float], stretch: Array | tuple[float, float]) -> Array:
    """A box (4,) with its centre shifted and its sides stretched, both in units of its sides."""
    return box_around(box_centre(box) + shift * box_sides(box), box_sides(box) * stretch)
