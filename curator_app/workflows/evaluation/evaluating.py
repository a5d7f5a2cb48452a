"""Evaluating one model, or two on the same test faces and points."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypedDict

import numpy as np

from curator_app.workflows import demonstration
from curator_app.workflows.datasets.schemes import schemes_of
from curator_app.workflows.evaluation.answers import Answers, Behaviour, answers_of, are_kept
from curator_app.workflows.evaluation.held_out import TestFaces, gather
from curator_app.workflows.evaluation.scoring import Group, Measure, Scored, ScoreRow, in_words, scored_alike
from curator_app.workflows.evaluation.slices import pose_bands
from curator_app.workflows.models import registry
from curator_app.workflows.models.recognising import knows_its_pictures
from curator_app.workflows.models.resolved import ResolvedModel
from curator_app.workflows.request import Request
from db.workspace import Workspace
from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.pose import default_camera, estimate_pose
from landmarks.schemes import Schemes
from landmarks.vocabulary import Source
from landmarks.wording import counted
from training import metrics
from training.metrics import NORMALISERS, Normaliser
from training.progress import Progress, part, silent

UNMEASURABLE = "faces whose label lacks the points to measure with"
CLOSE_ENOUGH = 0.1  # of the facial mid-line: the 2014 paper's limit for a good fit
_ANGLES = ("yaw", "pitch", "roll")


@dataclass(frozen=True)
class EvaluateRequest(Request):
    job = "evaluate"

    names: list[str]  # one model, or two to compare
    datasets: list[str] | None = None
    normalise: Normaliser | None = None


class StageRow(TypedDict):
    stage: int
    error: float | None
    failure_rate: float
    auc: float
    faces: int


class EvaluationResult(Behaviour):
    model: str
    answer: str  # the headline figure, in a sentence
    notes: list[str]  # what else a reader of it must know
    error: float | None  # against people's labels; None if there are none
    failure_rate: float | None
    auc: float | None
    faces: int
    missed: int
    points: int
    normalised_by: str
    failure_above: float
    eye_hidden: ScoreRow | None
    agreement: ScoreRow | None
    left_out: dict[str, int]
    boxes_from_labels: int
    training_pictures_known: bool
    sets: list[ScoreRow]
    domains: list[ScoreRow]
    poses: list[ScoreRow]
    normalisations: dict[str, float | None]
    by_point: list[float | None]
    by_stage: list[StageRow]
    within_a_tenth_of_midline: dict[str, float]
    angle_errors: dict[str, float] | None
    megabytes: float | None


@dataclass(frozen=True)
class Evaluation:
    model: ResolvedModel
    faces: TestFaces
    answers: Answers
    scored: Scored
    schemes: Schemes
    training_pictures_known: bool  # if not, it may have trained on these faces

    @property
    def name(self) -> str:
        return self.model.name

    @cached_property
    def main(self) -> Group:
        """The faces that the headline figure is for."""
        return self.scored.pooled()[0]

    @property
    def errors(self) -> Array:
        return np.asarray(self.scored.errors[self.main.members])

    @cached_property
    def predicted(self) -> Array:
        """All the model's own points, also those that are not scored."""
        return self.answers.points[self.faces.kept]

    def _normalised(self, by: Normaliser) -> Scored:
        lengths = Scored.of(self.scored.predicted, self.scored.scheme, self.scored.rows, self.schemes, by).lengths
        return replace(self.scored, lengths=lengths)

    def _mean(self, by: Normaliser) -> float | None:
        errors = self._normalised(by).errors[self.main.members]
        is_hidden = self.scored.eye_hidden[self.main.members].any()
        if np.isnan(errors).all() or (is_hidden and by in (Normaliser.PUPIL, Normaliser.OCULAR)):
            return None
        return metrics.summary(errors[~np.isnan(errors)])["mean"]

    def displacement(self) -> dict[str, Array]:
        """The 2014 paper's mean and largest displacement of each face, as shares of the facial mid-line."""
        each = self._normalised(Normaliser.MIDLINE).point_errors[self.main.members] / 100
        found = {"mean": metrics.known_mean(each), "largest": np.fmax.reduce(each, 1)}
        return {what: np.nan_to_num(values, nan=np.inf) for what, values in found.items()}

    def by_stage(self) -> list[StageRow]:
        """On those of the main faces that are in the sample, with the same points and unit."""
        in_labelled = np.array(self.faces.kept)[self.main.members]
        _, sampled, main = np.intersect1d(self.answers.staged_faces, in_labelled, return_indices=True)
        own = self.main.members[main]
        rows: list[StageRow] = []
        for stage, points in enumerate(self.answers.stages if len(own) else []):
            predicted = self.answers.scheme.convert(points[sampled], self.scored.scheme)
            each = metrics.point_errors(predicted, self.scored.truth[own], self.scored.lengths[own])
            figures = metrics.summary(metrics.known_mean(each), self.main.by.failure_above)
            rows.append(
                {
                    "stage": stage,
                    "error": figures["mean"],
                    "failure_rate": figures["failure_rate"],
                    "auc": figures["auc"],
                    "faces": figures["faces"],
                }
            )
        return rows

    def angle_errors(self) -> dict[str, float] | None:
        gaps = []
        for row, points in zip(self.scored.rows, self.predicted, strict=True):
            if not set(_ANGLES) <= row.fields.keys():
                continue
            if pose := estimate_pose(points, self.answers.scheme, default_camera(*row.size)):
                gaps.append([(pose.angles()[angle] - float(row.fields[angle]) + 180) % 360 - 180 for angle in _ANGLES])
        return dict(zip(_ANGLES, np.abs(gaps).mean(0).tolist(), strict=True)) | {"faces": len(gaps)} if gaps else None

    def left_out(self) -> dict[str, int]:
        unmeasurable = int(np.isnan(self.scored.errors).sum())
        return self.faces.left_out | ({UNMEASURABLE: unmeasurable} if unmeasurable else {})

    def boxes_from_labels(self) -> int:
        """How many faces start from their label's outline, which tells a model where the answer lies."""
        return sum(row.label.box_is_outline for row in self.scored.rows if row.label)

    def notes(self) -> list[str]:
        notes = [f"Left out, {cause}: {count:,}." for cause, count in self.left_out().items()]
        return notes + self.cautions()

    def cautions(self) -> list[str]:
        """Why the figures may flatter the model."""
        cautions = []
        if count := self.boxes_from_labels():
            starts = counted(count, "face starts from its label's outline", "faces start from their label's outline")
            cautions.append(f"{starts} and not from a detector's box, which flatters a model.")
        if count := sum(row.source == Source.EDITED and not row.by_people.all() for row in self.scored.rows):
            keeps = counted(count, "corrected label keeps", "corrected labels keep")
            cautions.append(f"{keeps} some of a model's points, which flatters that model and its students.")
        if not self.training_pictures_known:
            cautions.append(f"The training faces of {self.name} are not all recorded, so some may be scored here.")
        if any(sets[0] in demonstration.DATASETS for sets in self.faces.sets):
            cautions.append(demonstration.SAME_PEOPLE)
        return cautions

    def by_point(self) -> list[float | None]:
        means = metrics.known_mean(self.scored.point_errors[self.main.members], 0)
        return [None if np.isnan(mean) else mean for mean in means.tolist()]

    def to_json(self) -> EvaluationResult:
        scored = self.scored
        pooled = [scored.score(group) for group in scored.pooled()]
        main = pooled[0]
        by_people = main["measure"] == Measure.ERROR
        return {
            "model": self.name,
            "answer": f"{self.name} {in_words(main)}.",
            "notes": self.notes(),
            "error": main["mean"] if by_people else None,
            "failure_rate": main["failure_rate"] if by_people else None,
            "auc": main["auc"] if by_people else None,
            "faces": main["faces"],
            "missed": main["missed"],
            "points": main["points"],
            "normalised_by": NORMALISERS[self.main.by],
            "failure_above": main["failure_above"],
            "eye_hidden": next((row for row in pooled if row["name"] != "all"), None),
            "agreement": next((row for row in pooled if row["measure"] == Measure.AGREEMENT), None),
            "left_out": self.left_out(),
            "boxes_from_labels": self.boxes_from_labels(),
            "training_pictures_known": self.training_pictures_known,
            "sets": scored.table(self.faces.sets),
            "domains": scored.table([[row.domain] for row in scored.rows]),
            "poses": scored.table([pose_bands(row) for row in scored.rows]),
            "normalisations": {by: self._mean(by) for by in Normaliser},
            "by_point": self.by_point(),
            "by_stage": self.by_stage(),
            "within_a_tenth_of_midline": {
                what: float(100 * (values <= CLOSE_ENOUGH).mean()) for what, values in self.displacement().items()
            },
            "angle_errors": self.angle_errors(),
            "megabytes": self.model.megabytes,
            **self.answers.behaviour,
        }


