"""How often a model reads open eyes as shut, and catches shut ones, against people's labels."""

import csv

import numpy as np

from benchmarks.labelled_sets import DATA, boxed
from landmarks.arrays import Array
from training.faces import Faces

# Aspect ratios. A labelled eye is open or shut beyond the first two, and a model reads it as shut below the third.
OPEN, SHUT, READ_AS_SHUT = 0.2, 0.12, 0.16
# Each eye from a corner over the upper lid to the other corner, and back.
_IBUG_EYES = np.arange(36, 48).reshape(2, 6)
_WFLW_EYES = np.array([[60, 61, 63, 64, 65, 67], [68, 69, 71, 72, 73, 75]])


def aspect_ratios(points: Array, eyes: Array = _IBUG_EYES) -> Array:
    """(N, L, 2) -> (N, 2) eye aspect ratios (Soukupová and Čech, 2016). NaN where one of an eye's points is missing."""

    def distance(first: int, second: int) -> Array:
        return np.asarray(np.linalg.norm(points[:, eyes[:, first]] - points[:, eyes[:, second]], axis=-1))

    return np.asarray((distance(1, 5) + distance(2, 4)) / np.maximum(2 * distance(0, 3), 1e-6))


def labelled_eyes(folder: str) -> tuple[Faces, Array]:
    """A folder's faces, and the (N, 2) aspect ratios of their labels. WFLW's lids have points of their own."""
    faces, _ = boxed(folder)
    if not folder.startswith("wflw"):
        return faces, aspect_ratios(faces.points)
    with (DATA / folder / "boxes.csv").open() as table:
        files = [DATA / folder / row["file"] for row in csv.DictReader(table) if row["subset"] != "train"]
    points = np.array([np.loadtxt(file.with_suffix(".pts"), skiprows=3, comments="}") for file in files])
    return faces, aspect_ratios(points, _WFLW_EYES)


def eye_rates(found: Array, labelled: Array) -> tuple[float, float]:
    """From aspect ratios: the share of open eyes that are read as shut, and the share of shut ones that are caught."""
    read_as_shut = found < READ_AS_SHUT
    return float(read_as_shut[labelled > OPEN].mean()), float(read_as_shut[labelled < SHUT].mean())


EYE_FOLDERS = ("300w", "aflw/test", "wflw/test")
