"""What every format reads into and writes from."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.geometry import box_around, box_centre, box_sides, present
from landmarks.label import Label
from landmarks.vocabulary import Source, Split, Verdict

MAX_POINTS = 10_000  # dense meshes have about a thousand
# Where the first pixel's centre is, in a format that counts from the picture's edge. Boxes are taken as they stand.
EDGE = 0.5
_FARTHEST = 1e7  # pixels; sums of squares of larger numbers overflow


def stated_label(points: ArrayLike = (), box: ArrayLike | None = None, covered: Array | bool = False) -> Label:
    """A label from a file's (L, 2) points and its box. Numbers that no picture can hold count as missing."""
    places = np.array(points, float).reshape(-1, 2)
    if len(places) > MAX_POINTS:
        raise CuratorError(f"{len(places):,} points, past the limit of {MAX_POINTS:,}")
    places[~(np.abs(places) < _FARTHEST)] = np.nan
    corners = None if box is None else np.array(box, float).reshape(4)
    is_box = corners is not None and (np.abs(corners) < _FARTHEST).all()
    return Label.of(places, covered=covered, box=corners if is_box else None)


def flagged_label(points: Array, visibility: Array, covered_at_one: bool, box: ArrayLike | None = None) -> Label:
    """From (L, 2) points and COCO's (L,) flags: 0 is hidden, 2 is visible, and 1 is covered or visible."""
    return stated_label(np.where(visibility[:, None] <= 0, np.nan, points), box, (visibility == 1) & covered_at_one)


@dataclass(eq=False)
class FaceRecord:
    """A face of a label file, on its way in or out."""

    label: Label  # 0-based; that of a face which is still to be labelled has a box and no point
    scheme: str | None = None  # None: the points' names decide, or else their count
    names: tuple[str, ...] = ()  # what the file calls its points
    kind: str = ""  # the file's category or label; faces of one kind have one set of points
    origin: float = 0  # the file's number for the first pixel's centre, which has been taken off the points
    box_is_ours: bool = False  # already in 300-W's convention, so it is taken unchanged
    source: Source = Source.IMPORTED
    confidence: float | None = None
    made_by: str | None = None  # the model that placed the points which no person did
    verdict: Verdict = Verdict.UNREVIEWED
    split_word: str = ""  # what a split column or a CVAT subset says, before `splits.declare_splits` reads it
    split: Split | None = None  # None: the files declare none
    subject: str | None = None  # as its row states it; `PhotoRecord.subject` is the one that counts
    domain: str | None = None
    subset: str = ""
    fields: dict[str, Any] = field(default_factory=dict)
    point_lists: dict[str, str] = field(default_factory=dict)  # for `extras.with_point_lists`
    exported: bool = False  # one of our own exports wrote it

    @property
    def points(self) -> Array | None:
        """(L, 2), NaN where hidden. None if no point is placed."""
        return self.label.points if self.label.states.any() else None

    @property
    def box(self) -> Array | None:
        return self.label.box

    @property
    def rejected(self) -> bool:
        return self.verdict == Verdict.REJECTED

    def credit_to(self, model: str) -> None:
        """Record that a model placed all the points."""
        self.source = Source.TEACHER
        self.made_by = model
        self.label = self.label.placed_by(False)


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
class Remedy:
    """A setting of the import that would get past a problem."""

    option: str  # a field of the import's request
    value: str
    effect: str  # completes "use it to"


@dataclass(frozen=True)
class Problem:
    file: str
    cause: str
    remedies: tuple[Remedy, ...] = ()


class Note(Problem):
    """Nothing is wrong, but the user should know how a file was read."""

    def __str__(self) -> str:
        return f"{self.file}: {self.cause}." if self.file else f"{self.cause}."


Records: TypeAlias = Iterator[PhotoRecord | Problem]
# What a malformed label file can raise on its way through a reader.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, OSError, RecursionError, OverflowError)


def problem(file: str, error: Exception) -> Problem:
    """The problem to report for an error in reading a file."""
    if isinstance(error, UnicodeError):
        return Problem(file, "not UTF-8 text; save it again as UTF-8")
    if isinstance(error, CuratorError):
        return Problem(file, str(error))
    if isinstance(error, KeyError):
        return Problem(file, f"malformed: it lacks {error}")
    return Problem(file, f"malformed: {error}")


def stated_size(width: Any, height: Any) -> tuple[int, int] | None:
    """Tools write 0 or nothing where they do not know it."""
    size = int(float(width or 0)), int(float(height or 0))
    return size if min(size) > 0 else None


def corner_box(x: float, y: float, width: float, height: float) -> Array:
    """The box (x0, y0, x1, y1) with this top left corner and size."""
    return np.array([x, y, x + width, y + height], float)


def turned_box(centre: Array, sides: Array, degrees: float) -> Array:
    """The upright box of a face in a turned rectangle: that of the ellipse which fills the rectangle."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return box_around(centre, np.hypot(sides * cos, sides[::-1] * sin))


def share_inside(points: Array, box: Array, slack: float = 1) -> float:
    """Of the points that are there, the share in a box that is enlarged by `slack`."""
    corners = box_around(box_centre(box), slack * box_sides(box))
    return float(((points >= corners[:2]) & (points <= corners[2:])).all(1).sum() / max(1, present(points).sum()))
