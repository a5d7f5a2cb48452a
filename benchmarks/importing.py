"""What the import's check costs, how often it stops a right file, and what it does with the usual mistakes.

python -m benchmarks.importing
"""

import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.common import DATA, publish
from curator_app.workflows.datasets import import_survey
from curator_app.workflows.datasets.import_request import ImportRequest
from curator_app.workflows.datasets.importing import import_dataset
from db.workspace import Workspace
from labeling.formats.records import PhotoRecord
from landmarks.arrays import Array
from landmarks.geometry import bounding_box
from landmarks.images import picture_size
from landmarks.schemes import Schemes
from tests.formats.saved import as_csv, surveyed

FILES = 12  # for each row of the table
FACES = 10  # in each file
POOLS = ("300w/lfpw/trainset", "aflw/validation", "wflw/train")
OUTCOMES = ("imported right", "stopped, right reading proposed", "stopped otherwise", "imported wrong")
Mistake = Callable[[Array, Array, int], Array]  # from a label, its picture's size and its row
MISTAKES: dict[str, Mistake] = {
    "none": lambda points, size, row: points,
    "0 to 1": lambda points, size, row: points / size,
    "percent": lambda points, size, row: 100 * points / size,
    "x values, then y values": lambda points, size, row: points.T,
    "y before x": lambda points, size, row: points[:, ::-1],
    "points in text order": lambda points, size, row: points[sorted(range(len(points)), key=str)],
    "a box before the points": lambda points, size, row: np.append(bounding_box(points), points),
    "pictures enlarged by half": lambda points, size, row: points / 1.5,
    "four labels in ten halved": lambda points, size, row: points / (2 if row < 4 else 1),
}


def cost(root: Path) -> float:
    """The share of CPU time that converting and checking the labels adds to an import of 300-W."""
    spent = []
    convert = import_survey._convert

    def timed(*arguments: Any) -> int:
        began = time.process_time()
        used = convert(*arguments)
        spent.append(time.process_time() - began)
        return used

    began = time.process_time()
    with patch.object(import_survey, "_convert", timed):
        import_dataset(Workspace(root / "timed"), ImportRequest(str(DATA / "300w"), "300w"))
    return spent[0] / (time.process_time() - began - spent[0])


def outcome(workspace: Workspace, photos: list[PhotoRecord], scheme: str, mistake: Mistake) -> str:
    """One of `OUTCOMES`, for a CSV file with no header."""
    known = Schemes()
    labels = {
        str(photo.path): known[str(photo.faces[0].scheme)].convert(photo.faces[0].label.points, known[scheme])
        for photo in photos
    }
    stated = {
        path: mistake(points, np.array(picture_size(Path(path))), row)
        for row, (path, points) in enumerate(labels.items())
    }

    def is_right(found: Any) -> bool:
        return list(found.schemes) == [scheme] and all(
            np.allclose(photo.faces[0].points, labels[photo.name], atol=0.1, equal_nan=True)
            for photo in found.photos
            if photo.faces
        )

    with tempfile.TemporaryDirectory() as folder:
        table = as_csv(Path(folder), stated)
        found = surveyed(workspace, table)
        if not found.stops:
            return OUTCOMES[0 if is_right(found) else 3]
        proposal = found.stops[0][1].proposal
        return OUTCOMES[1 if proposal and is_right(surveyed(workspace, table, read_as=str(proposal))) else 2]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        added = cost(Path(scratch))
        workspace = Workspace(Path(scratch) / "surveys")
        rng = np.random.default_rng(0)
        pools = [surveyed(workspace, DATA / name, read_as="as-is").photos for name in POOLS]
        rows = []
        for name, mistake in MISTAKES.items():
            counts: Counter[str] = Counter()
            for file in range(FILES * (5 if name == "none" else 1)):
                pool = pools[file % len(pools)]
                photos = [pool[index] for index in rng.choice(len(pool), FACES, replace=False)]
                scheme = "five" if file % 4 == 0 else str(photos[0].faces[0].scheme)
                counts[outcome(workspace, photos, scheme, mistake)] += 1
            rows.append([name, *(counts[key] for key in OUTCOMES)])
    below = f"\nConverting and checking the labels adds {added:.0%} to the CPU time of importing 300-W.\n"
    publish("check", ["mistake", *OUTCOMES], rows, below)


if __name__ == "__main__":
    main()
