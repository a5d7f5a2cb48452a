"""DeepLabCut's CSV, whose header has a row each for the scorer, the individuals if several, the parts and the axes."""

import posixpath
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np

from labeling.formats.listing import Listing
from labeling.formats.records import MALFORMED, FaceRecord, Note, PhotoRecord, Records, problem, stated_label
from labeling.formats.tables import Row, holds, is_aside, names_picture, number, read_rows, unmerged
from landmarks.errors import CuratorError
from landmarks.wording import counted

_HEADS = ("scorer", "individuals", "bodyparts", "coords")
_AXES = ("x", "y", "likelihood")
_TOP_ROWS = 20  # which leaves room for a title


def _head_of(row: list[str]) -> str | None:
    """Which of the header's rows this is, wherever the column that says so has been moved."""
    return next((cell for cell in map(str.lower, row) if cell in _HEADS), None)


def label_files(listing: Listing) -> list[str]:
    """The tables with DeepLabCut's header rows. Those in training-datasets count only if there is no other."""
    names = holds(listing, lambda head: {"bodyparts", "coords"} <= {_head_of(row) for _, row in head[:_TOP_ROWS]})
    # A project keeps a copy of all its tables for each training, as they were then.
    return [name for name in names if "training-datasets" not in name.split("/")] or names


@dataclass
class _Columns:
    width: int
    path: list[int]  # a picture's path takes one column or three
    faces: dict[tuple[str, str], dict[str, dict[str, int]]]  # by individual and scorer, then by part, then by axis

    @classmethod
    def of(cls, rows: list[Row]) -> "_Columns":
        header = {_head_of(row): row for _, row in rows}
        if not {"bodyparts", "coords"} <= header.keys():
            raise CuratorError(f"its header at line {rows[0][0]} lacks the row bodyparts or coords")
        axes = [cell.lower() for cell in header["coords"]]
        scorers, individuals, parts = (unmerged(header.get(head, []), len(axes)) for head in _HEADS[:3])
        faces: dict[tuple[str, str], dict[str, dict[str, int]]] = defaultdict(lambda: defaultdict(dict))
        for index, axis in enumerate(axes):
            # The individual "single" holds things of the scene, which belong to nobody.
            if axis in _AXES and individuals[index] != "single":
                faces[individuals[index], scorers[index]][parts[index]][axis] = index
        halves = [part for own in faces.values() for part in own if not {"x", "y"} <= own[part].keys()]
        if halves or not faces:
            raise CuratorError(f"its row coords lacks the x or the y of {halves[0] if halves else 'every part'}")
        return cls(len(axes), [index for index, axis in enumerate(axes) if axis in ("coords", "")], faces)

    def picture(self, row: list[str]) -> str:
        cells = sorted(filter(None, (row[index] for index in self.path)), key=names_picture)
        if not cells:
            raise CuratorError("it names no picture")
        is_whole = "/" in cells[-1] or "\\" in cells[-1]
        folders = sorted(cells[:-1], key="labeled-data".__ne__)
        return "/".join([*([] if is_whole else folders), cells[-1]]).replace("\\", "/")

    def faces_in(self, row: list[str], is_machines: bool) -> list[FaceRecord]:
        """Of several scorers' labels of one individual, the first counts."""
        faces: dict[str, FaceRecord] = {}
        for (individual, scorer), parts in self.faces.items():
            points = np.array([[number(row[columns[axis]]) for axis in "xy"] for columns in parts.values()])
            face = FaceRecord(stated_label(points), names=tuple(parts))
            if is_machines or any("likelihood" in columns for columns in parts.values()):  # a network's output
                face.credit_to(scorer or "DeepLabCut")
            if face.points is not None:
                faces.setdefault(individual, face)
        return list(faces.values())


def _photos(listing: Listing, name: str, columns: _Columns, rows: list[Row]) -> Records:
    for line, row in rows:
        if is_aside(row):
            continue
        try:
            row += [""] * (columns.width - len(row))
            file = columns.picture(row)
            video = posixpath.basename(posixpath.dirname(file))
            faces = columns.faces_in(row, is_machines=posixpath.basename(name).startswith("machinelabels"))
            yield PhotoRecord(file, listing.find_picture(file, name, "../.."), faces, video or None)
        except MALFORMED as error:
            yield problem(f"{name}, line {line}", error)


def _table(listing: Listing, name: str) -> Records:
    """Tables that were joined end to end are each read under their own header."""
    columns = None
    for is_header, rows in groupby(read_rows(listing.text(name))[1], lambda row: bool(_head_of(row[1]))):
        if is_header:
            columns = _Columns.of(list(rows))
        elif columns:
            yield from _photos(listing, name, columns, list(rows))
    if not columns:
        raise CuratorError("its header lacks the rows bodyparts and coords")


def _labelled_by_people(listing: Listing) -> set[Path]:
    """The pictures on which any table has a person's label."""
    found = set()
    for name in label_files(listing):
        with suppress(*MALFORMED):  # `read` lists it
            for photo in _table(listing, name):
                if isinstance(photo, PhotoRecord) and photo.path and any(not face.made_by for face in photo.faces):
                    found.add(photo.path)
    return found


def read(listing: Listing, name: str) -> Records:
    """DeepLabCut keeps the network's guesses after a person has refined them, and itself trains on the person's."""
    refined = 0
    for record in _table(listing, name):
        is_guess = isinstance(record, PhotoRecord) and any(face.made_by for face in record.faces)
        if isinstance(record, PhotoRecord) and is_guess and record.path in listing.once(_labelled_by_people):
            refined += sum(bool(face.made_by) for face in record.faces)
            record.faces = [face for face in record.faces if not face.made_by]
        yield record
    if refined:
        yield Note(name, f"left out {counted(refined, 'label')} by the network, on frames that a person has labelled")
