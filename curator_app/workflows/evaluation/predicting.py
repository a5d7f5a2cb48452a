"""Landmarks and a pose for each face in bare photos."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NotRequired, TypedDict, cast

import numpy as np

from curator_app.workflows.models import registry
from curator_app.workflows.models.resolved import ResolvedModel
from db.workspace import Workspace
from labeling.formats.boxes import BoxTable
from labeling.pipeline.face_landmarks import Face, FaceLandmarks, HeadPose
from labeling.pipeline.plugging import guide, landmarker_of, pipeline_of
from landmarks.arrays import Array
from landmarks.images import read_image
from landmarks.pose import Pose, default_camera, estimate_pose
from landmarks.schemes import IBUG, Scheme
from landmarks.vocabulary import ModelKind
from training.pose3d.model import Pose3d
from training.predictor import Predictor


class FaceJson(TypedDict):
    box: list[float]
    points: list[list[float]]
    pose: dict[str, float | None]
    position: list[float] | None
    eye_openness: list[float | None] | None
    mouth_openness: float | None
    hidden: list[bool] | None
    confidence: NotRequired[float]


class PredictedFace(FaceJson):
    image: str


def _rounded(value: float, digits: int) -> float | None:
    """JSON has no NaN."""
    return None if math.isnan(value) else round(value, digits)


def face_json(face: Face) -> FaceJson:
    """A signal that cannot be told is null, and so is the openness of an eye that is out of sight."""
    angles = face.pose or HeadPose(math.nan, math.nan, math.nan)
    row = FaceJson(
        box=np.round(face.box.astype(float), 3).tolist(),
        points=np.round(face.points.astype(float), 3).tolist(),
        pose={name: _rounded(angle, 2) for name, angle in angles._asdict().items()},
        position=None if face.position is None else np.round(face.position.astype(float), 3).tolist(),
        eye_openness=[_rounded(eye, 3) for eye in face.eye_openness] if face.eye_openness else None,
        mouth_openness=None if face.mouth_openness is None else round(face.mouth_openness, 3),
        hidden=None if face.hidden is None else face.hidden.tolist(),
    )
    if not math.isnan(face.confidence):
        row["confidence"] = round(face.confidence, 4)
    return row


@dataclass(frozen=True)
class Marked:
    box: Array
    points: Array
    pose: Pose | None
    confidence: float | None

    def to_json(self) -> FaceJson:
        angles = self.pose.angles() if self.pose else {}
        row = FaceJson(
            box=np.round(self.box.astype(float), 3).tolist(),
            points=np.round(self.points.astype(float), 3).tolist(),
            pose={name: round(angles[name], 2) if angles else None for name in ("yaw", "pitch", "roll")},
            position=[round(value, 3) for value in self.pose.position] if self.pose else None,
            eye_openness=None,
            mouth_openness=None,
            hidden=None,
        )
        if self.confidence is not None:
            row["confidence"] = round(self.confidence, 4)
        return row


PhotoMarker = Callable[[Array, Array], list[Marked]]  # a photo and its camera -> its faces, the best first


def open_pipeline(
    model: ResolvedModel, detector: Path | None = None, min_face: float | None = None, smoothing: float = 1
) -> FaceLandmarks:
    if model.kind != ModelKind.TEACHER:
        return pipeline_of(landmarker_of(model.load()), detector, min_face, smoothing)
    from labeling.pipeline.teacher_landmarker import TeacherLandmarker
    from labeling.teacher import Teacher

    return pipeline_of(TeacherLandmarker(cast(Teacher, model.load())), detector, min_face, smoothing)


def with_pose(face: Face, scheme: Scheme, image: Array, camera: Array) -> Marked:
    """Where a model's own points are too few for a pose, the shipped student's give it."""
    pose = estimate_pose(face.points, scheme, camera)
    pose = pose or estimate_pose(guide().fit(image, face.box, face.roll).points, IBUG, camera)
    return Marked(face.box, face.points, pose, face.confidence)


def _by_pipeline(pipeline: FaceLandmarks, scheme: Scheme, image: Array, camera: Array) -> list[Marked]:
    return [with_pose(face, scheme, image, camera) for face in pipeline.detect(image)]


def _by_pose3d(guided: FaceLandmarks, model: Pose3d, image: Array, camera: Array) -> list[Marked]:
    """The whole joint fit, from the box and from the shipped student's pose."""
    marked = []
    for face in guided.detect(image):
        fit = model.predict(image, face.box, estimate_pose(face.points, IBUG, camera), camera=camera)
        marked.append(Marked(face.box, fit.points, fit.pose, face.confidence))
    return marked


def _by_teacher(model: ResolvedModel, detector: Path | None, min_face: float | None) -> PhotoMarker:
    """As `label --best` would label them."""
    from labeling.detection import label_photos, load_detector
    from labeling.teacher import Teacher

    teacher = cast(Teacher, model.load())
    finder = load_detector(detector, min_face)

    def mark(image: Array, camera: Array) -> list[Marked]:
        return [
            Marked(label.box, label.points, estimate_pose(label.ibug.points, IBUG, camera), label.confidence)
            for label in label_photos([image], finder, teacher, best=True)[0]
        ]

    return mark


def photo_marker(model: ResolvedModel, detector: Path | None = None, min_face: float | None = None) -> PhotoMarker:
    loaded = model.load()
    if model.kind == ModelKind.TEACHER:
        return _by_teacher(model, detector, min_face)
    if isinstance(loaded, Pose3d):
        return partial(_by_pose3d, pipeline_of(guide(), detector, min_face), loaded)
    return partial(_by_pipeline, open_pipeline(model, detector, min_face), loaded.scheme)


def _in_box(model: Predictor, image: Array, box: Array, camera: Array) -> Marked:
    if isinstance(model, Pose3d):
        fit = model.predict(image, box, camera=camera)
        return Marked(box, fit.points, fit.pose, None)
    (found,) = model.predictions([image], [box])
    return Marked(box, found.points, estimate_pose(found.points, model.scheme, camera), found.confidence)


def predict(
    workspace: Workspace,
    name: str,
    images: list[str],
    boxes: str | None = None,
    detector: str | None = None,
    focal: float | None = None,
    min_face: float | None = None,
) -> Iterator[tuple[str, list[PredictedFace]]]:
    """Each image with its faces, the best first. With a table of `boxes`, nothing is detected."""
    model = registry.resolve(workspace, name)
    source = (
        BoxTable(Path(boxes)) if boxes else photo_marker(model, registry.detector_path(workspace, detector), min_face)
    )
    for path in images:
        image = read_image(path)
        camera = default_camera(image.shape[1], len(image), focal)
        if isinstance(source, BoxTable):
            listed = source.faces_in(Path(path).name, Path(path))
            faces = [_in_box(model.load(), image, np.asarray(face.box), camera) for face in listed]
        else:
            faces = source(image, camera)
        yield path, [{"image": path, **face.to_json()} for face in faces]
