"""Delimited text as people and spreadsheets save it, and the table of a user's own boxes."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from labeling.formats.listing import plain
from labeling.formats.records import FaceRecord, problem
from landmarks.errors import CuratorError
from landmarks.geometry import checked_box

CORNERS = ("x0", "y0", "x1", "y1")
FILE_COLUMNS = ("file", "filename", "file_name", "image", "image_name", "name", "path", "filepath")
_FORMULA = ("=", "+", "-", "@", "\t", "\r", "'")
_MISSING = ("", "nan", "na", "n/a", "null", "none", "#n/a")


def read_rows(text: str) -> list[tuple[int, list[str]]]:
    """Numbered rows, without the empty ones and without titles or notes, which are narrower than the table."""
    lines = text[:200_000].splitlines()[:50]
    # Under semicolons or tabs, commas may be decimal marks, and may outnumber them.
    rows_with = {mark: sum(line.count(mark) >= 4 for line in lines) for mark in "\t;|,"}
    delimiter = max(rows_with, key=rows_with.__getitem__)
    try:
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise CuratorError(f"not a readable table: {error}") from error
    rows = [(line, row) for line, row in rows if any(row) and not row[0].startswith("# ")]
    widths = [sum(map(bool, row)) for _, row in rows]
    first = next((i for i, width in enumerate(widths) if width >= min(5, max(widths))), 0)
    return rows[first:]


def number(cell: str) -> float:
    try:
        return float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        if cell.lower() in _MISSING:
            return np.nan
        raise CuratorError(f"'{cell}' is not a number") from None


def column_name(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip().lower())


def as_text(cell: str) -> str:
    """Undo `write_rows`' guard against formulas."""
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA) else cell


def write_rows(rows: Iterable[Sequence[object]]) -> str:
    """CSV in which text that starts like a formula stays text in a spreadsheet."""

    def cell(value: object) -> object:
        if isinstance(value, float | np.floating):
            return "" if np.isnan(value) else str(value)
        return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA) else value

    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(map(cell, row) for row in rows)
    return out.getvalue()


class BoxTable:
    """A table with the columns file, x0, y0, x1, y1."""

    def __init__(self, path: Path) -> None:
        self._rows: dict[str, list[tuple[list[str], FaceRecord]]] = defaultdict(list)
        try:
            rows = read_rows(path.read_text("utf-8-sig"))
        except UnicodeError as error:
            raise CuratorError(f"{path.name}: {problem('', error).cause}") from error
        header = [column_name(cell) for cell in rows[0][1]] if rows else []
        if len(header) == 5 and header[1].replace(".", "").replace(",", "").lstrip("_").isdigit():
            header, rows = ["file", *CORNERS], [(0, []), *rows]
        file = next((name for name in FILE_COLUMNS if name in header), None)
        if not file or not set(CORNERS) <= set(header):
            raise CuratorError(
                f"{path.name} needs the columns file, x0, y0, x1, y1, but has {', '.join(header[:8]) or 'none'}"
            )
        for line, row in rows[1:]:
            cells = {name: as_text(cell) for name, cell in zip(header, row, strict=False)}
            if [column_name(cell) for cell in row] == header or not any(cells.get(name) for name in CORNERS):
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
