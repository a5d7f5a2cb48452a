"""Dataset formats, face detection, the DAN teacher, label quality and domain tags."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from labeling.pipeline.face_landmarks import FaceLandmarks
    from labeling.teacher import Teacher

WEIGHTS = Path(__file__).parent / "weights"


def is_yunet(detector: Path) -> bool:
    """Whether a detector's file is YuNet's, and not one of ours."""
    return detector.suffix.lower() == ".onnx"


def load_teacher(path: Path | str | None = None) -> "Teacher":
    """A teacher from its file, or the one that ships in the package."""
    from labeling.own_points.adapter import ADAPTER
    from labeling.own_points.teacher import SchemeTeacher
    from labeling.teacher import Teacher
    from training.model_file import read_model

    file = read_model(path or WEIGHTS / "teacher.lcm", "teacher")
    return SchemeTeacher.from_file(file) if ADAPTER in file.info else Teacher.from_file(file)


def load_pipeline(
    model: Path | str = "student",
    detector: Path | str | None = None,
    min_face: float | None = None,
    smoothing: float = 1,
    focal: float | None = None,
) -> "FaceLandmarks":
    """Faces from photos and videos, by a student from its file or the shipped one. It imports no torch.

    `detector` is a file of ours or YuNet's. `min_face` and the camera's `focal` length are in pixels, and a
    `smoothing` of 0 is none.
    """
    from labeling.pipeline.plugging import landmarker_of, pipeline_of
    from training import load_student

    return pipeline_of(
        landmarker_of(load_student(model)), Path(detector) if detector else None, min_face, smoothing, focal
    )
