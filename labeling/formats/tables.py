"""Delimited text as people and spreadsheets save it, and the table of a user's own boxes."""

import csv
import io
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import TypeAlias

import numpy as np

from labeling.formats.listing import plain
from labeling.formats.records import FaceRecord, problem
from landmarks.errors import CuratorError
from landmarks.geometry import checked_box

CORNERS = ("x0", "y0", "x1", "y1")
FILE_COLUMNS = ("file", "filename", "file_name", "image", "image_name", "name", "path", "filepath")
_FORMULA = ("=", "+", "-", "@", "\t", "\r", "'")
_MISSING = ("", "nan", "na", "n/a", "null", "none", "#n/a")
_HEAD_ROWS = 1000

Row: TypeAlias = tuple[int, list[str]]  # the line's number, and its cells


def _numbered(text: str, delimiter: str) -> Iterator[Row]:
    # A StringIO would hold four bytes a character.
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            row = list(map(str.strip, cells))
            if any(row) and not row[0].startswith("# "):
                yield reader.line_num, row
    except csv.Error as error:
        raise CuratorError(f"not a readable table from line {reader.line_num} on: {error}") from error


def read_rows(text: str) -> tuple[list[Row], Iterator[Row]]:
    """The first rows, which show the table's layout, and all the rows as they are read.

    Both leave out empty rows, and titles or notes above the table, which are narrower than it.
    """
    lines = text[:200_000].splitlines()[:50]
    # Under semicolons or tabs, commas may be decimal marks, and may outnumber them.
    rows_with = {mark: sum(line.count(mark) >= 4 for line in lines) for mark in "\t;|,"}
    rows = _numbered(text, max(rows_with, key=rows_with.__getitem__))
    head = list(islice(rows, _HEAD_ROWS))
    widths = [sum(map(bool, row)) for _, row in head]
    head = head[next((i for i, width in enumerate(widths) if width >= min(5, max(widths))), 0) :]
    return head, chain(head, rows)


def number(cell: str) -> float:
    try:
        return float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        if cell.lower() in _MISSING:
            return np.nan
        raise CuratorError(f"'{cell}' is not a number") from None


def column_name(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip().lower())


def is_header(row: list[str], header: list[str]) -> bool:
    """Tables that were joined end to end have theirs more than once."""
    return len(row) == len(header) and all(map(str.__eq__, map(column_name, row), header))


def as_text(cell: str) -> str:
    """Undo `write_rows`' guard against formulas."""
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA) else cell


def write_rows(rows: Iterable[Sequence[object]]) -> str:
    """CSV in which text that starts like a formula stays text in a spreadsheet."""

    def cell(value: object) -> object:
        if isinstance(value, float | np.floating):
            return "" if math.isnan(value) else str(value)
        return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA) else value

    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(map(cell, row) for row in rows)
    return out.getvalue()


class BoxTable:
    """A table with the columns file, x0, y0, x1, y1."""

    def __init__(self, path: Path) -> None:
        self._rows: dict[str, list[tuple[list[str], FaceRecord]]] = defaultdict(list)
        try:
            head, rows = read_rows(path.read_text("utf-8-sig"))
        except UnicodeError as error:
            raise CuratorError(f"{path.name}: {problem('', error).cause}") from error
        header = [column_name(cell) for cell in head[0][1]] if head else []
        if len(header) == 5 and header[1].replace(".", "").replace(",", "").lstrip("_").isdigit():
            header = ["file", *CORNERS]
        file = next((name for name in FILE_COLUMNS if name in header), None)
        if not file or not set(CORNERS) <= set(header):
            raise CuratorError(
                f"{path.name} needs the columns file, x0, y0, x1, y1, but has {', '.join(header[:8]) or 'none'}"
            )
        for line, row in rows:
            cells = {name: as_text(cell) for name, cell in zip(header, row, strict=False)}
            if is_header(row, header) or not any(cells.get(name) for name in CORNERS):
                continue
            try:
                box = np.array(checked_box([number(cells.get(name, "")) for name in CORNERS]))
                face = FaceRecord(box=box, box_is_ours=True).with_extras(cells)
            except ValueError as error:
                raise CuratorError(f"{path.name}, line {line}: {error}") from error
            parts = plain(cells[file]).split("/")
            self._rows[parts[-1]].append((parts, face))

    def faces_in(self, name: str, path: Path | None = None) -> list[FaceRecord]:
        """The rows for a picture. Either name may have more folders in front than the other; the longest match wins."""
        ours = plain(path.absolute().as_posix() if path else name).split("/")
        rows = [(len(parts), face) for parts, face in self._rows.get(ours[-1], []) if parts == ours[-len(parts) :]]
        if not rows:
            ours = plain(name).split("/")
            rows = [(0, face) for parts, face in self._rows.get(ours[-1], []) if parts[-len(ours) :] == ours]
        return [face for length, face in rows if length == max(length for length, _ in rows)]
