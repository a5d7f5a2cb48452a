"""Evaluating one model, or two on the same task: the same test faces and points, found in the same way."""

from dataclasses import dataclass
from functools import cached_property
from typing import TypedDict

import numpy as np

from curator_app.workflows.datasets.schemes import schemes_of
from curator_app.workflows.evaluation.answers import ModelOutput, answers_of, are_cached
from curator_app.workflows.evaluation.held_out import TestFaces, gather
from curator_app.workflows.evaluation.scoring import ALL, Group, Measure, Scored, ScoreRow, Shapes, scored_alike
from curator_app.workflows.evaluation.slices import pose_bands
from curator_app.workflows.evaluation.steadiness import Behaviour, Sample
from curator_app.workflows.models import registry
from curator_app.workflows.models.recognising import knows_its_pictures
from curator_app.workflows.models.resolved import ResolvedModel
from curator_app.workflows.request import Request
from db.demonstration import demonstration_datasets
from db.splits import held_out_by_time
from db.workspace import Workspace
from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.pose import default_camera, estimate_pose
from landmarks.schemes import Schemes
from landmarks.vocabulary import ModelKind, Source, Split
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
    end_to_end: bool | None = None  # our models find the faces themselves; by default, if another tool had to


class StageRow(TypedDict):
    stage: int
    error: float | None
    failure_rate: float
    auc: float
    faces: int


class Caveats(TypedDict):
    """What a reader of the figures must know."""

    end_to_end: bool
    unequal_tasks: bool  # one model was given the boxes, and the other had to find the faces
    left_out: dict[str, int]
    boxes_from_labels: int  # faces that start from their label's outline, which tells a model where the answer lies
    partly_corrected: int  # people's labels that keep some of a model's points
    unrecorded_training: list[str]  # the models that may have trained on these faces
    held_out_by_time: bool  # some of the faces are a stretch of a video that also trains
    demonstration: bool  # some of the faces are the demonstration's


