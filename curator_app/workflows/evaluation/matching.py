"""Pairing the faces that a model found for itself with the labelled ones."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from curator_app.workflows.evaluation.scoring import Shapes
from db.faces import FaceRow
from landmarks.arrays import Array
from landmarks.geometry import bounding_box, box_ios, box_iou
from landmarks.schemes import Scheme

_SAME_FACE_IOU = 0.25
_INSIDE = 0.7  # of its outline: five points, or a mouth, fill little of a face's box


def matched(rows: Sequence[FaceRow], found: Mapping[int, Sequence[Shapes]], scheme: Scheme) -> Array:
    """(N, L, 2) in `scheme`: for each labelled face, the one found on its picture that overlaps it, or else NaN.

    `found` is by the picture's id. Each found face serves one labelled face of a dataset at most.
    """
    faces_on = defaultdict(list)
    for index, row in enumerate(rows):
        faces_on[row.image_id, row.dataset_id].append(index)
    points = np.full((len(rows), len(scheme), 2), np.nan, np.float32)
    for (image_id, _), faces in faces_on.items():
        if not (shapes := found.get(image_id)):
            continue
        boxes = np.array([rows[index].box for index in faces])[:, None]
        outlines = np.nan_to_num([bounding_box(shape.points) for shape in shapes])
        outlines += [-0.5, -0.5, 0.5, 0.5]  # so that a single point has an area
        overlaps = box_iou(boxes, outlines)
        is_same = (overlaps >= _SAME_FACE_IOU) | (box_ios(boxes, outlines) >= _INSIDE)
        for face, match in zip(*linear_sum_assignment(overlaps * is_same, maximize=True), strict=True):
            if is_same[face, match]:
                points[faces[face]] = shapes[match].scheme.convert(shapes[match].points, scheme)
    return points
