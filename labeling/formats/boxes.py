"""Tables of face boxes: a dataset of boxes alone, a user's own detector boxes, and the `boxes.csv` of our exports."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from labeling.formats.extras import EXTRAS, OFF_PICTURE, extras_of, put_places, with_extras
from labeling.formats.headers import Table, size_in
from labeling.formats.listing import Listing
from labeling.formats.pairing import folded
from labeling.formats.records import MALFORMED, FaceRecord, PhotoRecord, Records, corner_box, problem, stated_label
from labeling.formats.shapes import names_a_face, skipped
from labeling.formats.tables import Row, as_text, flag, holds, number, read_rows, write_rows
from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.geometry import box_around, box_sides, checked_box
from landmarks.label import Label
from landmarks.vocabulary import Verdict

BOXES = "boxes.csv"
CORNERS = ("x0", "y0", "x1", "y1")
_PREFIX = re.compile(r"^(?:face_?)?(?:bounding_?box|b?box|bb|rect|face)_?")
_NUMBERED = ("x0 y0 x1 y1", "x1 y1 x2 y2")  # which are points, in a table that goes on to x3
_BY_CORNERS = (
    *_NUMBERED,
    *("xmin ymin xmax ymax", "minx miny maxx maxy", "left top right bottom", "xtl ytl xbr ybr", "tlx tly brx bry"),
    *("startx starty endx endy", "xstart ystart xend yend", "topleftx toplefty bottomrightx bottomrighty"),
)
_BY_SIZE = tuple(
    f"{corner} {size}"
    for corner in ("x y", "left top", "xmin ymin", "x0 y0", "x1 y1", "topleftx toplefty")
    for size in ("w h", "width height")
)
_BY_CENTRE = tuple(
    f"{centre} {size}"
    for centre in ("cx cy", "xc yc", "xcenter ycenter", "centerx centery", "xcentre ycentre", "centrex centrey")
    for size in ("w h", "width height")
)
_CLASS_COLUMNS = ("class", "class_name", "label", "label_name", "category")
_POSES = "poses.csv"  # its boxes are whole heads, and go with the angles beside them


@dataclass(frozen=True)
class BoxColumns:
    indices: tuple[int, ...]
    names: str = _NUMBERED[0]

    @classmethod
    def of(cls, header: list[str], beside_points: bool = False) -> "BoxColumns | None":
        """The four columns of a header that give a box, by corners, size or centre; None if there are none."""
        prefixed = {_PREFIX.sub("", name).replace("_", ""): i for i, name in enumerate(header) if _PREFIX.match(name)}
        bare = {name.replace("_", ""): index for index, name in enumerate(header)}
        numbered = sum(bool(re.fullmatch(r"x\d*", name)) for name in bare)
        for places in (prefixed, bare):
            for names in (*_BY_CORNERS, *_BY_SIZE, *_BY_CENTRE):
                are_points = beside_points and places is bare and names[1].isdigit() and numbered > 2
                if not are_points and all(name in places for name in names.split()):
                    return cls(tuple(places[name] for name in names.split()), names)
        return None

    def box(self, row: list[str]) -> Array | None:
        """A row's box (x0, y0, x1, y1), or None if its cells are empty."""
        cells = [row[index] if index < len(row) else "" for index in self.indices]
        if not any(cells):
            return None
        values = np.array([number(cell) for cell in cells])
        if self.names in _BY_CENTRE:
            return box_around(values[:2], values[2:])
        return corner_box(*values) if self.names in _BY_SIZE else values


def _layout(head: list[Row]) -> tuple[Table, BoxColumns] | None:
    if not (table := Table.of(head)):
        return None
    if table.header:
        columns = BoxColumns.of(table.header)
    else:
        is_box = len(table.beside_file) in (4, 5)  # the fifth is a detector's score
        columns = BoxColumns(tuple(table.beside_file[:4])) if is_box else None
    return (table, columns) if columns else None


def _rows(text: str) -> Iterator[tuple[int, str, Array | ValueError, dict[str, str]]]:
    """Each row's line, picture, box or fault, and other cells."""
    head, rows = read_rows(text)
    if not (layout := _layout(head)):
        found = ", ".join(head[0][1][:8]) if head else "none"
        raise CuratorError(f"it needs the columns file, x0, y0, x1, y1, but has {found}")
    table, columns = layout
    for line, row in table.body(rows):
        others = {
            name: as_text(cell)
            for index, (name, cell) in enumerate(zip(table.header, row, strict=False))
            if name and cell and index not in (table.file, *columns.indices)
        }
        try:
            if (box := columns.box(row)) is not None:
                if not np.isfinite(box).all():
                    raise CuratorError("a box is four numbers")
                yield line, table.picture(row), box, others
        except ValueError as error:
            yield line, "", error, others


