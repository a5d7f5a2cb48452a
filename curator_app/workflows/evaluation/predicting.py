"""Landmarks and signals for each face in bare photos."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NotRequired, TypedDict, cast

import numpy as np

from curator_app.workflows.models import registry
from curator_app.workflows.models.resolved import ResolvedModel
from db.workspace import Workspace
from labeling.formats.boxes import BoxTable
from labeling.pipeline.face_landmarks import Face, FaceLandmarks, HeadPose, Landmarker
from labeling.pipeline.plugging import landmarker_of, pipeline_of
from landmarks.arrays import Array
from landmarks.images import read_image
from landmarks.vocabulary import ModelKind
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


def _landmarker(model: ResolvedModel) -> Landmarker:
    if model.kind != ModelKind.TEACHER:
        return landmarker_of(model.load())
    from labeling.pipeline.teacher_landmarker import TeacherLandmarker
    from labeling.teacher import Teacher

    return TeacherLandmarker(cast(Teacher, model.load()))


def open_pipeline(
    model: ResolvedModel,
    detector: Path | None = None,
    min_face: float | None = None,
    smoothing: float = 1,
    focal: float | None = None,
) -> FaceLandmarks:
    """`labeling.load_pipeline`, for any model that places points."""
    return pipeline_of(_landmarker(model), detector, min_face, smoothing, focal)


def _in_boxes(model: Predictor, pipeline: FaceLandmarks, image: Array, boxes: list[Array]) -> list[Face]:
    """A confidence that the model cannot give is NaN."""
    faces = []
    for box, found in zip(boxes, model.predictions([image] * len(boxes), boxes), strict=True):
        confidence = math.nan if found.confidence is None else found.confidence
        face = Face(found.points.astype(np.float32), box, 0, confidence, hidden=found.hidden)
        faces.append(pipeline.landmarker.with_signals(face, image, pipeline.focal))
    return faces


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
    pipeline = open_pipeline(model, registry.detector_path(workspace, detector), min_face, focal=focal)
    table = BoxTable(Path(boxes)) if boxes else None
    for path in images:
        image = read_image(path)
        if table is None:
            faces = pipeline.detect(image)
        else:
            listed = [np.asarray(face.box) for face in table.faces_in(Path(path).name, Path(path))]
            faces = _in_boxes(model.load(), pipeline, image, listed)
        yield path, [{"image": path, **face_json(face)} for face in faces]
