"""Our own models and detectors, as the parts that `FaceLandmarks` runs."""

from functools import cache
from pathlib import Path

import numpy as np

from labeling.detector import load_detector
from labeling.pipeline.face_landmarks import Face, FaceLandmarks, Landmarker
from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.geometry import as_complex, box_around, box_centre, box_size, invert, similarity, transform
from landmarks.images import warp
from landmarks.schemes import IBUG
from training import load_student
from training.export.onnx_signals import signals_graph, signals_of
from training.export.onnx_smoother import smoother_graph
from training.pose3d.model import Pose3d
from training.predictor import Predictor
from training.student import Student

_VIEW = 256  # the side of the upright cut in which a guided model sees a face
_FACE_IN_VIEW = 150


class StudentLandmarker(Landmarker):
    """A student that has a confidence, run in its own way: student.onnx's answers, but faster."""

    def __init__(self, student: Student) -> None:
        super().__init__(smoother_graph(student.scheme), signals_of(student))
        self.student = student

    def fit(self, image: Array, box: Array, roll: float) -> Face:
        found = self.student.fit(image, box.astype(np.float32), float(np.float32(roll)))
        next_box, next_roll = self.student.box_and_roll(found.points)
        return Face(found.points, next_box, next_roll, found.confidence or 0, hidden=found.hidden)


@cache
def guide() -> StudentLandmarker:
    """The shipped student, which finds its way on a face for models that cannot."""
    return StudentLandmarker(load_student())


class GuidedLandmarker(Landmarker):
    """A model that cannot tell when it is lost. The shipped student holds the face, and this one marks it upright."""

    def __init__(self, model: Predictor) -> None:
        signals = signals_of(model) if isinstance(model, Student) else signals_graph(model.scheme, True, False)
        super().__init__(smoother_graph(model.scheme), signals)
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


def landmarker_of(model: Predictor) -> Landmarker:
    """For any model but a teacher, whose landmarker needs torch."""
    if isinstance(model, Student) and model.tags.confidence:
        return StudentLandmarker(model)
    return GuidedLandmarker(model)


def pipeline_of(
    landmarker: Landmarker,
    detector: Path | None = None,
    min_face: float | None = None,
    smoothing: float = 1,
    focal: float | None = None,
) -> FaceLandmarks:
    """The detecting and tracking pipeline around a landmarker, which is warmed up first."""
    for roll in (0, 1):  # so that no frame waits for a kernel to load
        landmarker.fit(np.zeros((32, 32, 3), np.uint8), np.array([4, 4, 28, 28]), roll)
    try:
        return FaceLandmarks(
            min_face=min_face, smoothing=smoothing, focal=focal, detector=load_detector(detector), landmarker=landmarker
        )
    except ValueError as error:
        raise CuratorError(str(error)) from error
