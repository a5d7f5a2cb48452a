"""Models' errors on a list of faces, and the figures that follow from them.

A face's unit depends on its label alone, so two models are always measured in the same one.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, NotRequired, TypedDict

import numpy as np

from db.faces import FaceRow
from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.geometry import present
from landmarks.schemes import Scheme, Schemes
from landmarks.vocabulary import Source, Word
from training import metrics
from training.metrics import NORMALISERS, Change, Normaliser
from training.predictor import Predictor, predict_all
from training.progress import Progress, silent
from training.threads import in_threads

EYE_HIDDEN = "eye hidden"
ALL = "all"
Names = Sequence[Sequence[str]]  # for each face, the sets that it counts in
_BATCH = 64


class Measure(Word):
    ERROR = "error"  # against people's points
    AGREEMENT = "agreement with the teacher"  # against any model's


class Basis(TypedDict):
    """What a figure was measured on. Two figures compare only where all of this agrees."""

    name: str
    measure: Measure
    unit: str
    failure_above: float
    points: int
    averaged_faces: NotRequired[int]  # those in the mean: every model found them
    averaged_share: NotRequired[float]  # of those faces' labelled points, from 0 to 1: every model gave them


class ScoreRow(Basis, metrics.Summary):
    missed_points: NotRequired[int]  # labelled points that the model left out, on faces that it found


class VerdictRow(Basis):
    """One set of faces. Each list has the first model's figure, then the second's."""

    faces: int
    first: float | None  # the mean errors, over the `averaged_faces`
    second: float | None
    difference: float | None  # second less first, with its 95% interval
    low: float | None
    high: float | None
    failure_rates: list[float]
    missed: list[int]
    missed_points: list[int]
    verdict: Change


class Shapes(NamedTuple):
    """Points with their meaning: (N, L, 2) for N faces or (L, 2) for one, NaN where there is none."""

    points: Array
    scheme: Scheme


def unit_of(by: Normaliser) -> str:
    """Such as `% of the inter-pupil distance`."""
    return f"% of the {NORMALISERS[by]}"


def predict_rows(model: Predictor, rows: Sequence[FaceRow], progress: Progress = silent) -> Array:
    """(N, L, 2): a model's points, from each face's box."""
    found = np.empty((len(rows), len(model.scheme), 2), np.float32)
    for start in range(0, len(rows), _BATCH):
        progress(start / len(rows), "Predicting")
        some = rows[start : start + _BATCH]
        images = list(in_threads(lambda row: row.image.pixels(), some))
        found[start : start + _BATCH] = predict_all(model, images, [row.box for row in some])
    return found


def measure_of(row: FaceRow) -> Measure:
    """An error, if people placed any of the label's points."""
    return Measure.ERROR if row.by_people.any() else Measure.AGREEMENT


def _reference(row: FaceRow) -> Array:
    """The points to score against. Where a model only completed people's label, those are the people's."""
    points = np.asarray(row.points)
    if row.source == Source.TEACHER and row.by_people.any():
        return np.where(row.by_people[:, None], points, np.nan)
    return points


def _lengths(points: Array, boxes: Array, scheme: Scheme, by: Normaliser | None) -> tuple[Normaliser, Array, Array]:
    """The unit of labels in one scheme, each one's length, and which fall back on their outline for lack of an eye."""
    shows_eyes = scheme.profile or metrics.usual_normaliser(scheme) is Normaliser.PUPIL
    by = by or (Normaliser.PUPIL if shows_eyes else Normaliser.BOX)
    length = metrics.normalising_distance(points, boxes, scheme, by)
    if not shows_eyes or by is Normaliser.OUTLINE:
        return by, length, np.zeros(len(points), bool)
    eye_hidden = np.isnan(length) & np.isnan(metrics.normalising_distance(points, boxes, scheme))
    outline = metrics.normalising_distance(points, boxes, scheme, Normaliser.OUTLINE)
    return by, np.where(eye_hidden, outline, length), eye_hidden


def _by_scheme(rows: Sequence[FaceRow]) -> dict[str, list[int]]:
    indices = defaultdict(list)
    for index, row in enumerate(rows):
        indices[str(row.scheme)].append(index)
    return indices


