"""Shipping a student. A format is one row of `FORMATS`, one module with a `write`, and its part of the card."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from landmarks.errors import CuratorError

if TYPE_CHECKING:
    from training.student import Student


@dataclass(frozen=True)
class ExportFormat:
    name: str
    purpose: str
    module: str  # has `write(student, path) -> list[Path]`; imported only when it is used
    suffixes: tuple[str, ...]  # that promise this format; the first is the usual one
    needs: str = ""  # which students have it among their tags' exports
    is_pipeline: bool = False  # a folder, to which the detector and the code that runs both are added

    def refusal(self, student: "Student") -> str | None:
        """Why this student cannot be written so, if it cannot."""
        if self.name in student.tags.exports:
            return None
        return f"this student exports as {', '.join(student.tags.exports)}; {self.name} needs {self.needs}"


NATIVE = ExportFormat("native", "Python, with this package installed", "native", (".lcm",))
FORMATS = {
    format.name: format
    for format in (
        ExportFormat(
            "onnx",
            "the whole pipeline for Python and browsers, and its graphs for other runtimes",
            "onnx_student",
            (".onnx",),
            "a student with the native target and a confidence",
            True,
        ),
        ExportFormat(
            "c",
            "one small C99 file with no dependency, and its weights",
            "c_source",
            (".c", ".h"),
            "an ERT or LBF trained with the target native",
        ),
        ExportFormat(
            "dlib", "dlib's shape_predictor", "dlib_dat", (".dat",), "an ERT or LBF trained with the target dlib"
        ),
        ExportFormat(
            "opencv",
            "OpenCV's FacemarkLBF",
            "opencv_yaml",
            (".yaml.gz", ".yaml", ".yml"),
            "an ERT or LBF trained with the target opencv",
        ),
        NATIVE,
    )
}
EVERYTHING = "all"  # not a format of its own: a zip of every format that a model has


def format_named(name: str) -> ExportFormat:
    """The export format of this name. An unknown name is an error that lists the choices."""
    if name not in FORMATS:
        raise CuratorError(f"cannot export as '{name}'; choose from {', '.join(FORMATS)}, or {EVERYTHING}")
    return FORMATS[name]


def export_student(student: "Student", format: str, path: Path) -> list[Path]:
    """Write the student, and return the files made."""
    chosen = format_named(format)
    if refusal := chosen.refusal(student):
        raise CuratorError(refusal)
    path.parent.mkdir(parents=True, exist_ok=True)
    files: list[Path] = import_module(f"{__name__}.{chosen.module}").write(student, path)
    return files
