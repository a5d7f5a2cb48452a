"""What every format reads into and writes from."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.geometry import box_around, box_centre, box_sides, present
from landmarks.vocabulary import Source, Split, Verdict

MAX_POINTS = 10_000  # dense meshes have about a thousand
_FARTHEST = 1e7  # pixels; sums of squares of larger numbers overflow


@dataclass(eq=False)
class FaceRecord:
    """`db.tables.faces.Annotation` says what `human`, `made_by`, `covered` and `estimates` mean."""

    points: Array | None = None  # (L, 2), 0-based, NaN where missing
    box: Array | None = None
    scheme: str | None = None  # None: the points' names decide, or else their count
    names: tuple[str, ...] = ()  # what the file calls its points
    kind: str = ""  # the file's category or label; faces of one kind have one set of points
    origin: int = 0  # the file's number for the first pixel, which has been taken off the points
    box_is_ours: bool = False  # already in 300-W's convention, so it is taken unchanged
    box_is_outline: bool = False  # made from the points, for want of a detector's box
    source: Source = Source.IMPORTED
    confidence: float | None = None
    human: list[int] | None = None
    made_by: str | None = None
    covered: list[int] | None = None
    estimates: Array | None = None
    verdict: Verdict = Verdict.UNREVIEWED
    split_word: str = ""  # what a split column or a CVAT subset says, before `splits.declare_splits` reads it
    split: Split | None = None  # None: the files declare none
    subject: str | None = None  # as its row states it; `PhotoRecord.subject` is the one that counts
    domain: str | None = None
    subset: str = ""
    fields: dict[str, Any] = field(default_factory=dict)
    point_lists: dict[str, str] = field(default_factory=dict)  # for `extras.take_point_lists`
    exported: bool = False  # one of our own exports wrote it

    def __post_init__(self) -> None:
        if self.points is not None:
            with np.errstate(over="ignore"):
                self.points = np.array(self.points, np.float32).reshape(-1, 2)
            if len(self.points) > MAX_POINTS:
                raise CuratorError(f"{len(self.points):,} points, past the limit of {MAX_POINTS:,}")
            self.points[~(np.abs(self.points) < _FARTHEST)] = np.nan
            if np.isnan(self.points).all():
                self.points = None
        if self.box is not None:
            self.box = np.array(self.box, float).reshape(4)
            if not (np.abs(self.box) < _FARTHEST).all():
                self.box = None

    @property
    def rejected(self) -> bool:
        return self.verdict == Verdict.REJECTED


@dataclass(frozen=True)
class FrameOrigin:
    """The fields are named as a stored photo's columns are."""

    video: str
    video_time: float  # seconds
    chosen_for: str | None = None  # None: a label file names it


@dataclass(eq=False)
class PhotoRecord:
    name: str  # as the dataset calls it
    path: Path | None  # None if the picture is not there
    faces: list[FaceRecord] = field(default_factory=list)
    subject: str | None = None  # a person or a video, kept on one side of every split
    size: tuple[int, int] | None = None  # as the label file states it
    label_file: str = ""
    listed_in: str = ""  # its label file, or the folder of label files where each picture has its own
    split: Split | None = None  # the most held-out side declared for it or for one of its faces
    subject_is_stated: bool = False  # by the format or a column; otherwise it is the photo's folder or name
    is_video: bool = False  # it stands for the frames that will be chosen from this file
    frame: FrameOrigin | None = None


@dataclass(frozen=True)
class Problem:
    file: str
    cause: str


class Note(Problem):
    """Nothing is wrong, but the user should know how a file was read."""

    def __str__(self) -> str:
        return f"{self.file}: {self.cause}." if self.file else f"{self.cause}."


Records: TypeAlias = Iterator[PhotoRecord | Problem]
# What a malformed label file can raise on its way through a reader.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, OSError, RecursionError, OverflowError)


def problem(file: str, error: Exception) -> Problem:
    if isinstance(error, UnicodeError):
        return Problem(file, "not UTF-8 text; save it again as UTF-8")
    if isinstance(error, CuratorError):
        return Problem(file, str(error))
    if isinstance(error, KeyError):
        return Problem(file, f"malformed: it lacks {error}")
    return Problem(file, f"malformed: {error}")


def sighted(points: Array, visibility: Array, covered_at_one: bool) -> FaceRecord:
    """A face from (L, 2) points and COCO's (L,) flags: 0 is missing, 2 is in sight, and 1 is covered or in sight."""
    covered = np.flatnonzero(visibility == 1).tolist() if covered_at_one else []
    return FaceRecord(np.where(visibility[:, None] <= 0, np.nan, points), covered=covered or None)


def visibility_of(face: FaceRecord) -> Array:
    """(L,) COCO's flags."""
    flags = np.full(len(np.asarray(face.points)), 2)
    flags[face.covered or []] = 1
    return np.where(np.isnan(np.asarray(face.points)).any(1), 0, flags)


def stated_size(width: Any, height: Any) -> tuple[int, int] | None:
    """Tools write 0 or nothing where they do not know it."""
    size = int(float(width or 0)), int(float(height or 0))
    return size if min(size) > 0 else None


def corner_box(x: float, y: float, width: float, height: float) -> Array:
    return np.array([x, y, x + width, y + height], float)


def share_inside(points: Array, box: Array, slack: float = 1) -> float:
    """Of the points that are there, the share in a box that is enlarged by `slack`."""
    corners = box_around(box_centre(box), slack * box_sides(box))
    return float(((points >= corners[:2]) & (points <= corners[2:])).all(1).sum() / max(1, present(points).sum()))
