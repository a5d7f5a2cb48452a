"""Head pose from landmarks, under full perspective (Čech, Franc and Matas 2014, section II-B).

+yaw turns the nose to the image's left, +pitch looks up, +roll is counter-clockwise.
"""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from landmarks.arrays import Array
from landmarks.geometry import bounding_box, box_around, box_centre, box_sides, fit_similarity, present, transform
from landmarks.mean_face import mean_face, weak_perspective
from landmarks.schemes import IBUG, Scheme

FACE_TO_CAMERA = np.diag([1.0, -1.0, -1.0])
MIN_POINTS = 4
EXTREME_PITCH = 20  # degrees from a level head
LEVEL_PITCH = -3  # what a level head reads, since the canonical upright runs from the mouth to the eyes
POSE_CELL = 10  # degrees
_CLEAR_PITCH_YAW = 30  # degrees of yaw up to which a pitch counts in full
_RANSAC_POINTS = 8  # with fewer, no majority can outvote a stray point
_LEAST_EXTENT = 0.25  # in eye distances along each axis; flatter sets of points cannot tell the rotation
_INLIER_DISTANCE = 0.2  # in eye distances: wide enough for expressions and other people's faces
_CONVERGED = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-4)


def default_camera(width: int, height: int, focal: float | None = None) -> Array:
    """The paper's guess: the principal point at the centre, the focal length the longer side."""
    focal = focal or max(width, height)
    return np.array([[focal, 0, (width - 1) / 2], [0, focal, (height - 1) / 2], [0, 0, 1]], float)


def rotation_matrix(yaw: float, pitch: float, roll: float) -> Array:
    """The rotation of a head within the canonical frame."""
    cy, cp, cr = np.cos(np.radians([yaw, pitch, roll]))
    sy, sp, sr = np.sin(np.radians([yaw, pitch, roll]))
    about_x = np.array([[1, 0, 0], [0, cp, sp], [0, -sp, cp]])
    about_y = np.array([[cy, 0, -sy], [0, 1, 0], [sy, 0, cy]])
    return np.asarray(np.array([[cr, -sr, 0], [sr, cr, 0], [0, 0, 1]]) @ about_y @ about_x)


def angles_of(rotation: Array) -> Array:
    """(..., 3, 3) rotations -> (..., 3) yaw, pitch and roll."""
    yaw = np.arcsin(rotation[..., 2, 0].clip(-1, 1))
    pitch = np.arctan2(-rotation[..., 2, 1], rotation[..., 2, 2])
    return np.asarray(np.degrees(np.stack([yaw, pitch, np.arctan2(rotation[..., 1, 0], rotation[..., 0, 0])], -1)))


@dataclass(frozen=True)
class Pose:
    yaw: float
    pitch: float
    roll: float
    position: tuple[float, ...]  # of the face's centre, in eye distances: right, down and away from the camera

    def angles(self) -> dict[str, float]:
        """Yaw, pitch and roll by name, in degrees."""
        return {"yaw": self.yaw, "pitch": self.pitch, "roll": self.roll}

    def sight_angles(self) -> dict[str, float]:
        """The angles to the line of sight: what a camera that was aimed at this face would give.

        They say how the face looks, wherever it is in the picture, and depend little on the guessed focal length.
        """
        ray = np.array(self.position) / np.linalg.norm(self.position)
        axis = np.cross(ray, [0, 0, 1])
        aim = cv2.Rodrigues(axis * np.arccos(ray[2]) / max(float(np.linalg.norm(axis)), 1e-12))[0]
        rotation = FACE_TO_CAMERA @ aim @ FACE_TO_CAMERA @ rotation_matrix(self.yaw, self.pitch, self.roll)
        return dict(zip(("yaw", "pitch", "roll"), angles_of(rotation).tolist(), strict=True))

    def project(self, model: Array, camera: Array) -> Array:
        """(N, 3) canonical points -> (N, 2) pixels."""
        rotation = FACE_TO_CAMERA @ rotation_matrix(self.yaw, self.pitch, self.roll)
        rays = (model @ rotation.T + self.position) @ camera.T
        return np.asarray(rays[:, :2] / rays[:, 2:])

    def cube(self, camera: Array) -> Array:
        """The (12, 2, 2) edges of a cube around the head."""
        corners = np.array([[x, y, z] for x in (-1.2, 1.2) for y in (-1.3, 1.3) for z in (-1.8, 0.6)])
        edges = [(corner, corner | bit) for corner in range(8) for bit in (1, 2, 4) if not corner & bit]
        return self.project(corners, camera)[edges, :]


def model_points(scheme: Scheme) -> Array:
    """The mean face in a scheme's order, NaN where the scheme has points of its own."""
    return IBUG.convert(mean_face(), scheme).astype(float)


@lru_cache(32)
def rigid_points(names: tuple[str, ...]) -> Array:
    """The mean face's points by name, but for the jaw: its labels follow the outline, which slides as a head turns."""
    return IBUG.locate(mean_face(), ["" if "jaw" in name else name for name in names]).astype(float)


def _refined(model: Array, seen: Array, camera: Array, rotation: Array, shift: Array) -> tuple[Array, Array]:
    """Levenberg-Marquardt, from a rotation vector and a shift to a rotation matrix and a shift."""
    rotation, shift = cv2.solvePnPRefineLM(model, seen, camera, np.zeros(4), rotation, shift, _CONVERGED)
    return cv2.Rodrigues(rotation)[0], shift.ravel()