def label_files(listing: Listing) -> list[str]:
    """The files that are laid out as lists of boxes."""
    return [name for name in holds(listing, _layout) if listing.only or not name.lower().endswith(_POSES)]


def _class_of(cells: dict[str, str]) -> str:
    return next(filter(None, map(cells.get, _CLASS_COLUMNS)), "")


def read(listing: Listing, name: str) -> Records:
    """A record for each box. If some class names a face, boxes of the other classes are left out."""
    rows = list(_rows(listing.text(name)))
    has_face_class = any(map(names_a_face, {_class_of(cells) for *_, cells in rows}))
    left_out: Counter[str] = Counter()
    for line, file, box, cells in rows:
        try:
            if isinstance(box, ValueError):
                raise box
            if has_face_class and (kind := _class_of(cells)) and not names_a_face(kind):
                left_out[kind] += 1
                continue
            face = FaceRecord(stated_label(box=box), box_is_ours=True)
            face.fields = {key: cell for key, cell in cells.items() if key not in EXTRAS}
            if flag(cells.get("invalid", "")) == 1:  # WIDER FACE's word for a box that is not to be used
                face.verdict = Verdict.REJECTED
            size = size_in(cells)
            if size and np.allclose(size, box_sides(box), atol=2):  # the box's own width and height, beside its corners
                size = None
            yield PhotoRecord(file, listing.find_picture(file, name), [with_extras(face, cells)], size=size)
        except MALFORMED as error:
            yield problem(f"{name}, line {line}", error)
    yield from skipped(name, left_out, len(rows))


@dataclass(frozen=True)
class BoxRow:
    box: Array
    cells: dict[str, str]


class BoxTable:
    """A table of boxes for pictures that are known from elsewhere."""

    def __init__(self, path: Path) -> None:
        self._rows: dict[str, list[tuple[list[str], BoxRow]]] = defaultdict(list)
        self.name = path.name
        try:
            rows = list(_rows(path.read_text("utf-8-sig")))
        except (UnicodeError, CuratorError) as error:
            raise CuratorError(f"{path.name}: {problem('', error).cause}") from error
        for line, file, box, cells in rows:
            if isinstance(box, ValueError):
                raise CuratorError(f"{path.name}, line {line}: {box}")
            parts = folded(file).split("/")
            self._rows[parts[-1]].append((parts, BoxRow(box, cells)))
        self.is_export = bool(rows) and all({"scheme", "source"} <= cells.keys() for *_, cells in rows)

    def rows_for(self, name: str, path: Path | None = None) -> list[BoxRow]:
        """The rows for a picture. Either name may have more folders in front than the other; the longest match wins."""
        ours = folded(path.absolute().as_posix() if path else name).split("/")
        rows = [(len(parts), row) for parts, row in self._rows.get(ours[-1], []) if parts == ours[-len(parts) :]]
        if not rows:
            ours = folded(name).split("/")
            rows = [(0, row) for parts, row in self._rows.get(ours[-1], []) if parts[-len(ours) :] == ours]
        longest = max((length for length, _ in rows), default=0)
        return [row for length, row in rows if length == longest]

    def give(self, row: BoxRow, face: FaceRecord) -> None:
        """Put back on a labelled face all that its row of an export holds."""
        try:
            points = put_places(row.cells.get(OFF_PICTURE, "{}"), face.label.points.copy())
            face.label = Label.of(points, covered=face.label.covered, box=row.box)
            with_extras(face, row.cells)
        except MALFORMED as error:
            raise CuratorError(f"{self.name}: {problem('', error).cause}") from error

    def faces_in(self, name: str, path: Path | None = None) -> list[FaceRecord]:
        """A picture's boxes, taken at their word."""
        try:
            return [FaceRecord(stated_label(box=checked_box(row.box))) for row in self.rows_for(name, path)]
        except CuratorError as error:
            raise CuratorError(f"{self.name}, {name}: {error}") from error


def write_table(rows: list[tuple[str, FaceRecord, dict[str, str]]], folder: Path, *more: str) -> None:
    """For formats with no room for a face's box and extras. Each row has a picture's name, a face, and `more` cells."""
    table: list[list[object]] = [["file", *CORNERS, *EXTRAS, *more]]
    for name, face, own in rows:
        cells = extras_of(face) | own
        table.append([name, *np.asarray(face.box), *(cells.get(key, "") for key in (*EXTRAS, *more))])
    (folder / BOXES).write_text(write_rows(table), "utf-8")
