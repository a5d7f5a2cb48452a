"""The shipped teacher, detector and ranker on test faces, at the quality that `curator label` uses."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.metrics import average_precision_score

from benchmarks.common import publish
from benchmarks.labelled_sets import DATA, boxed, scenes
from labeling import load_teacher
from labeling.detection import label_photos
from labeling.detector import load_detector
from labeling.quality.evidence import Case
from labeling.quality.ranker import Ranker
from labeling.quality.spoil import FAULTS, spoil
from labeling.teacher import Teacher
from labeling.trials import FAILURE_NME
from landmarks.arrays import Array
from landmarks.detector_boxes import MAPPINGS, mapped
from landmarks.geometry import bounding_box, box_iou, box_sides, box_size, present
from landmarks.images import read_image
from landmarks.schemes import IBUG
from training.metrics import known_mean, normalising_distance
from training.networks.running import keep_freed_memory

_LARGE = 40  # pixels
_FOUND_IOU = 0.3
_FALSE_IOU = 0.15
_PLANTINGS = 3


@dataclass(frozen=True)
class Scored:
    cases: list[Case]
    subsets: Array

    def column(self, name: str) -> Array:
        return np.array([getattr(case, name) for case in self.cases])

    def misses(self, visible_only: bool = False) -> Array:
        """Each face's mean distance in pixels, over people's points, or over those that the teacher sees too."""
        distances = np.linalg.norm(self.column("teacher") - self.column("points"), axis=-1)
        return known_mean(np.where(self.column("hidden") & visible_only, np.nan, distances))

    def by_size(self, visible_only: bool = False) -> Array:
        return np.asarray(100 * self.misses(visible_only) / box_size(bounding_box(self.column("points"))))

    def by_eyes(self) -> Array:
        truth = self.column("points")
        return np.asarray(100 * self.misses() / normalising_distance(truth, bounding_box(truth), IBUG))


def scored(teacher: Teacher, folder: str) -> Scored:
    faces, subsets = boxed(folder)
    cases = []
    for start in range(0, len(faces), 12):
        some = faces.take(np.arange(start, min(start + 12, len(faces))))
        images = [some.image(index) for index in range(len(some))]
        labels = teacher.predict_batch(images, some.boxes, best=False)
        for image, truth, label in zip(images, some.points, labels, strict=True):
            size = image.shape[1], len(image)
            cases.append(Case(truth, label.points, label.uncertainty, label.confidence, size, label.hidden))
    return Scored(cases, subsets)


def accuracy(teacher: Teacher, sets: dict[str, Scored]) -> None:
    groups = [
        ("300-W", "300w", None, True),
        ("300-W, challenging", "300w", "challenging", True),
        ("300-W, darkened", "lowlight/test", None, True),
        ("AFLW", "aflw/test", None, False),
        ("AFLW, pitched", "aflw/test", "pitch", False),
        ("AFLW, profiles", "aflw/test", "profile", False),
        ("WFLW, 60 shared points", "wflw/test", None, False),
    ]
    rows = []
    for title, folder, subset, has_eyes in groups:
        own = sets[folder]
        chosen = own.subsets == subset if subset else np.ones(len(own.cases), bool)
        trusted = (own.column("confidence") >= teacher.calibration.threshold)[chosen]
        errors = own.by_size()[chosen]
        failed = errors > FAILURE_NME
        failed_in_sight = own.by_size(visible_only=True)[chosen] > FAILURE_NME
        shares = (failed.mean(), trusted.mean(), failed[trusted].mean(), failed_in_sight[trusted].mean())
        by_eyes = own.by_eyes()[chosen].mean() if has_eyes else ""
        rows.append([title, chosen.sum(), by_eyes, errors.mean(), *(f"{share:.1%}" for share in shares)])
    header = ["faces", "count", "NME, % of the pupil distance", "NME, % of the size", "failures", "trusted"]
    aflw = sets["aflw/test"]
    right = (aflw.column("hidden") != present(aflw.column("points")))[aflw.subsets == "profile"].mean()
    below = f"\nOn AFLW's profiles it tells {right:.1%} of the points correctly as hidden or in sight.\n"
    publish("teacher accuracy", [*header, "failures among those", "on the points that it sees"], rows, below)


def ranking(sets: dict[str, Scored]) -> None:
    ranker = Ranker.load()
    rows = []
    for title, folder in (("300-W", "300w"), ("AFLW", "aflw/test"), ("WFLW", "wflw/test")):
        cases = sets[folder].cases
        right = np.array([ranker.judge(case).score for case in cases])
        is_profile = sets[folder].subsets == "profile"
        precisions, profiles = [], []
        for seed in range(_PLANTINGS):
            rng = np.random.default_rng(seed)
            planted = rng.permutation(len(cases))[: len(cases) // 10]
            scores = right.copy()
            for number, index in enumerate(planted):
                wrong = spoil(cases[index].points, FAULTS[number % len(FAULTS)], cases[index - 99].points, rng)
                scores[index] = ranker.judge(replace(cases[index], points=wrong)).score
            is_wrong = np.isin(np.arange(len(cases)), planted)
            precisions.append(f"{average_precision_score(is_wrong, scores):.3f}")
            profiles.append(str((is_profile & ~is_wrong)[np.argsort(-scores)[: len(planted)]].sum()))
        rows.append([title, len(planted), ", ".join(precisions), ", ".join(profiles) if is_profile.any() else ""])
    publish("teacher ranking", ["faces", "wrong labels", "average precision", "right profiles among that many"], rows)


def detection(teacher: Teacher) -> None:
    detector = load_detector()
    sides, found, false = [], [], []
    for path, (boxes, valid) in scenes("test").items():
        labels = label_photos([read_image(path)], detector, teacher)[0]
        ours = np.reshape([label.box for label in labels], (-1, 1, 4))
        overlaps = box_iou(ours, mapped(boxes, *MAPPINGS["YuNet"]))  # YuNet learnt WIDER's boxes
        sides += box_sides(boxes[valid]).tolist()
        found += (overlaps.max(0, initial=0) > _FOUND_IOU)[valid].tolist()
        false += [label for label, own in zip(labels, overlaps, strict=True) if own.max() < _FALSE_IOU]
    frames = sorted((DATA / "lowlight/yale_b_ambient").iterdir())
    in_the_dark = [label for path in frames for label in label_photos([read_image(path)], detector, teacher)[0]]
    threshold = teacher.calibration.threshold
    rows: list[list[object]] = []
    for word, lengths in zip(("wide", "high"), np.transpose(sides), strict=True):
        hits = np.array(found)[lengths >= _LARGE]
        rows.append([f"labelled, of {len(hits)} faces at least {_LARGE} px {word}", f"{hits.mean():.1%}"])
    rows.append([f"labels on no boxed face, in {len(scenes('test'))} photos", len(false)])
    rows.append(["trusted ones among those", sum(label.confidence >= threshold for label in false)])
    trusted = sum(label.confidence >= threshold for label in in_the_dark)
    rows.append([f"trusted labels in {len(frames)} nearly black frames (Extended Yale B)", trusted])
    publish("teacher detection", ["in bare photos", "result"], rows)


def main() -> None:
    keep_freed_memory()
    teacher = load_teacher()
    sets = {folder: scored(teacher, folder) for folder in ("300w", "lowlight/test", "aflw/test", "wflw/test")}
    accuracy(teacher, sets)
    ranking(sets)
    detection(teacher)


if __name__ == "__main__":
    main()
