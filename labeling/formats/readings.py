"""A way of reading a label file's numbers, as `--read-as` names it, and its effect on a label."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from labeling.formats.marks import read_marks
from labeling.formats.read_as import AS_IS, BOX_WORDS, WORDS
from labeling.formats.records import FaceRecord
from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.geometry import box_around
from landmarks.images import picture_size
from landmarks.label import Label
from landmarks.wording import joined

# As TensorFlow, AFLW-19 and face_recognition write a box: where its x0, y0, x1 and y1 stand.
_BOX_ORDERS = {"yxyx": [1, 0, 3, 2], "xxyy": [0, 2, 1, 3], "trbl": [3, 0, 1, 2]}
_UNITS = ("fractions", "percent", "stated-size")
_FLIPS = ("mirrored", "y-up")  # of x, and of y
_SIZE = re.compile(r"([1-9]\d{0,6})x([1-9]\d{0,6})")
_FACTOR = re.compile(r"x\d{0,6}\.?\d+")
LARGEST_FRACTION = 2  # points may lie beyond the picture's edge; in pixels, no face fits in so small a corner


@dataclass(frozen=True)
class PictureSize:
    """A picture's width and height, as it is and as its label file states them. Its header is read when needed."""

    path: Path | None
    stated: tuple[int, int] | None = None

    @cached_property
    def actual(self) -> tuple[int, int]:
        """A missing or damaged picture counts as its stated size. The import lists it when it opens it."""
        try:
            return picture_size(self.path) if self.path else self.stated or (1, 1)
        except CuratorError:
            return self.stated or (1, 1)

    @property
    def is_resized(self) -> bool:
        """A stated size may be that of an EXIF-rotated file's stored pixels, which is no resizing."""
        return self.stated is not None and self.stated not in (self.actual, self.actual[::-1])


