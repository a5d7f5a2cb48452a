"""What was measured as each student was trained. It reads the models' rows alone, so it answers at once."""

import time
from typing import Any, TypedDict

from curator_app.workflows.evaluation.recorded import validation_scores
from curator_app.workflows.evaluation.scoring import Measure, ScoreRow
from curator_app.workflows.evaluation.slices import Slice
from curator_app.workflows.models import registry
from curator_app.workflows.models.demonstration import is_demonstration_model
from curator_app.workflows.models.kinds import KINDS, library_named
from db import models
from db.faces import FaceFilter, find_faces
from db.tables.models import Model
from db.workspace import Session, Workspace
from landmarks.vocabulary import ModelKind


class ChampionScore(ScoreRow):
    """`name` is the domain."""

    model: str
    promoted_at: float


def _slices(session: Session, model: Model) -> list[Slice]:
    """As recorded at its training, less the faces that have been deleted since, and the slices with none left."""
    recorded: list[Slice] = model.report.get("slices", [])
    listed = [face_id for one in recorded for face_id in one["worst"]]
    existing = set(find_faces(session, FaceFilter(ids=listed))) if listed else set()
    return [
        {**one, "worst": [face_id for face_id in one["worst"] if face_id in existing]}
        for one in recorded
        if not one["worst"] or not existing.isdisjoint(one["worst"])
    ]


def champion_history(workspace: Workspace) -> list[ChampionScore]:
    """Each champion's validation scores by domain, oldest first: either the demonstration's or the user's."""
    with workspace.read() as session:
        promotions = models.promotions(session)
        return [
            {**one["score"], "model": promotion.model.name, "promoted_at": promotion.created_at}
            for promotion in promotions
            if is_demonstration_model(promotion.model) == is_demonstration_model(promotions[-1].model)
            for one in _slices(session, promotion.model)
            if one["by"] == "domain"
        ]


def champion_slices(workspace: Workspace) -> list[Slice]:
    """The champion's scores by pose, light, dataset and domain, on the validation faces of when it was trained."""
    with workspace.read() as session:
        champion = models.champion(session)
        return _slices(session, champion) if champion else []


class ModelRow(TypedDict):
    model: str
    kind: ModelKind
    champion: bool
    validation: ScoreRow | None  # its largest domain's, when it was trained
    points: int | None
    milliseconds: float | None
    megabytes: float | None
    runs_in: str
    made: str
    cause: str
    snapshot: int | None
    seconds: int
    against: str | None
    promoted: bool | None
    report: dict[str, Any]  # which has its verdict, if it was compared


def _runs_in(model: Model) -> str:
    library = library_named(model.settings.get("target"))
    return library.title if library else KINDS[model.kind].runs_in


def timeline(workspace: Workspace) -> list[ModelRow]:
    """Newest first."""
    holder = registry.champion(workspace)
    return [
        {
            "model": model.name,
            "kind": model.kind,
            "champion": bool(holder and holder.id == model.id),
            "validation": max(
                validation_scores(model) if KINDS[model.kind].is_student else [],
                key=lambda score: (score["measure"] == Measure.ERROR, score["faces"]),
                default=None,
            ),
            "points": model.report.get("points"),
            "milliseconds": model.report.get("milliseconds"),
            "megabytes": registry.of_record(workspace, model).megabytes,
            "runs_in": _runs_in(model),
            "made": time.strftime("%Y-%m-%d %H:%M", time.localtime(model.created_at)),
            "cause": model.cause,
            "snapshot": model.snapshot_id,
            "seconds": round(model.seconds),
            "against": registry.compared_with(workspace, model),
            "promoted": model.report.get("promoted"),
            "report": model.report,
        }
        for model in registry.list_models(workspace)
    ]
