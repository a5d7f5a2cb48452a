"""Trying a teacher on validation faces, as they are and made harder, to learn when it fails."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from labeling.confidence import Calibration
from labeling.teacher import Teacher, TeacherPrediction
from landmarks.arrays import Array
from landmarks.geometry import bounding_box, box_around, box_centre, box_sides, box_size, present
from landmarks.schemes import IBUG
from training.faces import Faces
from training.gtx.settings import Gtx
from training.gtx.views import Source
from training.metrics import known_mean
from training.progress import Progress, silent

FAILURE_NME = 5  # in % of the size of the labelled points' outline, which a profile has too
_EVIDENCE = ("spread", "disagreement")  # nothing else told failures apart any better, on folds of real faces
_PRECISION = 0.965  # at the threshold, so that 95% still holds on faces that are harder than the trials
_CANVAS = 288
_FACE = 130
_MOST_TRIALS = 3000
_MOST_VIEWS = 7  # of one face
_FEWEST_POINTS = 5
_GTX = Gtx(blink=False, surroundings=False, boxes=False)
_VIEWS = (replace(_GTX, strength=1.5, light=False), replace(_GTX, strength=2), replace(_GTX, strength=3, pose=False))
_SMALL_FACES = (12, 32)  # pixels


@dataclass(frozen=True)
class Trial:
    truth: Array  # (68, 2), NaN where people placed no point
    label: TeacherPrediction
    size: tuple[int, int]  # the picture's
    face: int  # its index among the validation faces
    harsh: bool  # the box may miss the face, or the face be all but black or a few pixels wide

    @property
    def misses(self) -> Array:
        """(68,) pixels, NaN for a point that people or the teacher take to be out of sight."""
        return np.asarray(np.linalg.norm(self.label.visible_points - self.truth, axis=1))

    @property
    def face_size(self) -> float:
        return max(float(box_size(bounding_box(self.truth))), 1)

    @property
    def nme(self) -> float:
        return float(100 * known_mean(self.misses) / self.face_size)


def _harsh(image: Array, box: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    kind = rng.choice(["box", "dark", "small"])
    if kind == "box":
        shift = rng.normal(0, 0.4, 2).clip(-1, 1) * _FACE
        return image, box_around(box_centre(box) + shift, np.exp(rng.normal(0, 0.5)) * box_sides(box))
    if kind == "dark":
        dark = image * rng.uniform(0.02, 0.3) + rng.normal(1, 0.8, image.shape)
        return dark.round().clip(0).astype(np.uint8), box
    side = round(_CANVAS * rng.uniform(*_SMALL_FACES) / _FACE)
    return cv2.resize(cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA), image.shape), box


def _trials_of(teacher: Teacher, faces: Faces, index: int, views: int) -> Iterator[Trial]:
    """A face as it is, and then in augmented views, of which every second is harsh."""
    rng = np.random.default_rng([7, index])
    image = faces.image(index)
    known = present(faces.points[index])
    (label,) = teacher.predict_ibug([image], [faces.boxes[index]], best=False)
    yield Trial(faces.points[index], label, (image.shape[1], len(image)), index, harsh=False)

    whole = np.where(known[:, None], faces.points[index], label.points)
    source = Source.cut(Faces(lambda _: image, whole, faces.boxes[index]), 0, 1.4 * _FACE)
    images, boxes, truths = [], [], []
    for number in range(views):
        gtx = _VIEWS[rng.integers(len(_VIEWS))]
        view = source.view(_CANVAS, _FACE, gtx if known.all() else gtx.without(["pose"]), rng)
        picture, box = _harsh(view.image, view.box, rng) if number % 2 else (view.image, view.box)
        images.append(picture)
        boxes.append(box)
        truths.append(np.where((known[IBUG.mirror] if view.mirrored else known)[:, None], view.points, np.nan))
    for number, label in enumerate(teacher.predict_ibug(images, boxes, best=False)):
        yield Trial(truths[number], label, (_CANVAS, _CANVAS), index, harsh=number % 2 == 1)


def trials(teacher: Teacher, faces: Faces, progress: Progress = silent, most: int = _MOST_TRIALS) -> Iterator[Trial]:
    """At most so many trials: three or more of each face, or of a sample of the faces."""
    usable = np.flatnonzero(present(faces.points).sum(1) >= _FEWEST_POINTS)
    chosen = np.random.default_rng(0).permutation(usable)[: most // 3].tolist()
    for done, index in enumerate(chosen):
        progress(done / len(chosen), "Trying the teacher on validation faces")
        yield from _trials_of(teacher, faces, index, min(most // len(chosen) - 1, _MOST_VIEWS))


def fit_calibration(tried: Iterable[Trial]) -> Calibration:
    """From the trials of a teacher that had no calibration."""
    tried = list(tried)
    good = np.array([trial.nme <= FAILURE_NME for trial in tried])
    spread_scale = np.nanmedian([known_mean(trial.misses / trial.label.uncertainty) for trial in tried])
    evidence = [{name: trial.label.evidence[name] for name in _EVIDENCE} for trial in tried]
    return Calibration.fit(evidence, good, float(spread_scale), _PRECISION)


def calibrate(teacher: Teacher, validation: Faces, progress: Progress = silent) -> None:
    """Fit the teacher's confidence afresh on validation faces, in place."""
    teacher.calibration = Calibration()
    teacher.calibration = fit_calibration(trials(teacher, validation, progress))
