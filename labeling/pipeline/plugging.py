"""Our own models and detectors, as the parts that `FaceLandmarks` runs."""

from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from labeling.finds import YuNet, detector_file, is_yunet
from labeling.pipeline.detector_graph import detector_graph
from labeling.pipeline.face_landmarks import Candidate, Detector, Face, FaceLandmarks, Marker, OnnxDetector
from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.geometry import as_complex, box_around, box_centre, box_size, invert, similarity, transform
from landmarks.images import warp
from landmarks.schemes import IBUG, Scheme
from training import load_student
from training.pose3d.model import Pose3d
from training.predictor import Predictor
from training.student import Student
from training.tracking import feature_numbers, head_points

_VIEW = 256  # the side of the upright cut in which a guided model sees a face
_FACE_IN_VIEW = 150


class SchemeMarker:
    def __init__(self, scheme: Scheme) -> None:
        self.features = feature_numbers(scheme)
        self.head = head_points(scheme)


class StudentMarker(SchemeMarker):
    """A student that has a confidence, run by its compiled kernels: student.onnx's answers, several times as fast."""

    def __init__(self, student: Student) -> None:
        super().__init__(student.scheme)
        self.student = student

    def fit(self, image: Array, box: Array, roll: float) -> Face:
        found = self.student.fit(image, box.astype(np.float32), float(np.float32(roll)))
        own_box, own_roll = self.student.box_and_roll(found.points)
        return Face(found.points, own_box, own_roll, found.confidence or 0)


@cache
def guide() -> StudentMarker:
    """The shipped student, which finds its way on a face for models that cannot."""
    return StudentMarker(load_student())


class GuidedMarker(SchemeMarker):
    """A model that cannot tell when it is lost. The shipped student holds the face, and this one marks it upright."""

    def __init__(self, model: Predictor) -> None:
        super().__init__(model.scheme)
        self.model = model

    def fit(self, image: Array, box: Array, roll: float) -> Face:
        held = guide().fit(image, box, roll)
        middle = np.full(2, (_VIEW - 1) / 2)
        factor = _FACE_IN_VIEW / box_size(box) * np.exp(1j * np.radians(roll))
        to_view = similarity(factor, as_complex(box_centre(box)), as_complex(middle))
        view = warp(image[..., :3], to_view, _VIEW)
        box_in_view = box_around(middle, np.full(2, _FACE_IN_VIEW))
        if isinstance(self.model, Pose3d):  # starting from the guide's pose spares it a search through all poses
            start = IBUG.convert(transform(to_view, held.points), self.model.scheme)
            points = self.model.follow(view, box_in_view, start).points
        else:
            points = self.model.predictions([view], [box_in_view])[0].points
        return Face(transform(invert(to_view), points).astype(np.float32), held.box, held.roll, held.confidence)


def marker_of(model: Predictor) -> Marker:
    """For any model but a teacher, whose marker needs torch."""
    if isinstance(model, Student) and model.tags.confidence:
        return StudentMarker(model)
    return GuidedMarker(model)


class _YuNetDetector:
    def __init__(self, path: Path) -> None:
        self._network = YuNet(path)

    def __call__(self, image: Array, min_face: float) -> list[Candidate]:
        pixels = image[..., 0] if image.shape[2] == 1 else image[..., :3]
        return [(find.box, find.roll, find.score) for find in self._network.find(pixels)]


@lru_cache(2)
def _own_detector(path: Path, modified: int) -> OnnxDetector:
    return OnnxDetector(detector_graph(path))


def detector_of(path: Path | None) -> Detector:
    """The shipped one by default. An `.onnx` file, or a folder with one, is YuNet."""
    file = detector_file(path)
    return _YuNetDetector(file) if is_yunet(file) else _own_detector(file, file.stat().st_mtime_ns)


def pipeline_of(
    marker: Marker, detector: Path | None = None, min_face: float | None = None, smoothing: float = 1
) -> FaceLandmarks:
    for roll in (0, 1):  # so that no frame waits for a kernel to load
        marker.fit(np.zeros((32, 32, 3), np.uint8), np.array([4, 4, 28, 28]), roll)
    try:
        return FaceLandmarks(min_face=min_face, smoothing=smoothing, detector=detector_of(detector), marker=marker)
    except ValueError as error:
        raise CuratorError(str(error)) from error
