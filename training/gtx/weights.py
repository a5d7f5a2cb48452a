"""How the training samples are shared out among the faces."""

import numpy as np

from landmarks.arrays import Array
from landmarks.pose import rough_angles
from training.faces import Faces
from training.gtx.blink import eye_opening
from training.gtx.settings import Gtx

_POSE_CELL = 12  # degrees
_POSE_POWER = 0.35  # 1 would draw every pose equally often, and so the same few rare faces again and again
_MOST_FOR_POSE = 3.5
_SHUT = 0.15  # an eye's height over its width; an open one has about 0.3
_FOR_SHUT_EYES = 4  # real ones are rare, and teach what made-up blinks cannot
_MOST_FOR_DATASET = 4  # so that a handful of faces is not learnt by heart
_MOST_FOR_TEACHER = 3  # times their natural share, for the same reason


def _pose_weights(faces: Faces) -> Array:
    angles = rough_angles(faces.points, faces.scheme)
    yaw = np.abs(angles[:, 0])
    # A profile's pitch cannot be told from its roll, and would make each one look rare.
    pitch = np.where(yaw < 60, angles[:, 1], 0)
    cells = np.rint(np.column_stack([yaw, pitch]) / _POSE_CELL)
    _, cell, counts = np.unique(cells, axis=0, return_inverse=True, return_counts=True)
    return np.asarray(np.minimum((counts.max() / counts[cell]) ** _POSE_POWER, _MOST_FOR_POSE))


def _dataset_weights(datasets: Array) -> Array:
    """Equal shares for all datasets, so that a large one does not drown the others and their ways of labelling."""
    _, dataset, counts = np.unique(datasets, return_inverse=True, return_counts=True)
    return np.asarray(np.minimum(counts.max() / counts[dataset], _MOST_FOR_DATASET))


def face_weights(faces: Faces, gtx: Gtx) -> Array:
    """Each face's share of the training samples."""
    weights = faces.weights.astype(float)
    if gtx.balance and gtx.mean_face:
        weights *= _pose_weights(faces)
    if gtx.blink:
        weights[eye_opening(faces.points, faces.scheme) < _SHUT] *= _FOR_SHUT_EYES
    if gtx.datasets:
        weights *= _dataset_weights(faces.datasets)
    taught = faces.by_teacher
    if gtx.teacher and taught.any() and not taught.all():
        share = min(gtx.teacher_share, _MOST_FOR_TEACHER * taught.mean())
        weights[taught] *= share / weights[taught].sum()
        weights[~taught] *= (1 - share) / weights[~taught].sum()
    return np.asarray(weights / weights.sum())
