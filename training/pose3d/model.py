"""The `pose3d` model: seven landmarks and a head pose, from a box, from other landmarks, or from both."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from landmarks.arrays import Array, BoxLike
from landmarks.geometry import as_complex, bounding_box, box_centre, box_size, invert, similarity, transform
from landmarks.images import warp
from landmarks.inputs import checked_face
from landmarks.mean_face import mean_face
from landmarks.pose import Pose, default_camera, estimate_pose, rotation_matrix
from landmarks.schemes import IBUG, Scheme
from training.model_file import ModelFile, read_model, write_model
from training.pose3d.classifiers import FACE, OFFSETS, SIZE, lbp_codes, score_map
from training.pose3d.joint_fit import box_misfit, climb, project
from training.predictor import Prediction

SEVEN = Scheme(
    "pose3d",
    [
        "left_eye_outer",
        "left_eye_inner",
        "right_eye_inner",
        "right_eye_outer",
        "nose_tip",
        "left_mouth_corner",
        "right_mouth_corner",
    ],
    "Eye corners, nose tip and mouth corners",
    parts={"left_eye": [0, 1], "right_eye": [2, 3], "mouth": [5, 6]},
    means={"left_eye_centre": [0, 1], "right_eye_centre": [2, 3]},
)
_SIGMAS = (3.0, 1.5)  # a wide one to find the face, and a fine one to finish
_STARTS = [(yaw, pitch, roll) for roll in (0, -20, 20) for yaw in (0, -25, 25, -48, 48) for pitch in (-5, -30, 20)]
_BOX_PRIOR = 1000  # between local maxima, prefer one whose whole face fills the box
_FINISHED = 4  # of the best rough fits
_SEARCHED = (SIZE - FACE) // 2 - 6, (SIZE + FACE) // 2 + 6


def _box_fits() -> Array:
    """For each start: its angles, and the centre and the size of the box that the mean face would fill."""
    boxes = np.array([bounding_box((mean_face() @ rotation_matrix(*angles).T)[:, :2] * [1, -1]) for angles in _STARTS])
    return np.column_stack([np.radians(_STARTS), box_centre(boxes), box_size(boxes)])


@dataclass(frozen=True, kw_only=True)
class PosedPrediction(Prediction):
    """A prediction that always has a head pose, with the score of its fit."""

    pose: Pose = field()
    score: float


class _Search:
    """One face's cut, with its camera and the scores read so far."""

    def __init__(self, image: Array, box: BoxLike, camera: Array | None) -> None:
        corners = np.array(checked_face(image, box))
        self.camera = default_camera(image.shape[1], len(image)) if camera is None else camera
        self.frame = similarity(
            FACE / box_size(corners) + 0j, as_complex(box_centre(corners)), (SIZE - 1) / 2 * (1 + 1j)
        )
        self.lens = np.array(
            [self.camera[0, 0] * self.frame[0, 0], *transform(self.frame, self.camera[None, :2, 2])[0]]
        )
        self.codes = lbp_codes(warp(image, self.frame, SIZE, grey=True))
        self.known = np.full((len(SEVEN), SIZE, SIZE), np.nan, np.float32)


class Pose3d:
    scheme = SEVEN

    def __init__(self, weights: Array, info: dict[str, Any]) -> None:
        self.weights = weights.astype(np.float32)
        self.info = info
        self.model = IBUG.convert(mean_face(), SEVEN).astype(float)
        self._boxes = _box_fits()

    @classmethod
    def load(cls, path: Path | str) -> "Pose3d":
        """Read a pose3d model file."""
        file = read_model(path, "pose3d")
        return cls(file.arrays["weights"], file.info)

    def save(self, path: Path) -> None:
        """Write the model file, with the weights as float16."""
        write_model(path, ModelFile("pose3d", {"weights": self.weights.astype(np.float16)}, self.info))

    def _from_box(self, search: _Search) -> Array:
        depth = np.maximum(search.lens[0] * self._boxes[:, 5:] / FACE, 3)
        across = ((SIZE - 1) / 2 - search.lens[1:]) * depth / search.lens[0] - self._boxes[:, 3:5]
        return np.column_stack([self._boxes[:, :3], across, depth])

    def _climb(self, search: _Search, start: Array, sigma: float) -> tuple[float, Array]:
        score, pose = climb(search.codes, self.weights, OFFSETS, search.known, self.model, start, search.lens, sigma)
        return score - _BOX_PRIOR * box_misfit(mean_face(), pose, search.lens), pose

    def _result(self, search: _Search, score: float, pose: Array) -> PosedPrediction:
        points = transform(invert(search.frame), project(self.model, pose, search.lens)[0]).astype(np.float32)
        yaw, pitch, roll = np.degrees(pose[:3]).tolist()
        return PosedPrediction(points, pose=Pose(yaw, pitch, roll, tuple(pose[3:].tolist())), score=score)

    def predict(
        self, image: Array, box: BoxLike, start: Pose | None = None, from_box: bool = True, camera: Array | None = None
    ) -> PosedPrediction:
        """The joint fit, from the box, from a pose that other landmarks gave, or from both with the better score
        kept.
        """
        search = _Search(image, box, camera)
        groups = [self._from_box(search)] if from_box or not start else []
        groups += [np.array([[*np.radians([start.yaw, start.pitch, start.roll]), *start.position]])] if start else []
        finished = []
        for starts in groups:
            rough = sorted((self._climb(search, own, _SIGMAS[0]) for own in starts), key=lambda found: -found[0])
            finished += [self._climb(search, pose, _SIGMAS[1]) for _, pose in rough[:_FINISHED]]
        return self._result(search, *max(finished, key=lambda found: found[0]))

    def predictions(self, images: Sequence[Array], boxes: Sequence[BoxLike] | Array) -> list[PosedPrediction]:
        """The points and head pose for each picture and its box (x0, y0, x1, y1), in pixels."""
        return list(map(self.predict, images, boxes))

    def follow(self, image: Array, box: BoxLike, points: Array) -> PosedPrediction:
        """A tracked frame: from the pose of the points carried over from the last one."""
        start = estimate_pose(points, SEVEN, default_camera(image.shape[1], len(image)))
        return self.predict(image, box, start, from_box=False)

    def from_box_alone(self, image: Array, box: BoxLike) -> PosedPrediction:
        """The paper's face-detector baseline: the mean face, frontal, filling the box."""
        search = _Search(image, box, None)
        return self._result(search, 0, self._from_box(search)[0])

    def score_maps(self, image: Array, box: BoxLike) -> tuple[Array, Array]:
        """Each classifier's (7, n, n) scores over the box, and the transform from their cells to the picture."""
        search = _Search(image, box, None)
        to_picture = invert(search.frame - np.array([0, 0, _SEARCHED[0]]))
        return np.stack([score_map(search.codes, weights, OFFSETS, *_SEARCHED) for weights in self.weights]), to_picture

    def independent(self, image: Array, box: BoxLike) -> Array:
        """The paper's naive baseline: each classifier's own maximum."""
        maps, to_picture = self.score_maps(image, box)
        rows, columns = np.divmod(maps.reshape(len(maps), -1).argmax(1), maps.shape[2])
        return transform(to_picture, np.column_stack([columns, rows]))
