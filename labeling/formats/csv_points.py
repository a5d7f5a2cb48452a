"""A table with a file name and 0-based points on each row."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import chain, count, starmap
from pathlib import Path

import numpy as np

from labeling.formats.boxes import BoxColumns
from labeling.formats.extras import EXTRAS, extras_of, with_extras
from labeling.formats.headers import Table, size_in
from labeling.formats.listing import Listing
from labeling.formats.records import MALFORMED, FaceRecord, PhotoRecord, Records, problem, stated_label
from labeling.formats.tables import Row, as_text, flag, holds, number, read_rows, write_rows
from landmarks.errors import CuratorError
from landmarks.schemes import Scheme

_BOX = ("box_x0", "box_y0", "box_x1", "box_y1")
_AXIS = r"[xy]|v|vis|visible|visibility|occ|occluded|covered"
# As x0, landmark_x_0, nose_x or x_nose.
_COLUMN_FORMS = [
    re.compile(form)
    for form in (
        rf"(?P<prefix>.*?_)??(?P<axis>{_AXIS})_?(?P<point>\d+)",
        rf"(?P<point>.+?)_(?P<axis>{_AXIS})",
        rf"(?P<axis>{_AXIS})_(?P<point>.+)",
        r"(?P<prefix>.+?)(?P<axis>[xy])_?(?P<point>\d+)",
        r"(?P<point>.+?)(?P<axis>[xy])",
    )
]
_SURE_FORMS = _COLUMN_FORMS[:3]  # the others also fit words such as "index"
_NOT_POINTS = re.compile(
    r"(?:face_|box_|bbox_|image_)?"
    r"(?:cent(?:er|re)|scale|offset|size|gaze|min|max|pose?|position|b?box|crop|roi|origin|shift|flip|dpi|resolution)"
)
_COUNTED = re.compile(r"(?:v|col|column)?_?(\d{1,6})")  # as pandas, R and Excel number a table's columns
_FEWEST_POINTS = 3  # two unnamed "points" are a box
_OPENFACE_COLUMNS = {"gaze_0_x", "eye_lmk_x_0", "pose_tx", "p_scale", "au01_r"}


@dataclass
class _Columns:
    table: Table
    points: list[int]  # x, y, x, y, ...
    names: tuple[str, ...] = ()
    visible: dict[int, int] = field(default_factory=dict)  # a point's column of COCO's flags
    covered: dict[int, int] = field(default_factory=dict)
    box: BoxColumns | None = None
    made_by: str | None = None


def _with_axes_numbered(header: list[str], box: BoxColumns | None) -> list[str]:
    """x, y, x, y -> x_0, y_0, x_1, y_1. pandas numbers all but the first pair."""
    if header.count("x") < 2 and ("x_1" not in header or "x_0" in header):
        return header
    counts = {"x": count(), "y": count()}
    return [
        f"{name}_{next(counts[name])}" if name in counts and not (box and index in box.indices) else name
        for index, name in enumerate(header)
    ]


def _axes_by_point(header: list[str], taken: tuple[int, ...]) -> dict[str, dict[str, int]]:
    """Each point's columns, by their axes' first letters."""
    found: dict[str, dict[str, int]] = {}
    forms = {}
    for index, name in enumerate(header):
        match = next(filter(None, (form.fullmatch(name) for form in _COLUMN_FORMS)), None)
        if match and index not in taken and not _NOT_POINTS.fullmatch(match["point"]):
            point = (match.groupdict().get("prefix") or "") + match["point"]
            forms[point] = match.re
            is_first = found.setdefault(point, {}).setdefault(match["axis"][0], index) == index
            if not is_first and match.re in _SURE_FORMS:
                raise CuratorError(f"it has the column {name} twice")
    points = {point: axes for point, axes in found.items() if {"x", "y"} <= axes.keys()}
    in_use = {forms[point] for point in points}.intersection(_SURE_FORMS)
    for point, axes in found.items():
        if len(lone := axes.keys() & {"x", "y"}) == 1 and forms[point] in in_use:
            raise CuratorError(f"its column {header[axes[lone.pop()]]} is half a point, which needs both an x and a y")
    return points


def _named_columns(table: Table) -> _Columns:
    box = BoxColumns.of(table.header, beside_points=True)
    points = _axes_by_point(_with_axes_numbered(table.header, box), box.indices if box else ())
    columns = _Columns(table, [axes[axis] for axes in points.values() for axis in "xy"], tuple(points), box=box)
    for slot, axes in enumerate(points.values()):
        if "v" in axes:
            columns.visible[slot] = axes["v"]
        if covered := axes.get("o", axes.get("c")):
            columns.covered[slot] = covered
    return columns


def _counted_columns(table: Table) -> _Columns:
    """Columns that are only numbered, or have no header at all."""
    numbers = {
        index: int(match[1])
        for index, name in enumerate(table.header)
        if index != table.file and (match := _COUNTED.fullmatch(name))
    }
    places = sorted(numbers, key=numbers.__getitem__) if table.header else table.beside_file
    columns = _Columns(table, places, box=BoxColumns.of(table.header, beside_points=True))
    thirds = {row[index] for row in table.sample for index in places[2::3] if index < len(row)}
    are_flags = all(re.fullmatch(r"[012](?:[.,]0*)?|", cell) for cell in thirds)
    if len(places) % 3 == 0 and len(places) >= 3 * _FEWEST_POINTS and (are_flags or len(places) % 2):
        columns.points = [index for at, index in enumerate(places) if at % 3 < 2]
        columns.visible = dict(enumerate(places[2::3])) if are_flags else {}
    return columns


def _openface_columns(table: Table) -> _Columns | None:
    """OpenFace follows x_0 to y_67 with 3D points that differ in case alone, and has other x and y for the gaze."""
    header = table.header
    wanted = [f"{axis}_{index}" for index in range(68) for axis in "xy"]
    has_3d_points = header.count("x_0") == 2 and "z_0" in header
    if not (has_3d_points or _OPENFACE_COLUMNS.intersection(header)) or not set(wanted) <= set(header):
        return None
    return _Columns(table, list(map(header.index, wanted)), made_by="OpenFace")


def _columns(head: list[Row]) -> _Columns | None:
    """Where the file name and the points are, or None for a table of something else."""
    if not (table := Table.of(head)):
        return None
    columns = _openface_columns(table) or _named_columns(table)
    if not columns.points:
        columns = _counted_columns(table)
    are_named = not all(name.isdigit() for name in columns.names)
    return columns if len(columns.points) >= (2 if are_named else 2 * _FEWEST_POINTS) else None


def label_files(listing: Listing) -> list[str]:
    """The tables that have a column of file names and columns of points."""
    return holds(listing, _columns)


def _face(row: list[str], columns: _Columns, flags_in_use: set[str], length: str | None) -> FaceRecord:
    points = np.array([number(row[index]) for index in columns.points]).reshape(-1, 2)
    visibility = np.full(len(points), 2.0)
    if flags_in_use - {"", "0", "false"}:  # MediaPipe writes a visibility of 0 for every point of a face
        for slot, index in columns.visible.items():
            visibility[slot] = flag(row[index])
    points[visibility <= 0] = np.nan
    covered = (visibility == 1) & ("2" in flags_in_use)
    for slot, index in columns.covered.items():
        covered[slot] |= flag(row[index]) > 0
    count = int(length or len(points))
    label = stated_label(points[:count], columns.box.box(row) if columns.box else None, covered[:count])
    face = FaceRecord(label, names=() if length else columns.names)
    if columns.made_by:
        face.credit_to(columns.made_by)
    return face


def read(listing: Listing, name: str) -> Records:
    """A record for each row, which is one face, or the problem with that row."""
    head, rows = read_rows(listing.text(name))
    if not (columns := _columns(head)):
        raise CuratorError("it has no column of file names followed by x and y columns")
    if len(columns.points) % 2:
        raise CuratorError(
            f"it has {len(columns.points)} coordinate columns, which is not a whole number of points; "
            "name its columns in a header, as in file, x0, y0, x1, y1"
        )
    table = columns.table
    last = max([*columns.points, *columns.visible.values(), *columns.covered.values(), table.file])
    width = len(table.header) or last + 1 + (columns.points[2] - columns.points[0] == 3 and not columns.visible)
    taken = {*columns.points, *(columns.box.indices if columns.box else ())}
    others = {key: index for index, key in enumerate(table.header) if index not in taken}
    flags_in_use = {
        re.sub(r"[.,]0*$", "", row[index].lower())
        for row in table.sample
        for index in columns.visible.values()
        if index < len(row)
    }
    for line, row in table.body(rows):
        try:
            if len(row) <= last or any(row[width:]):
                raise CuratorError(f"{len(row)} cells, where the table has {width}: a wrong point count")
            cells = {key: as_text(row[index]) for key, index in others.items() if index < len(row)}
            face = with_extras(_face(row, columns, flags_in_use, cells.get("points")), cells)
            file = table.picture(row)
            yield PhotoRecord(file, listing.find_picture(file, name), [face], size=size_in(cells))
        except MALFORMED as error:
            yield problem(f"{name}, line {line}", error)


def write(photos: list[PhotoRecord], schemes: Mapping[str, Scheme], folder: Path) -> None:
    """Write labels.csv: a row for each face, with its points, its box and the extra columns."""
    faces = [(photo.name, face) for photo in photos for face in photo.faces]
    most = max([_FEWEST_POINTS, *(len(face.label) for _, face in faces)])
    header = ["file", *(f"{axis}{i}" for i in range(most) for axis in "xy"), "points", *_BOX, *EXTRAS]

    def row(name: str, face: FaceRecord) -> list[object]:
        values = list(face.label.points.ravel())
        extras = extras_of(face)
        blanks = [""] * (2 * most - len(values))
        return [
            name,
            *values,
            *blanks,
            len(values) // 2,
            *np.asarray(face.box),
            *(extras.get(key, "") for key in EXTRAS),
        ]

    (folder / "labels.csv").write_text(write_rows(chain([header], starmap(row, faces))), "utf-8")
