"""Scoring one label against what the teacher, or else a student, sees in its face."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from curator_app.workflows.labels.opinions import own_doubt
from db.faces import FaceRow, points_of
from db.tables.reviews import Opinion
from labeling.quality.evidence import Case, comparable
from labeling.quality.ranker import NOTHING_STANDS_OUT, WORTH_A_REASON, Finding, Ranker
from landmarks.arrays import Array
from landmarks.geometry import box_size, present
from landmarks.label import mask_of
from landmarks.schemes import IBUG, Scheme, Schemes
from landmarks.vocabulary import Source
from landmarks.wording import counted
from training.metrics import known_mean
from training.predictor import Predictor

NOT_CHECKED = "not checked: no model knows these points yet"
_FEWEST_SHARED = 5  # points that a scheme must share with the 68 for the ranker to score it
# A label whose mean and worst gaps average this much is as likely wrong as right.
_EVEN_GAP_TO_STUDENT = 0.12  # face sizes
_EVEN_GAP_TO_TEACHER = 5  # times the teacher's uncertainty, which right labels differ by on average
_LEAST_UNCERTAINTY = 0.01  # face sizes: no one places a point more exactly
_LARGEST_USEFUL_GAP = 0.3  # face sizes: a student that is farther off is lost, and no more instructive for it


def is_known(scheme: Scheme, teacher_scheme: Scheme) -> bool:
    """Whether the teacher can say anything of labels in this scheme."""
    return scheme.shared_with(IBUG) >= _FEWEST_SHARED or teacher_scheme.shared_with(scheme) > 0


def _by_gaps(gaps: Array, even: float, reason: Callable[[int], str]) -> Finding:
    size = (np.nanmean(gaps) + np.nanmax(gaps)) / 2 / even
    score = float(size**4 / (1 + size**4))
    worst = int(np.nanargmax(gaps))
    return Finding(score, reason(worst), [worst]) if score >= WORTH_A_REASON else Finding(score, NOTHING_STANDS_OUT, [])


def _off_the_picture(points: Array, size: tuple[int, int]) -> Finding | None:
    outside = np.flatnonzero(((points < -1) | (points > size)).any(1))
    if not len(outside):
        return None
    reason = f"{counted(len(outside), 'point lies', 'points lie')} off the image"
    return Finding(0.5 + 0.5 * len(outside) / len(points), reason, outside.tolist())


def _uncertainties(blob: bytes) -> Array:
    return np.frombuffer(blob, "<f4")


@dataclass(frozen=True)
class LabelScorer:
    """Finds how likely a label is wrong, and why."""

    ranker: Ranker
    schemes: Schemes
    teacher_key: str
    teacher_scheme: Scheme
    # For each scheme that the teacher does not know: what gives a student that never saw a face.
    students: Mapping[str, Callable[[FaceRow], Predictor]]

    def finding(self, row: FaceRow, image: Array, opinion: Opinion) -> Finding:
        """The gravest of what the teacher's opinion, a student and the label's own confidence say of it."""
        scheme = self.schemes[str(row.scheme)]
        points = np.asarray(row.points)
        on_shared = self._on_shared_points(row, points, scheme, opinion)
        findings = [
            on_shared or _off_the_picture(points, row.size),
            self._on_other_points(row, points, scheme, opinion),
            self._by_student(row, points, scheme, image),
        ]
        if row.label and row.source == Source.TEACHER and row.confidence is not None:
            findings.append(own_doubt(row.confidence, points, row.label.uncertainty))
        return max(filter(None, findings), key=lambda found: found.score, default=Finding(0, NOT_CHECKED, []))

    def _on_shared_points(self, row: FaceRow, points: Array, scheme: Scheme, opinion: Opinion) -> Finding | None:
        shared = scheme.convert(points, IBUG)
        if not comparable(shared):
            return None
        case = Case(
            points=shared,
            teacher=points_of(opinion.points),
            uncertainty=_uncertainties(opinion.uncertainty),
            confidence=opinion.confidence,
            size=row.size,
            hidden=mask_of(opinion.hidden, len(IBUG)),
        )
        found = self.ranker.judge(case)
        names = [IBUG.points[index] for index in found.suspects]
        return replace(found, suspects=[scheme.points.index(name) for name in names if name in scheme.points])

    def _on_other_points(self, row: FaceRow, points: Array, scheme: Scheme, opinion: Opinion) -> Finding | None:
        """Those that a teacher of another scheme knows beyond the 68."""
        if opinion.teacher != self.teacher_key or not opinion.own_points or not opinion.own_uncertainty:
            return None
        theirs = np.column_stack([points_of(opinion.own_points), _uncertainties(opinion.own_uncertainty)])
        theirs = self.teacher_scheme.convert(theirs, scheme)
        size = box_size(row.box)
        distances = np.linalg.norm(points - theirs[:, :2], axis=1)
        if comparable(scheme.convert(points, IBUG)):
            distances[np.isin(scheme.points, IBUG.points)] = np.nan
        if np.isnan(distances).all():
            return None
        return _by_gaps(
            distances / np.maximum(theirs[:, 2], _LEAST_UNCERTAINTY * size),
            _EVEN_GAP_TO_TEACHER,
            lambda worst: f"the teacher puts {_away(scheme, worst, distances / size)}",
        )

    def _by_student(self, row: FaceRow, points: Array, scheme: Scheme, image: Array) -> Finding | None:
        if scheme.name not in self.students or not present(points).any():
            return None
        guess = np.asarray(self.students[scheme.name](row).predict(image, row.box))
        gaps = np.linalg.norm(points - guess, axis=1) / box_size(row.box)
        return _by_gaps(
            gaps,
            _EVEN_GAP_TO_STUDENT,
            lambda worst: f"a student that never saw this face puts {_away(scheme, worst, gaps)}",
        )


def _away(scheme: Scheme, point: int, gaps: Array) -> str:
    name = f"point {point}" if scheme.plain else scheme.points[point].replace("_", " ")
    return f"{name} {100 * gaps[point]:.0f}% of the face's size away"


def learning_value(student: Predictor, row: FaceRow, image: Array, opinion: Opinion) -> float:
    """How far a student is from a confident teacher on this face, in face sizes."""
    seen = points_of(opinion.points).copy()
    seen[opinion.hidden or []] = np.nan
    guess = np.asarray(student.predict(image, row.box))
    gap = known_mean(np.linalg.norm(guess - IBUG.convert(seen, student.scheme), axis=1)) / box_size(row.box)
    return float(np.nan_to_num(min(gap, _LARGEST_USEFUL_GAP))) * opinion.confidence