@dataclass(frozen=True)
class Group:
    """Faces that are scored together. People's labels and a model's are never pooled, and nor are two units."""

    name: str
    measure: Measure
    by: Normaliser
    members: Array  # indices of faces


@dataclass(frozen=True)
class Units:
    """How each of N faces is measured."""

    lengths: Array  # (N,) in pixels, of which errors are percentages; NaN if the label lacks the points for it
    normalisers: list[Normaliser]
    eye_hidden: Array  # (N,)
    measures: list[Measure]

    @classmethod
    def of(cls, rows: Sequence[FaceRow], schemes: Schemes, by: Normaliser | None = None) -> "Units":
        """In the usual units, or else in `by` wherever a label allows it."""
        lengths = np.empty(len(rows))
        eye_hidden = np.zeros(len(rows), bool)
        usual = {}
        for name, indices in _by_scheme(rows).items():
            points = np.array([rows[index].points for index in indices])
            boxes = np.array([rows[index].box for index in indices])
            usual[name], lengths[indices], eye_hidden[indices] = _lengths(points, boxes, schemes[name], by)
        normalisers = [
            Normaliser.OUTLINE if is_hidden else usual[str(row.scheme)]
            for row, is_hidden in zip(rows, eye_hidden, strict=True)
        ]
        return cls(lengths, normalisers, eye_hidden, [measure_of(row) for row in rows])

    def groups(self, names: Names, among: Array) -> Iterator[Group]:
        """The faces of an (N,) mask, by their names, their measure and their unit."""
        members = defaultdict(list)
        for index in np.flatnonzero(among).tolist():
            for name in names[index]:
                title = f"{name} / {EYE_HIDDEN}" if self.eye_hidden[index] else name
                members[title, self.measures[index], self.normalisers[index]].append(index)
        return (Group(*key, np.array(members[key])) for key in sorted(members))

    def pooled(self, among: Array) -> list[Group]:
        """The faces of an (N,) mask, in as few groups as can be. The first is the one to quote."""
        groups = self.groups([[ALL]] * len(among), among)
        return sorted(
            groups, key=lambda group: (group.measure != Measure.ERROR, group.name != ALL, -len(group.members))
        )


def _shared_scheme(first: Scheme, second: Scheme) -> Scheme:
    """The points that both can give."""
    if first.points == second.points:
        return second
    names = list(dict.fromkeys(first.points + second.points))
    given = [present(scheme.locate(np.zeros((len(scheme), 2)), names)) for scheme in (first, second)]
    shared = [name for name, both in zip(names, given[0] & given[1], strict=True) if both]
    if not shared:
        raise CuratorError(f"the two models have no point in common: their schemes are {first.name} and {second.name}")
    return Scheme("shared", shared)


