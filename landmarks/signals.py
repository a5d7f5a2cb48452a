"""What a face's points tell: its pose, how open its eyes and mouth are, and which points are out of sight.

This module makes a scheme's tables. The ONNX graph and the C export both compute the signals from them.
"""

from dataclasses import dataclass

import numpy as np

from landmarks.arrays import Array
from landmarks.geometry import present
from landmarks.places import usual_places
from landmarks.pose import MIN_POINTS, rigid_points
from landmarks.schemes import Scheme

MOST_OPEN = 1.5
HIDDEN_LID_SHARE = 0.6  # of an eye's lid points: with so many hidden, the eye is out of sight
# A view's weight falls by e for each 1/SHARPNESS of the points' variance that it leaves unexplained. That spreads the
# weight over a few neighbouring views, whose mean then lies between them.
SHARPNESS = 2500
_VIEWS = 3000  # over the whole sphere, about 3.7 degrees apart
_LEAST_EXTENT = (0.5, 0.5, 0.25)  # eye distances across, up and deep; smaller sets of points cannot tell the pose

# The gaps that read 0 and 1, in lengths of the nose, which neither shortens as the head turns nor moves with speech.
_EYE_RANGE = (0.045, 0.17)
_MOUTH_RANGE = (0.03, 0.7)
_NOSTRIL_LEVEL = 0.9  # of the way from the nose's root to its base
# A nose's length in widths of the eye and of the mouth, for schemes that have no nose.
_NOSE_IN_EYE_WIDTHS = 1.9
_NOSE_IN_MOUTH_WIDTHS = 0.86

# Degrees of yaw from which a point on the far side is out of sight, as MERL-RAV's training labels have it.
_USUAL_YAW_LIMIT = 48
_YAW_LIMITS = {
    "brow_outer": 20,
    "brow_mid_outer": 30,
    "brow_mid_inner": 56,
    "brow_inner": 66,
    "nostril": 32,
    "nose_wing": 32,
    "eye_outer": 34,
    "eye_inner": 34,
    "mouth_corner": 38,
    "jaw_0": 38,
}
_ON_MIDLINE = 0.02  # in face sizes


@dataclass(frozen=True)
class PoseTable:
    """The pose is the view of the mean face that best explains the points, by least squares."""

    indices: Array  # (K,) the points that the mean face has
    face: Array  # (K, 3) those of the mean face, less their centre, in eye distances
    centre: Array  # (3,)
    views: Array  # (2, V, 2, 3): each view's projection, and the same rolled by 90 degrees; each gives `face` norm 1
    sides: Array  # (L,) -1 for a point on the left, 1 on the right, 0 on the midline
    limits: Array  # (L,) the sine of the yaw from which a point on the far side is hidden

    @property
    def inverse(self) -> Array:
        """(K, 3): `points.T @ inverse` is the affine projection that takes `face` nearest to (K, 2) points."""
        return np.linalg.pinv(self.face).T


@dataclass(frozen=True)
class OpennessTable:
    """For the left eye, the right eye and the mouth. With the points as complex numbers z, the openness is
    `Re((gaps @ z) / (units @ z)) - shut`, within 0 and MOST_OPEN. A feature that the scheme lacks has zero weights.
    """

    gaps: Array  # (3, L) real
    units: Array  # (3, L) complex
    shut: Array  # (3,)

    @property
    def known(self) -> Array:
        """(3,) True for the features that the scheme has."""
        return np.asarray(self.gaps.any(1))

    @property
    def lids(self) -> Array:
        """(2, L) weights that give the share of each eye's lid points."""
        members = self.gaps[:2] != 0
        return np.asarray(members / np.maximum(members.sum(1, keepdims=True), 1))