class EvaluationResult(Behaviour, Caveats):
    model: str
    overall: ScoreRow  # the headline's faces
    error: float | None  # against people's labels; None if there are none
    failure_rate: float | None
    auc: float | None
    faces: int
    missed: int
    points: int
    missed_points: int
    normalised_by: str
    failure_above: float
    eye_hidden: ScoreRow | None
    agreement: ScoreRow | None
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
class EvaluationTask:
    """A request, with its models resolved and its faces gathered."""

    workspace: Workspace
    models: list[ResolvedModel]
    faces: TestFaces
    end_to_end: bool

    @classmethod
    def of(
        cls,
        workspace: Workspace,
        models: list[ResolvedModel],
        datasets: list[str] | None = None,
        end_to_end: bool | None = None,
    ) -> "EvaluationTask":
        """On the test faces that none of the models trained on."""
        is_outside = [model.kind == ModelKind.OUTSIDE for model in models]
        if end_to_end is None or all(is_outside):
            end_to_end = any(is_outside)
        return cls(workspace, models, gather(workspace, models, datasets), end_to_end)

    @cached_property
    def schemes(self) -> Schemes:
        """The workspace's."""
        return schemes_of(self.workspace)

    @cached_property
    def sample(self) -> Sample:
        """The faces on which speed and steadiness are measured."""
        return Sample.of(self.faces.rows, self.schemes)

    def is_prepared(self) -> bool:
        """Whether `run` would return at once."""
        return all(
            are_cached(self.workspace, model, self.faces.labelled, self.end_to_end)
            and self.sample.is_cached(self.workspace, model)
            for model in self.models
        )

    def _caveats(self, scored: Scored) -> Caveats:
        rows = self.faces.rows
        unmeasurable = int((~scored.measurable).sum())
        outlines = sum(row.label.box_is_outline for row in rows if row.label)
        with self.workspace.read() as session:
            of_demonstration = demonstration_datasets(session)
            by_time = held_out_by_time(session, {row.dataset_id for row in rows}, Split.TEST)
        return {
            "end_to_end": self.end_to_end,
            "unequal_tasks": not self.end_to_end and any(model.kind == ModelKind.OUTSIDE for model in self.models),
            "left_out": self.faces.left_out | ({UNMEASURABLE: unmeasurable} if unmeasurable else {}),
            "boxes_from_labels": 0 if self.end_to_end else outlines,
            "partly_corrected": sum(row.source == Source.EDITED and not row.by_people.all() for row in rows),
            "unrecorded_training": [
                model.name for model in self.models if not knows_its_pictures(self.workspace, model)
            ],
            "held_out_by_time": by_time,
            "demonstration": any(sets[0] in of_demonstration for sets in self.faces.sets),
        }

    def run(self, by: Normaliser | None = None, progress: Progress = silent) -> list["Evaluation"]:
        """An evaluation for each model, all from one table of results."""
        self.faces.require_some()
        answers = []
        for index, model in enumerate(self.models):
            step = part(progress, 0.9 * index / len(self.models), 0.9 * (index + 1) / len(self.models))
            answers.append(answers_of(self.workspace, model, self.faces.labelled, self.end_to_end, step))
        shapes = [Shapes(answer.points[self.faces.kept], answer.scheme) for answer in answers]
        table = scored_alike(shapes, self.faces.rows, self.schemes, by and Normaliser(by))
        if not table[0].measurable.any():
            names = [f"{model.name} ({answer.scheme.name})" for model, answer in zip(self.models, answers, strict=True)]
            unit = f", or lack the points for the {NORMALISERS[by]}" if by else ""
            raise CuratorError(f"the test faces' labels share no points with {' and '.join(names)}{unit}")
        progress(0.9, "Measuring speed and steadiness")
        caveats = self._caveats(table[0])
        return [
            Evaluation(
                self, model, answer, scored, self.sample.behaviour(self.workspace, model, scored.scheme), caveats
            )
            for model, answer, scored in zip(self.models, answers, table, strict=True)
        ]


