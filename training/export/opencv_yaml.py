"""OpenCV's `FacemarkLBF` file. Its box units run from -1 to 1, which is twice ours."""

import gzip
from pathlib import Path
from typing import IO

import numpy as np

from landmarks.arrays import Array
from training.cascade.model import CascadeStudent


def _matrix(file: IO[str], name: str, values: Array, digits: int = 17) -> None:
    file.write(f"{name}: !!opencv-matrix\n   rows: {len(values)}\n   cols: {values.shape[1]}\n   dt: d\n   data: [\n")
    numbers = values.ravel().tolist()
    lines = (numbers[start : start + 200] for start in range(0, len(numbers), 200))  # OpenCV limits a line's length
    file.write(",\n".join("      " + ",".join([f"%.{digits}g"] * len(line)) % tuple(line) for line in lines) + " ]\n")


def write(student: CascadeStudent, path: Path) -> list[Path]:
    """Write the student for OpenCV's FacemarkLBF, compressed if the path ends in .gz. Returns the one path."""
    points, settings = len(student.scheme), student.settings
    each = settings.tree_count(points) // points
    with gzip.open(path, "wt", compresslevel=1) if path.suffix == ".gz" else path.open("w") as file:
        file.write(
            f"%YAML:1.0\n---\nstages_n: {settings.stages}\ntree_n: {each}\ntree_depth: {settings.depth + 1}\n"
            f"n_landmarks: {points}\n"
        )
        _matrix(file, "regressor_meanshape", 2 * student.library.mean - 1)
        for index, stage in enumerate(student.library.stages):
            for tree in range(points * each):
                name = f"{index}_{tree // each}_{tree % each}"
                pairs = np.hstack([stage.offsets[stage.first[tree]], stage.offsets[stage.second[tree]]])
                _matrix(file, f"tree_{name}", 2 * np.pad(pairs, ((1, 0), (0, 0))))  # its root is row 1
                file.write(f"thresholds_{name}: {[0, *(stage.threshold[tree] + 1).tolist()]}\n".replace(", ", ",\n   "))
            _matrix(file, f"weights_{index}", 2 * stage.steps.reshape(-1, 2 * points).T, digits=8)
    return [path]