def resolved(workspace: Workspace, request: EvaluateRequest) -> tuple[list[ResolvedModel], TestFaces]:
    if not 1 <= len(request.names) <= 2:
        raise CuratorError(f"name one model to evaluate, or two to compare, not {len(request.names)}")
    models = [registry.resolve(workspace, name) for name in request.names]
    return models, gather(workspace, models, request.datasets)


def is_prepared(workspace: Workspace, models: Sequence[ResolvedModel], faces: TestFaces) -> bool:
    return all(are_kept(workspace, model, faces) for model in models)


def score(
    workspace: Workspace,
    models: Sequence[ResolvedModel],
    faces: TestFaces,
    by: Normaliser | None = None,
    progress: Progress = silent,
) -> list[Evaluation]:
    faces.require_some()
    schemes = schemes_of(workspace)
    answers = [
        answers_of(workspace, model, faces, part(progress, index / len(models), (index + 1) / len(models)))
        for index, model in enumerate(models)
    ]
    predictions = [(own.points[faces.kept], own.scheme) for own in answers]
    scored = scored_alike(predictions, faces.rows, schemes, by and Normaliser(by))
    if not scored[0].pooled():
        wanted = " and ".join(f"{model.name} ({own.scheme.name})" for model, own in zip(models, answers, strict=True))
        unit = f", or lack the points for the {NORMALISERS[by]}" if by else ""
        raise CuratorError(f"the test faces' labels share no points with {wanted}{unit}")
    return [
        Evaluation(model, faces, own, errors, schemes, knows_its_pictures(workspace, model))
        for model, own, errors in zip(models, answers, scored, strict=True)
    ]


def evaluations(workspace: Workspace, request: EvaluateRequest, progress: Progress = silent) -> list[Evaluation]:
    """One for each name. Two are on the faces that neither trained on, and on the points that both have."""
    models, faces = resolved(workspace, request)
    return score(workspace, models, faces, request.normalise, progress)


class Prepared(TypedDict):
    faces: int


def prepare(workspace: Workspace, request: EvaluateRequest, progress: Progress = silent) -> Prepared:
    """The slow part, as a job: afterwards `evaluations` answers at once."""
    return {"faces": len(evaluations(workspace, request, progress)[0].faces.rows)}