def _projections() -> Array:
    """(V, 2, 3): the picture's x and y axes for views from evenly spread directions, up to just beyond a profile."""
    steps = np.arange(_VIEWS) + 0.5
    forward = 1 - 2 * steps / _VIEWS
    around = np.sqrt(1 - forward**2) * np.exp(1j * np.pi * (1 + np.sqrt(5)) * steps)
    towards_camera = np.column_stack([around.real, around.imag, forward])[forward > -0.1]
    right = np.cross([0, 1, 0], towards_camera)
    right /= np.linalg.norm(right, axis=1, keepdims=True)
    return np.stack([right, np.cross(right, towards_camera)], 1)


def pose_table(scheme: Scheme) -> PoseTable | None:
    """None if the scheme has too little of the mean face. The table is research-only, as the mean face is."""
    model = rigid_points(tuple(scheme.points))
    indices = np.flatnonzero(present(model))
    if len(indices) < MIN_POINTS or (np.ptp(model[indices], axis=0) < _LEAST_EXTENT).any():
        return None
    centre = model[indices].mean(0)
    face = model[indices] - centre
    upright = _projections()
    upright /= np.linalg.norm(upright @ face.T, axis=(1, 2), keepdims=True)
    rolled = upright[:, ::-1] * [[-1], [1]]

    across = np.nan_to_num(usual_places(scheme)[:, 0])
    sides = np.sign(across) * (np.abs(across) > _ON_MIDLINE)
    limits = [
        next((limit for word, limit in _YAW_LIMITS.items() if word in name), _USUAL_YAW_LIMIT) for name in scheme.points
    ]
    return PoseTable(indices, face, centre, np.stack([upright, rolled]), sides, np.sin(np.radians(limits)))


def _difference(scheme: Scheme, pairs: list[tuple[str, str]]) -> Array:
    """(L,) weights that give the mean step from first to second, over the pairs that the scheme has."""
    usable = [(first, second) for first, second in pairs if scheme.members(first) and scheme.members(second)]
    weights = np.zeros(len(scheme))
    for pair in usable:
        for sign, name in zip((-1, 1), pair, strict=True):
            members = scheme.members(name)
            weights[members] += sign / len(members) / len(usable)
    return weights


def _lid_pairs(side: str) -> list[tuple[str, str]]:
    places = [("eye", "_outer"), ("eye", "_inner"), ("eye", ""), ("lid", "_outer"), ("lid", "_inner")]
    return [(f"{side}_{part}_top{place}", f"{side}_{part}_bottom{place}") for part, place in places]


def _nose(scheme: Scheme) -> Array:
    """(L,) weights that give the nose's length. The line to the nostrils leans least, so a nod changes it least."""
    to_nostrils = _difference(scheme, [("nose_root", f"{side}_nostril_outer") for side in ("left", "right")])
    return to_nostrils / _NOSTRIL_LEVEL if to_nostrils.any() else _difference(scheme, [("nose_root", "nose_base")])


def openness_table(scheme: Scheme) -> OpennessTable:
    """It owes nothing to the mean face."""
    lip_pairs = [(f"{side}upper_inner_lip", f"{side}lower_inner_lip") for side in ("left_", "", "right_")]
    features = [
        (_lid_pairs("left"), ("left_eye_outer", "left_eye_inner"), _NOSE_IN_EYE_WIDTHS, _EYE_RANGE),
        (_lid_pairs("right"), ("right_eye_inner", "right_eye_outer"), _NOSE_IN_EYE_WIDTHS, _EYE_RANGE),
        (lip_pairs, ("left_mouth_corner", "right_mouth_corner"), _NOSE_IN_MOUTH_WIDTHS, _MOUTH_RANGE),
    ]
    nose = _nose(scheme)
    gaps = []
    units = []
    shut = []
    for pairs, corners, nose_in_widths, (least, most) in features:
        unit = nose if nose.any() else 1j * nose_in_widths * _difference(scheme, [corners])
        gaps.append(_difference(scheme, pairs) * unit.any())
        units.append(unit * (most - least))
        shut.append(least / (most - least))
    return OpennessTable(np.array(gaps), np.array(units, complex), np.array(shut))
