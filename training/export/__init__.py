"""Shipping a student: one module a format, and the card that goes with each."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from landmarks.errors import CuratorError

if TYPE_CHECKING:
    from training.student import Student

SUFFIXES = {"native": ".lcm", "dlib": ".dat", "opencv": ".yaml.gz", "c": ".c"}
_MODULES = {"dlib": "dlib_dat", "opencv": "opencv_yaml", "c": "c_source"}


def formats_for(target: str) -> list[str]:
    return ["native", "c" if target == "native" else target]


def export_student(student: "Student", format: str, path: Path) -> list[Path]:
    """Write the student, and return the files made."""
    if format not in SUFFIXES:
        raise CuratorError(f"unknown model format '{format}'; choose from {', '.join(SUFFIXES)}")
    if format not in formats_for(student.settings.target):
        needed = "native" if format == "c" else format
        raise CuratorError(
            f"this student samples pixels by the {student.settings.target} rules, which {format} does not follow; "
            f"train one with --target {needed}"
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    if format == "native":
        student.save(path)
        return [path]
    return import_module(f"{__name__}.{_MODULES[format]}").write(student, path)
