"""Training or fine-tuning a student of any kind."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NotRequired

from curator_app.workflows.datasets.schemes import schemes_of
from curator_app.workflows.evaluation.recorded import validation_scores
from curator_app.workflows.evaluation.scoring import ScoreRow
from curator_app.workflows.models import registry
from curator_app.workflows.models.durations import EXPECTED
from curator_app.workflows.models.registering import (
    BY_REQUEST,
    Recipe,
    Registered,
    Trained,
    same_trainings,
    train_resumably,
)
from curator_app.workflows.models.resolved import ResolvedModel
from curator_app.workflows.models.snapshots import LoadedSnapshot, snapshot_rule
from curator_app.workflows.request import Request
from curator_app.workflows.training.challenge import Challenge
from curator_app.workflows.training.champion import judge
from db import snapshots
from db.tables.models import Model
from db.workspace import Workspace
from landmarks.errors import CuratorError
from landmarks.geometry import present
from landmarks.schemes import Scheme
from landmarks.vocabulary import ModelKind
from landmarks.wording import counted
from training.gtx.settings import Gtx
from training.learnable import check_point_count
from training.methods import Plan, method_named
from training.progress import Progress, part, silent

_TRAINING_SHARE = 0.97  # of the job's time
FROM_SCRATCH = ""  # as a request's start


@dataclass(frozen=True)
class StudentRequest(Request):
    job = "train"

    method: str
    name: str
    preset: str = "default"
    datasets: list[str] | None = None
    gtx: bool = True
    without: list[str] | None = None
    teacher_share: float | None = None
    scheme: str | None = None
    points: str | None = None
    min_confidence: float | None = None
    changes: dict[str, Any] | None = None
    cause: str = BY_REQUEST
    start: str | None = None  # the student to fine-tune, or `FROM_SCRATCH`; None for the method's usual start


@dataclass(frozen=True)
class Training:
    """A request that has been checked against the workspace."""

    plan: Plan
    recipe: Recipe
    rule: snapshots.SnapshotRule
    scheme: Scheme  # the student's, if the faces have all its points


class StudentResult(Challenge):
    model: str
    model_id: int
    trained: bool  # False if this very model was there already
    start: str | None  # the student that was fine-tuned
    file: str
    scheme: str
    points: int
    points_left_out: int  # of the scheme's, since no training face has them
    snapshot: int | None
    faces: int
    counts: dict[str, int]
    outliers: list[int]
    seconds: float
    megabytes: float
    validation: list[ScoreRow]
    normalised_by: str
    against: str | None
    champion: str | None  # afterwards
    against_shipped: Challenge | None  # for the first student only
    summary: NotRequired[str]  # added by the command line and the Python interface


def _start_of(workspace: Workspace, request: StudentRequest) -> ResolvedModel | None:
    name = method_named(request.method).usual_start if request.start is None else request.start
    if not name:
        return None
    start = registry.resolve(workspace, name, ModelKind(request.method))
    if not start.is_student:
        raise CuratorError(f"{name} is another library's file; fine-tune the student that it was exported from")
    return start


def _gtx_of(request: StudentRequest, is_fine_tuning: bool) -> Gtx:
    gtx = (Gtx() if request.gtx else Gtx.base()).without(request.without or [])
    if request.teacher_share is not None:
        return replace(gtx, teacher_share=request.teacher_share)
    # Teacher-labelled faces are what a fine-tuning is for, so they are not held to a small share.
    return gtx.without(["teacher"]) if is_fine_tuning else gtx


def prepare(workspace: Workspace, request: StudentRequest) -> Training:
    """Refuses whatever can be refused without reading the labels."""
    start = _start_of(workspace, request)
    gtx = _gtx_of(request, bool(start))
    plan = method_named(request.method).plan(request.preset, gtx, request.changes or {}, start.path if start else None)
    schemes = schemes_of(workspace)
    kept = plan.scheme.name if plan.scheme and plan.scheme.name in schemes else None
    rule = snapshot_rule(workspace, request.datasets, request.scheme or kept, request.min_confidence)
    scheme = schemes[rule.scheme]
    subset = scheme.select(request.points) if request.points else None
    if subset:
        check_point_count(len(subset))
        scheme = scheme.subset(subset)
    if plan.scheme and (request.scheme or subset) and scheme.points != plan.scheme.points:
        raise CuratorError(
            f"a fine-tuned {request.method.upper()} keeps its start's {counted(len(plan.scheme), 'point')}; for other "
            "points, train it from scratch or train a CNN"
        )
    settings = json.loads(json.dumps(plan.settings | {"preset": request.preset, "points": subset}))
    starts = [start] if start else []
    recipe = Recipe(request.name, ModelKind(request.method), settings, request.cause, starts, mean_face=gtx.mean_face)
    return Training(plan, recipe, rule, plan.scheme or scheme)


def trained_alike(workspace: Workspace, request: StudentRequest) -> list[Model]:
    """The students, under any name, that were trained on the labels and with the settings that this request means."""
    training = prepare(workspace, request)
    return same_trainings(workspace, training.recipe, training.rule)


def _check_points(request: StudentRequest, frozen: LoadedSnapshot) -> None:
    """Only a dataset that is itself partly labelled may give fewer points than its scheme has, unasked."""
    scheme = frozen.faces.scheme
    labelled = int(present(frozen.faces.points).any(0).sum())
    is_own_scheme = any(row.scheme == scheme.name for row in frozen.rows)
    if labelled < len(scheme) and not request.points and (request.scheme or not is_own_scheme):
        raise CuratorError(
            f"the training faces have only {labelled} of the {len(scheme)} points of the scheme {scheme.name}; import "
            "or label faces that have them all, or choose which points to learn"
        )


def _fit_and_register(
    workspace: Workspace, request: StudentRequest, training: Training, progress: Progress
) -> Registered:
    plan = training.plan
    recipe = training.recipe

    def fit(frozen: LoadedSnapshot, checkpoint: Path) -> Trained:
        if not plan.scheme:
            _check_points(request, frozen)
        student = plan.train(frozen.faces, recipe.settings["points"], progress, checkpoint)
        outliers = [frozen.rows[index].id for index in student.info["outliers"]]
        student.info = student.info | {"outliers": len(outliers)}
        report = {"points": len(student.scheme), "outliers": outliers, EXPECTED: plan.seconds(len(frozen.faces))}
        return Trained(student.save, report)

    return train_resumably(workspace, recipe, training.rule, fit)


def train_candidate(workspace: Workspace, request: StudentRequest, progress: Progress = silent) -> Registered:
    """Train or fine-tune a student and register it, without comparing it with the champion."""
    return _fit_and_register(workspace, request, prepare(workspace, request), progress)


def train(workspace: Workspace, request: StudentRequest, progress: Progress = silent) -> StudentResult:
    """Train or fine-tune a student, and make it the champion if it is better on the validation faces."""
    training = prepare(workspace, request)
    rule = training.rule
    registered = _fit_and_register(workspace, request, training, part(progress, 0, _TRAINING_SHARE))
    model = registered.model
    if is_unjudged := "promoted" not in model.report:  # also when an earlier run was stopped just before this
        progress(_TRAINING_SHARE, "Comparing on validation faces")
        judge(workspace, model, rule)
    file = registry.file_of(workspace, model)
    champion = registry.champion(workspace)
    return {
        "model": model.name,
        "model_id": model.id,
        "trained": registered.is_new or is_unjudged,
        "start": training.recipe.starts[0].name if training.recipe.starts else None,
        "file": str(file),
        "scheme": training.scheme.name if training.plan.scheme else rule.scheme,
        "points": model.report["points"],
        "points_left_out": len(training.scheme) - model.report["points"],
        "snapshot": model.snapshot_id,
        "faces": registered.faces,
        "counts": registered.counts,
        "outliers": model.report["outliers"],
        "seconds": round(model.seconds, 1),
        "megabytes": round(file.stat().st_size / 1e6, 2),
        "validation": validation_scores(model),
        "normalised_by": model.report["normalised_by"],
        "against": registry.compared_with(workspace, model),
        "verdicts": model.report["verdicts"],
        "change": model.report.get("change"),
        "promoted": is_unjudged and model.report["promoted"],
        "verdict": model.report["verdict"],
        "failure": model.report.get("failure", ""),
        "champion": champion.name if champion else None,
        "against_shipped": model.report.get("against_shipped"),
    }
