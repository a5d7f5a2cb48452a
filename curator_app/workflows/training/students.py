"""Training a student."""

import json
from dataclasses import dataclass, replace
from typing import Any, TypedDict

import numpy as np

from curator_app.workflows.datasets.schemes import schemes_of
from curator_app.workflows.evaluation.recorded import validation_scores
from curator_app.workflows.evaluation.scoring import ScoreRow, VerdictRow
from curator_app.workflows.models import registry
from curator_app.workflows.models.registering import BY_REQUEST, Recipe, Trained, same_trainings, train_and_register
from curator_app.workflows.models.snapshots import Frozen, as_faces, snapshot_rule
from curator_app.workflows.request import Request
from curator_app.workflows.training.challenge import Challenge
from curator_app.workflows.training.champion import judge
from db import snapshots
from db.faces import FaceFilter, find_faces, read_faces
from db.tables.models import Model
from db.workspace import Workspace
from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.geometry import from_box_units, present, to_box_units
from landmarks.vocabulary import ModelKind, Split
from landmarks.wording import counted
from training.cascade import settings as presets
from training.gtx.boxes import initial_state
from training.gtx.settings import Gtx
from training.gtx.views import Source, View
from training.metrics import Change
from training.progress import Progress, part, silent

_TRAINING_SHARE = 0.97  # of the job's time
_PREVIEW_FACES = 60  # to draw from
# In pixels: a preview's picture, the face in it, and the face as it is first cut out, with some to spare for zooming.
PREVIEW_SIDE = 160
PREVIEW_FACE = 100
_CUT_FACE = 140


def gtx_of(gtx: bool = True, without: list[str] | None = None, teacher_share: float | None = None) -> Gtx:
    chosen = (Gtx() if gtx else Gtx.base()).without(without or [])
    return chosen if teacher_share is None else replace(chosen, teacher_share=teacher_share)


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

    def settings(self) -> presets.StudentSettings:
        gtx = gtx_of(self.gtx, self.without, self.teacher_share)
        return presets.preset(self.method, self.preset, gtx=gtx, **self.changes or {})


class StudentResult(TypedDict):
    model: str
    trained: bool  # False if this very model was there already
    summary: str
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
    verdicts: list[VerdictRow]
    change: Change | None
    promoted: bool
    verdict: str
    against_shipped: Challenge | None  # for the first student only


def recipe_of(workspace: Workspace, request: StudentRequest, rule: snapshots.SnapshotRule) -> Recipe:
    settings = request.settings()
    subset = schemes_of(workspace)[rule.scheme].select(request.points) if request.points else None
    stored = json.loads(json.dumps(settings.to_json() | {"preset": request.preset, "points": subset}))
    return Recipe(request.name, ModelKind(request.method), stored, request.cause, mean_face=settings.uses_mean_face)


def trained_alike(workspace: Workspace, request: StudentRequest) -> list[Model]:
    """The students, under any name, that were trained on the labels and with the settings that this request means."""
    rule = snapshot_rule(workspace, request.datasets, request.scheme, request.min_confidence)
    return same_trainings(workspace, recipe_of(workspace, request, rule), rule)


def _check_points(request: StudentRequest, frozen: Frozen) -> None:
    """Only a dataset that is itself partly labelled may give fewer points than its scheme has, unasked."""
    scheme = frozen.faces.scheme
    labelled = int(present(frozen.faces.points).any(0).sum())
    is_own_scheme = any(row.scheme == scheme.name for row in frozen.rows)
    if labelled < len(scheme) and not request.points and (request.scheme or not is_own_scheme):
        raise CuratorError(
            f"the training faces have only {labelled} of the {len(scheme)} points of the scheme {scheme.name}; import "
            "or label faces that have them all, or name the points to learn with --points"
        )


def _summary(result: StudentResult, champion: str | None) -> str:
    name = result["model"]
    if not result["trained"]:
        holder = "It is the champion" if champion == name else f"The champion is {champion}"
        return f"Nothing was trained: {name} already has these settings and these labels. {holder}."
    points = f"{counted(result['points'], 'point')} of the scheme {result['scheme']}"
    if result["points_left_out"]:
        points += f"; no training face has the other {result['points_left_out']}"
    trained = f"Trained {name} on {counted(result['faces'], 'face')} ({points})."
    if result["promoted"]:
        return f"{trained} It is the new champion: {result['verdict']}."
    return f"{trained} Compared with {result['against']}: {result['verdict']}. The champion stays."


def train(workspace: Workspace, request: StudentRequest, progress: Progress = silent) -> StudentResult:
    from training.cascade.trainer import train_student

    rule = snapshot_rule(workspace, request.datasets, request.scheme, request.min_confidence)
    recipe = recipe_of(workspace, request, rule)
    subset = recipe.settings["points"]

    def fit(frozen: Frozen) -> Trained:
        _check_points(request, frozen)
        student = train_student(frozen.faces, request.settings(), subset, part(progress, 0, _TRAINING_SHARE))
        outliers = [frozen.rows[index].id for index in student.info["outliers"]]
        student.info = student.info | {"outliers": len(outliers)}
        return Trained(student.save, {"points": len(student.scheme), "outliers": outliers})

    registered = train_and_register(workspace, recipe, rule, fit)
    model = registered.model
    if is_unjudged := "promoted" not in model.report:  # also when an earlier run was stopped just before this
        progress(_TRAINING_SHARE, "Comparing on validation faces")
        judge(workspace, model, rule)
    file = registry.file_of(workspace, model)
    result: StudentResult = {
        "model": model.name,
        "trained": registered.is_new or is_unjudged,
        "summary": "",
        "file": str(file),
        "scheme": rule.scheme,
        "points": model.report["points"],
        "points_left_out": len(subset or schemes_of(workspace)[rule.scheme]) - model.report["points"],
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
        "against_shipped": model.report.get("against_shipped"),
    }
    champion = registry.champion(workspace)
    result["summary"] = _summary(result, champion.name if champion else None)
    return result


def preview(
    workspace: Workspace, rule: snapshots.SnapshotRule, gtx: Gtx, seed: int, normalised: bool, count: int = 8
) -> list[tuple[View, Array]]:
    """Augmented views of a few training faces, each with an initial shape."""
    with workspace.read() as session:
        some = find_faces(session, FaceFilter(rule.datasets, splits=[Split.TRAIN], labelled=True), limit=_PREVIEW_FACES)
        rows = read_faces(session, workspace.root, FaceFilter(ids=some)) if some else []
    if not (rows := [row for row in rows if row.scheme == rule.scheme]):
        return []
    faces = as_faces(workspace, rows, schemes_of(workspace)[rule.scheme]).completed(gtx.mean_face)
    rng = np.random.default_rng(seed)
    views = [
        Source.cut(faces, index, _CUT_FACE).view(PREVIEW_SIDE, PREVIEW_FACE, gtx, rng)
        for index in rng.integers(len(faces), size=count)
    ]
    seen = to_box_units(faces.points, faces.boxes)
    boxes, starts = initial_state(np.array([view.box for view in views]), seen, seen.mean(0), gtx, rng)
    shown = [view.image for view in views]
    if normalised and gtx.normalise:
        from training.cascade.patch import tone

        shown = [tone(image.ravel().astype(np.uint16) << 8, len(image), True).reshape(image.shape) for image in shown]
    return [
        (replace(view, image=image, box=box), from_box_units(start, box))
        for view, image, box, start in zip(views, shown, boxes, starts, strict=True)
    ]
