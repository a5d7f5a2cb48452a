"""Dataset formats, face detection, the DAN teacher, label quality and domain tags."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from labeling.teacher import Teacher

WEIGHTS = Path(__file__).parent / "weights"


def load_teacher(path: Path | str | None = None) -> "Teacher":
    """A teacher from its file, or the one that ships in the package."""
    from labeling.teacher import Teacher

    return Teacher.load(path or WEIGHTS / "teacher.lcm")
