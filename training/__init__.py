"""Students, the 3D pose fitter, tracking, metrics and model export. Arrays in, arrays out."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from training.student import Student

WEIGHTS = Path(__file__).parent / "weights"


def load_student(path: Path | str = "student") -> "Student":
    """A student from its file. The name `student` means the one that ships in the package."""
    from training.student import Student

    return Student.load(WEIGHTS / "student.lcm" if path == "student" else path)
