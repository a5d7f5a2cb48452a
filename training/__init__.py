"""Students, the 3D pose fitter, tracking, metrics and model export. Arrays in, arrays out."""

from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from training.student import Student

WEIGHTS = Path(__file__).parent / "weights"
SHIPPED_STUDENTS = {name: WEIGHTS / f"{name}.lcm" for name in ("student", "student-cnn")}
# By the kind in a file's header. Each is imported only when it is needed, as is its runtime.
_STUDENT_CLASSES = {
    "student": "training.cascade.model:CascadeStudent",
    "cnn": "training.cnn.model:CnnStudent",
}


def load_student(path: Path | str = "student") -> "Student":
    """A student of any kind, from its file. `student` and `student-cnn` are the names of those that ship."""
    from landmarks.errors import CuratorError
    from training.model_file import read_model

    file = read_model(SHIPPED_STUDENTS.get(path, path) if isinstance(path, str) else path)
    if file.kind not in _STUDENT_CLASSES:
        raise CuratorError(f"{path} holds a {file.kind} model, not a student")
    student_class: type[Student] = resolve_name(_STUDENT_CLASSES[file.kind])
    return student_class.from_file(file)
