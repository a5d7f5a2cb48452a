"""Teachers of WFLW's 98 points: their error, their confidence, and the drags that learning saves."""

import csv
from dataclasses import dataclass

import numpy as np

from benchmarks.common import DATA, publish
from labeling import WEIGHTS, load_teacher
from labeling.own_points.adapter import Adapter, threshold_with
from labeling.own_points.fitting import fit_adapter, unlearnt_adapter
from labeling.own_points.promotion import errors_on, verdict_on
from labeling.own_points.reliability import FAILURE
from labeling.own_points.schedule import corrections_needed
from labeling.own_points.views import Example, View
from labeling.quality.assist import refit
from landmarks.arrays import Array
from landmarks.geometry import as_complex, bounding_box, box_size
from landmarks.images import read_image
from landmarks.schemes import Schemes
from training.model_file import read_model

WFLW = Schemes()["wflw"]
EYES = ((60, 64, 96), (68, 72, 97))  # each eye's corners and its pupil
GOOD_ENOUGH = 4  # NME
LEARNT_FROM = 40
ORDERS = 6
THRESHOLD = threshold_with(read_model(WEIGHTS / "teacher.lcm").info)


@dataclass(frozen=True)
class Face:
    view: View
    truth: Array

    def nme(self, points: Array) -> float:
        return float(
            100 * np.linalg.norm(points - self.truth, axis=1).mean() / np.hypot(*(self.truth[60] - self.truth[72]))
        )


def faces_of(split: str, best: bool) -> list[Face]:
    folder = DATA / "wflw" / split
    with (folder / "boxes.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    images = [read_image(folder / row["file"]) for row in rows]
    boxes = [[float(row[side]) for side in ("x0", "y0", "x1", "y1")] for row in rows]
    truth = [np.loadtxt((folder / row["file"]).with_suffix(".pts"), skiprows=3, max_rows=len(WFLW)) - 1 for row in rows]
    labels = load_teacher().predict_ibug(images, boxes, best)
    return [Face(View.of(image, label, WFLW), own) for image, label, own in zip(images, labels, truth, strict=True)]


def gaze(points: Array) -> Array:
    """(N, 98, 2) -> (N, 2): each pupil's place along the line between its eye's corners, from 0 to 1."""
    numbers = as_complex(points)
    places = [
        (numbers[:, pupil] - numbers[:, start]) / (numbers[:, end] - numbers[:, start]) for start, end, pupil in EYES
    ]
    return np.stack(places, 1).real.clip(0, 1)


def scores(adapter: Adapter, test: list[Face]) -> list[object]:
    found = [adapter.predict(face.view) for face in test]
    points, truth = np.array(found), np.array([face.truth for face in test])
    hidden = np.array([label.hidden for label in found])
    in_sight = ~np.stack([hidden[:, list(eye)].any(1) for eye in EYES], 1)
    ours, theirs = gaze(points), gaze(truth)
    misses = np.ma.masked_array(np.linalg.norm(points - truth, axis=-1), hidden).mean(1)
    fails = misses / box_size(bounding_box(truth)) > FAILURE
    trusted = np.array([label.confidence for label in found]) >= THRESHOLD
    return [
        np.mean([face.nme(own) for face, own in zip(test, points, strict=True)]),
        np.corrcoef(ours.ravel(), theirs.ravel())[0, 1],
        np.corrcoef(ours[in_sight], theirs[in_sight])[0, 1],
        f"{trusted.mean():.0%}",
        f"{fails[trusted].mean():.1%}" if trusted.any() else "",
    ]


def accuracy(train: list[Face], test: list[Face]) -> None:
    examples = [Example.of(face.view, face.truth, np.ones(len(WFLW), bool)) for face in train]
    rows = [
        [count, *scores(fit_adapter(examples[len(train) - count :], WFLW).adapter, test)]
        for count in (0, 10, 30, len(train))
    ]
    header = [
        "faces learnt from",
        "NME",
        "gaze, all eyes",
        "gaze, eyes in sight",
        "labels trusted",
        "failures among those",
    ]
    publish("own-accuracy", header, rows)


def corrected(adapter: Adapter, face: Face) -> Example:
    """The label after the worst point has been dragged home, with assisted fit, until it is good enough."""
    points = start = adapter.predict(face.view).points
    pinned = np.full_like(face.truth, np.nan)
    while face.nme(points) >= GOOD_ENOUGH:
        worst = np.linalg.norm(points - face.truth, axis=1).argmax()
        pinned[worst] = face.truth[worst]
        points = refit(start, pinned, WFLW, adapter.places)
    return Example.of(face.view, points, np.isfinite(pinned[:, 0]))


def review(faces: list[Face]) -> list[int]:
    """Each face's drags, learning as a workspace does."""
    adapter, held_out = unlearnt_adapter(WFLW), np.zeros(0)
    examples: list[Example] = []
    counts, tried = [], 0
    for face in faces:
        example = corrected(adapter, face)
        counts.append(int(example.placed.sum()))
        if example.placed.any():
            examples.append(example)
        if len(examples) - tried >= corrections_needed(tried):
            tried = len(examples)
            fit = fit_adapter(examples, WFLW)
            new = examples[len(held_out) :]
            theirs = np.r_[held_out, errors_on(new, np.array([adapter.locate(one.view) for one in new]))]
            ours = errors_on(examples, fit.held_out)
            if verdict_on(fit.adapter, ours, adapter, theirs, THRESHOLD).promotes:
                adapter, held_out = fit.adapter, ours
    return counts


def drags(train: list[Face], test: list[Face]) -> None:
    """Faces 41 to 50 come from `wflw/test`, on which nothing was chosen."""
    later = np.random.default_rng(0).permutation(len(test))[: 10 * ORDERS].reshape(ORDERS, 10)
    learning, unlearnt = [], []
    for seed, chosen in enumerate(later):
        first = [train[index] for index in np.random.default_rng(seed).permutation(len(train))[:LEARNT_FROM]]
        last = [test[index] for index in chosen]
        learning += review(first + last)[LEARNT_FROM:]
        unlearnt += [corrected(unlearnt_adapter(WFLW), face).placed.sum() for face in last]
    rows = [["nothing learnt", np.mean(unlearnt)], ["learning from the corrections", np.mean(learning)]]
    publish("own-drags", ["faces 41 to 50", "drags a face"], rows)


if __name__ == "__main__":
    faces = faces_of("train", best=False), faces_of("test", best=True)
    accuracy(*faces)
    drags(*faces)
