"""The real labelled faces that the teacher is fitted and measured on, read straight from their files."""

import csv
import hashlib
import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from landmarks.arrays import Array
from landmarks.geometry import bounding_box, box_around, box_centre, box_sides
from landmarks.images import read_image
from landmarks.schemes import IBUG, Schemes
from training.faces import Faces

DATA = Path(os.environ["CURATOR_TEST_DATA"]).resolve()
_HELD_OUT = 0.07  # of 300-W's training faces
_NARROWEST_BOX = 0.8  # of its height: a detector's box is wider than a profile's outline


def _table(path: Path) -> list[dict[str, str]]:
    with path.open() as file:
        return list(csv.DictReader(file))


def _box(row: dict[str, str]) -> list[float]:
    return [float(row[name]) for name in ("x0", "y0", "x1", "y1")]


def _faces(paths: Sequence[Path], points: Array, boxes: Array) -> Faces:
    return Faces(lambda index: read_image(paths[index]), points, boxes)


def _listed(folder: str, rows: list[dict[str, str]]) -> Faces:
    """In 68 points, of which WFLW has 60."""
    paths = [DATA / folder / row["file"] for row in rows]
    points = np.array([np.loadtxt(path.with_suffix(".pts"), skiprows=3, comments="}") for path in paths])
    points = np.where((points == -1).all(-1, keepdims=True), np.nan, points - 1)
    return _faces(paths, Schemes().for_points(points.shape[1]).convert(points, IBUG), np.array(list(map(_box, rows))))


def boxed(folder: str) -> tuple[Faces, Array]:
    """The faces in a folder's `boxes.csv`, but for 300-W's training faces, and each one's subset."""
    rows = [row for row in _table(DATA / folder / "boxes.csv") if row["subset"] != "train"]
    return _listed(folder, rows), np.array([row["subset"] for row in rows])


def ibug_training() -> tuple[Faces, Faces]:
    """300-W's training faces: those that the shipped teacher learnt from, and the 218 that were kept from it."""
    rows = [row for row in _table(DATA / "300w/boxes.csv") if row["subset"] == "train"]
    subjects = [re.sub(r"( ?_\d\d?)?\.jpg$", "", row["file"]) for row in rows]
    sizes = Counter(subjects)
    held_out: list[str] = []
    for subject in sorted(sizes, key=lambda name: hashlib.sha256(name.encode()).digest()):
        if len(held_out) < _HELD_OUT * len(rows):
            held_out += [subject] * sizes[subject]
    faces = _listed("300w", rows)
    kept = np.isin(subjects, held_out)
    return faces.take(~kept), faces.take(kept)


def aflw_crops(split: str) -> Faces:
    labels = json.loads((DATA / "aflw" / split / "labels.json").read_text())
    names = {image["id"]: image["file_name"] for image in labels["images"]}
    marks = np.array([face["keypoints"] for face in labels["annotations"]]).reshape(-1, len(IBUG), 3)
    points = np.where(marks[..., 2:] > 0, marks[..., :2], np.nan)
    outlines = bounding_box(points)
    sides = box_sides(outlines)
    sides[:, 0] = np.maximum(sides[:, 0], _NARROWEST_BOX * sides[:, 1])
    paths = [DATA / "aflw" / split / names[face["image_id"]] for face in labels["annotations"]]
    return _faces(paths, points, box_around(box_centre(outlines), sides))


def joined(first: Faces, second: Faces) -> Faces:
    """Two datasets. Models follow the first one's way of labelling."""
    return Faces(
        lambda index: first.image(index) if index < len(first) else second.image(index - len(first)),
        np.concatenate([first.points, second.points]),
        np.concatenate([first.boxes, second.boxes]),
        datasets=np.repeat([0, 1], [len(first), len(second)]),
    )


def scenes(split: str) -> dict[Path, tuple[Array, Array]]:
    """Each whole photo's (N, 4) face boxes, forehead included, and which of them are valid faces."""
    rows = defaultdict(list)
    for row in _table(DATA / "scenes" / split / "faces.csv"):
        rows[DATA / "scenes" / split / row["file"]].append(row)
    return {
        path: (np.array(list(map(_box, own))), np.array([row["invalid"] == "0" for row in own]))
        for path, own in rows.items()
    }