@dataclass(frozen=True)
class Scored:
    """One model's column in a table of results, which has a row for each of N faces.

    Means are over the faces and points that every model in the table gave, so they can stand side by side. What a
    model missed counts against it in its failures.
    """

    rows: Sequence[FaceRow]
    answer: Shapes  # as the model gave them, with the points that are not scored
    scheme: Scheme  # of the L points that are scored
    predicted: Array  # (N, L, 2), NaN for what the model missed
    truth: Array  # (N, L, 2), NaN for a point that is hidden or not labelled
    shared: Array  # (N, L): the labelled points that every model in the table gave
    units: Units

    @classmethod
    def of(
        cls, predicted: Array, scheme: Scheme, rows: Sequence[FaceRow], schemes: Schemes, by: Normaliser | None = None
    ) -> "Scored":
        """One model's (N, L, 2) points, alone in its table."""
        return scored_alike([Shapes(predicted, scheme)], rows, schemes, by)[0]

    def shape(self, index: int) -> Shapes:
        """All the model's points on one face."""
        return Shapes(self.answer.points[index], self.answer.scheme)

    @cached_property
    def own_point_errors(self) -> Array:
        """(N, L) in % of each face's length, NaN for a point that is not labelled or not given."""
        return metrics.point_errors(self.predicted, self.truth, self.units.lengths)

    @cached_property
    def point_errors(self) -> Array:
        """(N, L) in % of each face's length, NaN for a point that is not shared."""
        return np.where(self.shared, self.own_point_errors, np.nan)

    @cached_property
    def measurable(self) -> Array:
        """(N,) False where the label lacks the points to measure with."""
        return np.asarray(np.isfinite(self.units.lengths) & present(self.truth).any(1))

    @cached_property
    def averaged(self) -> Array:
        """(N,) the faces that count in means."""
        return np.asarray(self.measurable & self.shared.any(1))

    @cached_property
    def missed_share(self) -> Array:
        """(N,) of each face's labelled points, the share that the model did not give: 1 for a missed face."""
        wanted = present(self.truth)
        return np.asarray((wanted & ~present(self.predicted)).sum(1) / np.maximum(wanted.sum(1), 1))

    @cached_property
    def errors(self) -> Array:
        """(N,) NMEs on the shared points, or on the model's own if there are none.

        Infinite for a missed face, and NaN for one that is not measurable.
        """
        means = metrics.known_mean(np.where(self.averaged[:, None], self.point_errors, self.own_point_errors))
        return np.where(self.measurable & (self.missed_share == 1), np.inf, means)

    @cached_property
    def whole_errors(self) -> Array:
        """(N,) NMEs on all labelled points, for failures and curves: infinite if the model left any of them out."""
        return np.where(self.missed_share > 0, np.inf, metrics.known_mean(self.own_point_errors))

    def groups(self, names: Names) -> Iterator[Group]:
        """The measurable faces, by their names, their measure and their unit."""
        return self.units.groups(names, self.measurable)

    def pooled(self) -> list[Group]:
        """All measurable faces, in as few groups as can be. The first is the one to quote."""
        return self.units.pooled(self.measurable)

    def averaged_in(self, group: Group) -> Array:
        """The indices of a group's faces that count in means."""
        return np.asarray(group.members[self.averaged[group.members]])

    def worst_first(self, group: Group) -> list[int]:
        """The indices of a group's faces, by falling error."""
        return list(map(int, group.members[np.argsort(-self.errors[group.members], kind="stable")]))

    def basis(self, group: Group) -> Basis:
        """What a group's figures are measured on, which is the same for every model in the table."""
        averaged = self.averaged_in(group)
        return {
            "name": group.name,
            "measure": group.measure,
            "unit": unit_of(group.by),
            "failure_above": group.by.failure_above,
            "points": int(present(self.truth[group.members]).any(0).sum()),
            "averaged_faces": len(averaged),
            "averaged_share": float(self.shared[averaged].sum() / max(present(self.truth[averaged]).sum(), 1)),
        }

    def score(self, group: Group) -> ScoreRow:
        """A group's figures."""
        averaged = self.averaged_in(group)
        found = group.members[self.missed_share[group.members] < 1]
        return {
            **self.basis(group),
            **metrics.summary(self.whole_errors[group.members], group.by.failure_above),
            "mean": float(self.errors[averaged].mean()) if len(averaged) else None,
            "missed": len(group.members) - len(found),
            "missed_points": int((present(self.truth[found]) & ~present(self.predicted[found])).sum()),
        }

    def table(self, names: Names) -> list[ScoreRow]:
        """The figures of each named set."""
        return [self.score(group) for group in self.groups(names)]

    def normalised(self, schemes: Schemes, by: Normaliser) -> "Scored":
        """The same faces in another unit."""
        return replace(self, units=Units.of(self.rows, schemes, by))


def scored_alike(
    answers: Sequence[Shapes], rows: Sequence[FaceRow], schemes: Schemes, by: Normaliser | None = None
) -> list[Scored]:
    """The table of one model or two: the same faces, the same points, the same unit."""
    scheme = _shared_scheme(answers[0].scheme, answers[-1].scheme)
    predicted = [answer.scheme.convert(answer.points, scheme) for answer in answers]
    truth = np.empty((len(rows), len(scheme), 2), np.float32)
    for name, indices in _by_scheme(rows).items():
        truth[indices] = schemes[name].convert(np.array([_reference(rows[index]) for index in indices]), scheme)
    for points in predicted:
        ever_given = present(points).any(0)
        if ever_given.any():
            truth[:, ~ever_given] = np.nan  # a point that a model gives on no face is not one of its points
    shared = np.all([present(points) for points in (truth, *predicted)], axis=0)
    units = Units.of(rows, schemes, by)
    return [
        Scored(rows, answer, scheme, points, truth, shared, units)
        for answer, points in zip(answers, predicted, strict=True)
    ]