def estimate_pose(points: Array, scheme: Scheme, camera: Array) -> Pose | None:
    """RANSAC, then Levenberg-Marquardt on its inliers. None if too few points are shared with the mean face."""
    model = rigid_points(tuple(scheme.points))
    usable = present(points) & present(model)
    model = model[usable]
    seen = points[usable].astype(float)
    if len(seen) < MIN_POINTS or np.ptp(seen, axis=0).min() < 1:
        return None
    rough, scale = weak_perspective(model, seen)
    rough = FACE_TO_CAMERA @ rough
    limit = float(_INLIER_DISTANCE * scale)
    ray = np.array([*(seen.mean(0) - camera[:2, 2]), camera[0, 0]]) / scale
    fits = [_refined(model, seen, camera, cv2.Rodrigues(rough)[0], (ray - rough @ model.mean(0))[:, None])]

    def misses(fit: tuple[Array, Array]) -> Array:
        rays = (model @ fit[0].T + fit[1]) @ camera.T
        return np.asarray(np.hypot(*(rays[:, :2] / rays[:, 2:] - seen).T))

    # Where that fit leaves no point out, as on most faces, RANSAC has nothing to find.
    if len(seen) >= _RANSAC_POINTS and misses(fits[0]).max() > limit:
        found, *agreed, inliers = cv2.solvePnPRansac(
            model, seen, camera, None, reprojectionError=limit, flags=cv2.SOLVEPNP_SQPNP
        )
        facing = found and (FACE_TO_CAMERA @ cv2.Rodrigues(agreed[0])[0])[2, 2] > 0 and agreed[1][2, 0] > 0
        if facing and len(inliers) > len(seen) / 2:
            kept = inliers[:, 0].astype(int)
            fits.append(_refined(model[kept], seen[kept], camera, *agreed))
            fits.sort(key=lambda fit: np.square(misses(fit).clip(max=limit)).sum())
    rotation, shift = fits[0]
    yaw, pitch, roll = angles_of(FACE_TO_CAMERA @ rotation).tolist()
    return Pose(yaw, pitch, roll, tuple(shift.tolist()))


def is_extreme_pitch(yaw: float, pitch: float) -> bool:
    """Towards a profile, a nod looks ever more like a roll, and its angle is ever less certain. It then counts less."""
    seen = min(1, np.cos(np.radians(yaw)) / np.cos(np.radians(_CLEAR_PITCH_YAW)))
    return bool(seen * abs(np.sin(np.radians(pitch - LEVEL_PITCH))) >= np.sin(np.radians(EXTREME_PITCH)))


def pose_columns(points: Array, scheme: Scheme, size: tuple[int, int]) -> dict[str, float | None]:
    """What is stored of a label's pose, by column: its angles to the line of sight, their cells and their tag."""
    pose = estimate_pose(points, scheme, default_camera(*size))
    if not pose:
        return {**dict.fromkeys(("yaw", "pitch", "roll", "yaw_cell", "pitch_cell")), "extreme_pitch": False}
    angles = pose.sight_angles()
    cells = {f"{name}_cell": int(angles[name] // POSE_CELL) * POSE_CELL for name in ("yaw", "pitch")}
    return {**angles, **cells, "extreme_pitch": is_extreme_pitch(angles["yaw"], angles["pitch"])}


def rough_angles(shapes: Array, scheme: Scheme) -> Array:
    """Yaw, pitch and roll of many complete (N, L, 2) shapes at once, with no camera. Zero if they cannot be told."""
    model = model_points(scheme)
    shared = present(model)
    if shared.sum() < MIN_POINTS or np.ptp(model[shared], axis=0).min() < _LEAST_EXTENT:
        return np.zeros((len(shapes), 3))
    return angles_of(weak_perspective(model[shared], shapes[:, shared])[0])


def _is_outlined(points: Array, scheme: Scheme) -> bool:
    """Whether the points reach the face's edges: by the whole jaw, or on a profile by the near side and the nose."""

    def has(*names: str) -> bool:
        return bool(present(scheme.locate(points, names)).all())

    sides = [side for side in ("left", "right") if has(f"{side}_jaw_0", f"{side}_jaw_4", "chin")]
    return len(sides) == 2 or any(has(f"{side}_brow_outer", "nose_tip") for side in sides)


def face_box(points: Array, scheme: Scheme) -> Array:
    """The box that 300-W's detector would give a labelled face, even if the scheme has no jaw or points are missing."""
    model = model_points(scheme)
    shared = present(points) & present(model)
    if not _is_outlined(points, scheme) and shared.sum() >= 2:
        if shared.sum() >= MIN_POINTS and np.ptp(model[shared], axis=0).min() > _LEAST_EXTENT:
            rotation, scale = weak_perspective(model[shared], points[shared])
            turned = (mean_face() - model[shared].mean(0)) @ rotation.T
            whole = scale * turned[:, :2] * [1, -1] + points[shared].mean(0)
        else:  # too few points to tell the head's turn, so it faces the camera
            frontal = fit_similarity(model[shared, :2] * [1, -1], points[shared])
            whole = transform(frontal, mean_face()[:, :2] * [1, -1])
        given = scheme.convert(points, IBUG)
        points = np.where(present(given)[:, None], given, whole)
    tight = bounding_box(points).astype(float)
    return box_around(box_centre(tight), np.maximum(box_sides(tight), 2))