@dataclass(frozen=True)
class Evaluation:
    """One model's results on a task."""

    task: EvaluationTask
    model: ResolvedModel
    answers: ModelOutput
    scored: Scored
    behaviour: Behaviour
    caveats: Caveats

    @property
    def name(self) -> str:
        """The model's."""
        return self.model.name

    @cached_property
    def main(self) -> Group:
        """The faces that the headline figure is for."""
        return self.scored.pooled()[0]

    @cached_property
    def overall(self) -> ScoreRow:
        """The headline's figures."""
        return self.scored.score(self.main)

    @property
    def errors(self) -> Array:
        """The main faces' errors as failures and curves count them: infinite where anything was missed."""
        return np.asarray(self.scored.whole_errors[self.main.members])

    def _mean_in(self, by: Normaliser) -> float | None:
        if by in (Normaliser.PUPIL, Normaliser.OCULAR) and self.scored.units.eye_hidden[self.main.members].any():
            return None
        return self.scored.normalised(self.task.schemes, by).score(self.main)["mean"]

    def displacement(self) -> dict[str, Array]:
        """The 2014 paper's mean and largest displacement of each main face, as shares of the facial mid-line."""
        scored = self.scored.normalised(self.task.schemes, Normaliser.MIDLINE)
        means = scored.whole_errors[self.main.members] / 100
        largest = np.fmax.reduce(scored.own_point_errors[self.main.members], 1) / 100
        return {"mean": means, "largest": np.where(np.isinf(means), np.inf, largest)}

    def by_point(self) -> list[float | None]:
        """The mean error of each scored point, on the main faces."""
        means = metrics.known_mean(self.scored.point_errors[self.main.members], 0)
        return [None if np.isnan(mean) else mean for mean in means.tolist()]

    def by_stage(self) -> list[StageRow]:
        """On those of the main faces that are in the sample, with the same points and unit."""
        averaged = self.scored.averaged_in(self.main)
        among_labelled = np.array(self.task.faces.kept)[averaged]
        _, sampled, kept = np.intersect1d(self.answers.staged_faces, among_labelled, return_indices=True)
        faces = averaged[kept]
        truth = np.where(self.scored.shared[faces, :, None], self.scored.truth[faces], np.nan)
        rows: list[StageRow] = []
        for stage, points in enumerate(self.answers.stages if len(faces) else []):
            predicted = self.answers.scheme.convert(points[sampled], self.scored.scheme)
            errors = metrics.known_mean(metrics.point_errors(predicted, truth, self.scored.units.lengths[faces]))
            figures = metrics.summary(errors, self.main.by.failure_above)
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
        """Mean absolute errors in degrees, on the faces whose dataset gives a pose."""
        gaps = []
        for index in np.flatnonzero(self.scored.averaged).tolist():
            row = self.scored.rows[index]
            if not set(_ANGLES) <= row.fields.keys():
                continue
            if pose := estimate_pose(*self.scored.shape(index), default_camera(*row.size)):
                gaps.append([(pose.angles()[angle] - float(row.fields[angle]) + 180) % 360 - 180 for angle in _ANGLES])
        if not gaps:
            return None
        return dict(zip(_ANGLES, np.abs(gaps).mean(0).tolist(), strict=True)) | {"faces": len(gaps)}

    def to_json(self) -> EvaluationResult:
        """Every figure."""
        scored = self.scored
        pooled = [scored.score(group) for group in scored.pooled()]
        main = self.overall
        by_people = main["measure"] == Measure.ERROR
        return {
            "model": self.name,
            "overall": main,
            "error": main["mean"] if by_people else None,
            "failure_rate": main["failure_rate"] if by_people else None,
            "auc": main["auc"] if by_people else None,
            "faces": main["faces"],
            "missed": main["missed"],
            "points": main["points"],
            "missed_points": main["missed_points"],
            "normalised_by": NORMALISERS[self.main.by],
            "failure_above": main["failure_above"],
            "eye_hidden": next((row for row in pooled if row["name"] != ALL), None),
            "agreement": next((row for row in pooled if row["measure"] == Measure.AGREEMENT), None),
            **self.caveats,
            "training_pictures_known": self.name not in self.caveats["unrecorded_training"],
            "sets": scored.table(self.task.faces.sets),
            "domains": scored.table([[row.domain] for row in scored.rows]),
            "poses": scored.table([pose_bands(row) for row in scored.rows]),
            "normalisations": {by: self._mean_in(by) for by in Normaliser},
            "by_point": self.by_point(),
            "by_stage": self.by_stage(),
            "within_a_tenth_of_midline": {
                what: float(100 * (values <= CLOSE_ENOUGH).mean()) for what, values in self.displacement().items()
            },
            "angle_errors": self.angle_errors(),
            "megabytes": self.model.megabytes,
            **self.behaviour,
        }


def task_of(workspace: Workspace, request: EvaluateRequest) -> EvaluationTask:
    """Resolve a request's models and gather its faces, without running anything."""
    if not 1 <= len(request.names) <= 2:
        raise CuratorError(f"name one model to evaluate, or two to compare, not {len(request.names)}")
    models = [registry.resolve(workspace, name) for name in request.names]
    return EvaluationTask.of(workspace, models, request.datasets, request.end_to_end)


def evaluations(workspace: Workspace, request: EvaluateRequest, progress: Progress = silent) -> list[Evaluation]:
    """One for each name. Two are on the faces that neither trained on, and on the points that both have."""
    return task_of(workspace, request).run(request.normalise, progress)


class Prepared(TypedDict):
    faces: int


def prepare(workspace: Workspace, request: EvaluateRequest, progress: Progress = silent) -> Prepared:
    """The slow part, as a job: afterwards `evaluations` answers at once."""
    return {"faces": len(evaluations(workspace, request, progress)[0].scored.rows)}
