"""The kinds of model: what each is called, and how its file is loaded."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import labeling
import training
from landmarks.vocabulary import ModelKind
from training.library_models import DlibModel, OpenCvModel
from training.predictor import Predictor

Loader = Callable[[Path], Predictor]


def _pose3d(path: Path) -> Predictor:
    from training.pose3d.model import Pose3d

    return Pose3d.load(path)


@dataclass(frozen=True)
class Kind:
    title: str
    load: Loader | None  # None if it cannot be run on a box to give points
    runs_in: str
    is_student: bool = False


KINDS = {
    ModelKind.ERT: Kind("ERT student", training.load_student, "Python, C, ONNX", is_student=True),
    ModelKind.LBF: Kind("LBF student", training.load_student, "Python, C, ONNX", is_student=True),
    ModelKind.CNN: Kind("CNN student", training.load_student, "Python, ONNX", is_student=True),
    ModelKind.TEACHER: Kind("teacher", labeling.load_teacher, "Python with torch"),
    ModelKind.POSE3D: Kind("3D pose fitter", _pose3d, "Python"),
    ModelKind.DETECTOR: Kind("face detector", None, "Python, ONNX"),
    ModelKind.OUTSIDE: Kind("outside model", None, "its own tool"),
}
STUDENTS = tuple(name for name, kind in KINDS.items() if kind.is_student)


@dataclass(frozen=True)
class Library:
    """Another library's file format, which that library runs."""

    target: str
    title: str
    kind: ModelKind
    suffixes: tuple[str, ...]
    load: Loader


LIBRARIES = (
    Library("dlib", "dlib", ModelKind.ERT, (".dat",), DlibModel),
    Library("opencv", "OpenCV", ModelKind.LBF, (".yaml", ".yml", ".gz"), OpenCvModel),
)


def library_of(path: Path) -> Library | None:
    """The library whose model files have this suffix, if any."""
    return next((library for library in LIBRARIES if path.suffix.lower() in library.suffixes), None)


def library_named(target: str | None) -> Library | None:
    """The library of a student's target; None for the native one."""
    return next((library for library in LIBRARIES if library.target == target), None)
