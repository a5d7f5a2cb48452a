"""Ranking spoiled labels through `curator outliers`, and the drags that assisted fit saves.

`--validation` is for tuning.
"""

import re
import sys
import tempfile
from pathlib import Path

import numpy as np
from sklearn.metrics import average_precision_score

from benchmarks.common import faces_of, images_of, publish
from labeling import load_teacher
from labeling.formats.tables import write_rows
from labeling.quality.assist import refit
from labeling.quality.spoil import FAULTS, spoil
from landmarks.images import encode_image
from landmarks.schemes import IBUG
from tests.helpers import curator
from training import load_student
from training.faces import Faces
from training.metrics import face_errors

WORDS = (
    "all points are",
    "whole shape is",
    "left and right are swapped$",
    "backwards|s are swapped|sides of",
    "one stray point",
    r"^the (?!whole)[a-z ]+ (is|are) \d+%",
    "another face",
)
REASONS = dict(zip(FAULTS, WORDS, strict=True))


def ranking(faces: Faces, rounds: int) -> None:
    precisions, right = [], {fault: [] for fault in FAULTS}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for index, image in enumerate(images_of(faces)):
            (folder / f"{index}.png").write_bytes(encode_image(image, ".png"))
        (folder / "boxes.csv").write_text(
            write_rows([("file", "x0", "y0", "x1", "y1"), *((f"{i}.png", *box) for i, box in enumerate(faces.boxes))])
        )
        for seed in range(rounds):
            rng = np.random.default_rng(seed)
            spoiled = {
                int(index): FAULTS[turn % len(FAULTS)]
                for turn, index in enumerate(rng.permutation(len(faces))[: len(faces) // 10])
            }
            labels = [
                spoil(points, spoiled[i], faces.points[i - 99], rng) if i in spoiled else points
                for i, points in enumerate(faces.points)
            ]
            (folder / "labels.csv").write_text(
                write_rows((f"{i}.png", *points.ravel()) for i, points in enumerate(labels))
            )
            curator(
                folder / "workspace",
                "import",
                folder / "labels.csv",
                "--name",
                "spoiled",
                "--split",
                "test",
                "--boxes",
                folder / "boxes.csv",
            )
            ranked = {
                int(row["image"][:-4]): row for row in curator(folder / "workspace", "outliers", "--dataset", "spoiled")
            }
            curator(folder / "workspace", "delete", "--dataset", "spoiled", "--yes")
            precisions.append(
                average_precision_score(
                    [index in spoiled for index in ranked], [row["score"] for row in ranked.values()]
                )
            )
            for index, fault in spoiled.items():
                right[fault].append(index in ranked and bool(re.search(REASONS[fault], ranked[index]["reason"])))
    rows = [
        ["average precision", ", ".join(f"{value:.3f}" for value in precisions)],
        ["right reason", f"{np.mean(np.concatenate(list(right.values()))):.0%}"],
    ]
    publish(
        "ranking",
        ["measure", "result"],
        rows + [[f"right reason: {fault}", f"{np.mean(hits):.0%}"] for fault, hits in right.items()],
    )


def drags(start: np.ndarray, truth: np.ndarray, box: np.ndarray, assisted: bool) -> int:
    points, pinned = start.copy(), np.full_like(start, np.nan)
    while face_errors(points, truth, box, IBUG) >= 4:
        worst = np.linalg.norm(points - truth, axis=1).argmax()
        points[worst] = pinned[worst] = truth[worst]
        points = refit(start, pinned, IBUG) if assisted else points
    return int(np.isfinite(pinned[:, 0]).sum())


def assisted_fit(faces: Faces) -> None:
    images, rng, teacher, rows = images_of(faces), np.random.default_rng(0), load_teacher(), []
    starts = {
        "the teacher's labels": np.array(
            [
                teacher.predict_batch([image], [box], best=False)[0].points
                for image, box in zip(images, faces.boxes, strict=True)
            ]
        ),
        "the student's points": load_student().predict_batch(images, faces.boxes),
        "shifted, scaled or another face's labels": [
            spoil(p, ("shift", "scale", "other face")[i % 3], faces.points[i - 99], rng)
            for i, p in enumerate(faces.points)
        ],
    }
    for name, shapes in starts.items():
        counts = np.array(
            [
                [drags(*case, assisted) for assisted in (False, True)]
                for case in zip(shapes, faces.points, faces.boxes, strict=True)
            ]
        )
        plain, helped = counts[counts[:, 0] > 0].mean(0)
        rows.append([name, (counts[:, 0] > 0).sum(), f"{plain:.1f}", f"{helped:.1f}", f"{helped / plain:.3f}"])
    publish("assisted fit", ["starting from", "faces to fix", "plain drags", "assisted drags", "ratio"], rows)


if __name__ == "__main__":
    chosen = faces_of("300w", "validation" if "--validation" in sys.argv else "test")
    ranking(chosen, 3)
    assisted_fit(chosen)