@dataclass(frozen=True)
class Reading:
    """Words of `read_as.WORDS`, a size such as 640x480, or a factor such as x0.5. With none, nothing is converted."""

    words: tuple[str, ...] = ()

    @classmethod
    def parse(cls, text: str) -> "Reading":
        """A reading from words with commas or spaces between them. An unknown word is an error."""
        words = tuple(filter(None, re.split(r"[\s,]+", text.lower())))
        for word in words:
            if word not in WORDS and not _SIZE.fullmatch(word) and not _FACTOR.fullmatch(word):
                raise CuratorError(
                    f"cannot read labels as '{word}'; choose from {', '.join(WORDS)}, the size at which they "
                    "were made (640x480) or a factor for them (x0.5)"
                )
        return cls(words)

    def __contains__(self, word: str) -> bool:
        return word in self.words

    def __bool__(self) -> bool:
        return bool(self.words)

    def __str__(self) -> str:
        return ",".join(self.words)

    def plus(self, *words: str) -> "Reading":
        """This reading with more words, each once."""
        return Reading(tuple(dict.fromkeys(self.words + words)))

    @property
    def meaning(self) -> str:
        """The words as a clause."""

        def clause(word: str) -> str:
            if _SIZE.fullmatch(word):
                return f"the labels were made on pictures of {word}"
            return WORDS.get(word, f"the numbers are multiplied by {word[1:]}")

        return joined(list(map(clause, self.words)))

    @property
    def unit(self) -> str | None:
        """The word that scales the numbers, if there is one."""
        return next((word for word in self.words if word in _UNITS or word not in WORDS), None)

    @property
    def settles_points(self) -> bool:
        """Whether it says how to read points, so that they need no check."""
        return any(word not in BOX_WORDS for word in self.words)

    @property
    def settles_boxes(self) -> bool:
        return any(word == AS_IS or word in BOX_WORDS for word in self.words)

    def count(self, stated: int) -> int:
        """How many points a label of so many has, once it is read in this way."""
        points = stated * 2 // 3 if "triples" in self else stated
        return points - 2 * ("box-first" in self) - 2 * ("box-last" in self)

    def _scale(self, size: PictureSize) -> Array:
        """(2,) from the file's x and y to pixels."""
        unit = self.unit
        if not unit or (unit == "stated-size" and not size.is_resized):
            return np.ones(2)
        if _FACTOR.fullmatch(unit):
            return np.full(2, float(unit[1:]))
        made_at = {"fractions": 1, "percent": 100, "stated-size": size.stated}.get(unit) or unit.split("x")
        return np.asarray(np.array(size.actual) / np.array(made_at, float))

    def _laid_out(self, face: FaceRecord) -> tuple[Array, Array, Array | None]:
        """The file's own numbers as (L, 2) points, their (L,) covered flags, and a box that stood among them."""
        points = face.label.points.astype(float) + face.origin
        covered = face.label.covered
        box = None
        if "triples" in self:
            if points.size % 3:
                raise CuratorError(f"{points.size} numbers are not triples")
            points = points.reshape(-1, 3)[:, :2]
            covered = np.zeros(len(points), bool)
        if self.count(len(face.label)) < 1:
            raise CuratorError("a box's four numbers leave no point")
        if "box-first" in self:
            box = points[:2].ravel()
            points = points[2:]
            covered = covered[2:]
        if "box-last" in self:
            box = points[-2:].ravel()
            points = points[:-2]
            covered = covered[:-2]
        if "xs-then-ys" in self:
            points = points.reshape(2, -1).T
        if "yx" in self:
            points = points[:, ::-1]
        if "text-order" in self or "text-order-1" in self:
            first = int("text-order-1" in self)
            order = np.argsort(sorted(range(first, first + len(points)), key=str))
            points = points[order]
            covered = covered[order]
        return points, covered, box

    def label(self, face: FaceRecord, size: PictureSize) -> Label:
        """A face's label and box in pixels, with its points still in the file's order."""
        first_index, edge = divmod(face.origin, 1)
        label = face.label
        box = label.box
        if face.points is not None:
            points, covered, inner_box = self._laid_out(face)
            if not face.exported:
                points, covered = read_marks(points, covered, signs=face.origin == 1)
            if self.unit not in ("fractions", "percent"):
                points = points - first_index
            points = points * self._scale(size) - edge
            for axis, word in enumerate(_FLIPS):
                if word in self:
                    points[:, axis] = size.actual[axis] - 1 - points[:, axis]
            label = Label.of(points, covered=covered, box_is_outline=label.box_is_outline)
            box = box if inner_box is None else inner_box
        return label if box is None else replace(label, box=self.box(box, size))

    def box(self, numbers: Array, size: PictureSize) -> Array:
        """A file's four numbers as x0 y0 x1 y1 in pixels."""
        near, far = numbers[:2], numbers[2:]
        box = numbers.copy()
        if "xywh" in self:
            box = np.concatenate([near, near + far])
        elif "corners" in self:
            box = np.concatenate([near, far - near])
        elif "centre" in self:
            box = box_around(near, far)
        elif order := next(filter(None, map(_BOX_ORDERS.get, self.words)), None):
            box = numbers[order]
        # A file may have its points in fractions and its boxes in pixels, or the other way round.
        if np.abs(numbers).max() <= LARGEST_FRACTION:
            box = box * np.tile(size.actual, 2)
        elif self.unit != "fractions":
            box = box * np.tile(self._scale(size), 2)
        for axis, word in enumerate(_FLIPS):
            if word in self:
                box[[axis, axis + 2]] = size.actual[axis] - 1 - box[[axis + 2, axis]]
        return np.asarray(box)


@dataclass(frozen=True)
class ReadAs:
    """A whole `--read-as`: `yx` is for every label file, and `a.csv=yx; b.csv=x2` for the named ones."""

    by_file: dict[str, Reading]  # under '' for every other file

    @classmethod
    def parse(cls, text: str | None) -> "ReadAs":
        """Readings from entries with semicolons between them: `FILE=WORDS`, or `WORDS` for every other file."""
        entries = (entry.rpartition("=") for entry in (text or "").split(";") if entry.strip())
        return cls({file.strip(): Reading.parse(words) for file, _, words in entries})

    def __str__(self) -> str:
        return "; ".join(f"{file}={reading}" if file else str(reading) for file, reading in self.by_file.items())

    def of(self, file: str) -> Reading:
        """A file's own reading, or else the general one."""
        return self.by_file.get(file, self.by_file.get("", Reading()))

    def with_reading(self, file: str, reading: Reading) -> "ReadAs":
        """A copy in which `file` has this reading."""
        return ReadAs(self.by_file | {file: reading})
