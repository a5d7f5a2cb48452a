"""The table and the JSON file of tracked faces. Rows are written as they come, so a long video takes no more memory."""

import csv
import json
from pathlib import Path
from typing import Any

import numpy as np

from curator_app.workflows.evaluation.predicting import FaceJson

ANGLES = ("yaw", "pitch", "roll")
OPENNESSES = ("left_eye_openness", "right_eye_openness", "mouth_openness")


class TrackedFace(FaceJson):
    frame: int
    id: int
    time: float


class CsvTracks:
    def __init__(self, path: Path, points: int) -> None:
        self._file = path.open("w", encoding="utf-8", newline="")
        self._writer = csv.writer(self._file)
        self._points = points
        box = ["box_x0", "box_y0", "box_x1", "box_y1"]
        coordinates = [f"{axis}{index}" for index in range(points) for axis in "xy"]
        hidden = [f"hidden{index}" for index in range(points)]
        self._writer.writerow(["frame", "id", *ANGLES, *box, *coordinates, "time", "confidence", *OPENNESSES, *hidden])

    def add(self, face: TrackedFace) -> None:
        """Write one face of one frame as a row."""
        row: list[Any] = [face["frame"], face["id"], *face["pose"].values(), *face["box"]]
        row += [*np.ravel(face["points"]).tolist(), face["time"], face["confidence"]]
        row += [*(face["eye_openness"] or (None, None)), face["mouth_openness"]]
        row += map(int, face["hidden"]) if face["hidden"] else [None] * self._points
        self._writer.writerow(row)

    def close(self) -> None:
        self._file.close()


class JsonTracks:
    def __init__(self, path: Path, points: int) -> None:
        self._file = path.open("w", encoding="utf-8")
        self._file.write("[")
        self._separator = ""

    def add(self, face: TrackedFace) -> None:
        """Write one face of one frame as an element of the list."""
        self._file.write(self._separator + json.dumps(face))
        self._separator = ",\n"

    def close(self) -> None:
        """End the list, and close the file."""
        with self._file:
            self._file.write("]")


WRITERS: dict[str, type[CsvTracks | JsonTracks]] = {".csv": CsvTracks, ".json": JsonTracks}


def signals_over_time(table: Path, most_rows: int = 600) -> dict[int, dict[str, tuple[list[float], list[float]]]]:
    """By face id and column, the times and values of a CSV's angles and opennesses, for plots.

    A long curve keeps the lowest and the highest value of each stretch, so that a blink still shows.
    """
    import pandas as pd

    rows = pd.read_csv(table, usecols=["id", "time", *ANGLES, *OPENNESSES])
    curves: dict[int, dict[str, tuple[list[float], list[float]]]] = {}
    for key in rows["id"].value_counts().index:
        own = rows[rows["id"] == key]
        curves[int(key)] = {}
        for column in (*ANGLES, *OPENNESSES):
            if not (values := own[column].dropna()).empty:
                stretches = values.groupby(np.arange(len(values)) * (most_rows // 2) // len(values))
                kept = sorted({*stretches.idxmin(), *stretches.idxmax()})
                curves[int(key)][column] = own["time"][kept].tolist(), values[kept].tolist()
    return curves
