"""Whether a second model is better than a first, where, and what differs between their trainings."""

from typing import Any, TypedDict

from curator_app.workflows.evaluation.evaluating import Caveats, Evaluation
from curator_app.workflows.evaluation.paired import PairedResults
from curator_app.workflows.evaluation.scoring import VerdictRow
from db import snapshots
from db.tables.models import Model
from landmarks.vocabulary import ModelKind
from training.metrics import Change

_SHOWN_FACES = 8


class ChangedFace(TypedDict):
    face: int
    image: str
    first: float
    second: float


class Comparison(Caveats):
    first: str
    second: str
    verdict: Change  # of all the sets together
    overall: VerdictRow
    sets: list[VerdictRow]
    most_improved: list[ChangedFace]
    most_harmed: list[ChangedFace]
    snapshots: dict[str, int] | None  # how many training faces were added, removed and changed
    settings: dict[str, list[Any]]  # each that differs, with its two values


def _flat(settings: dict[str, Any]) -> dict[str, Any]:
    flat = {key: value for key, value in settings.items() if key != "gtx"}
    return flat | {f"gtx {key}": value for key, value in settings.get("gtx", {}).items()}


def _changed_settings(first: Model, second: Model) -> dict[str, list[Any]]:
    before = _flat(first.settings)
    after = _flat(second.settings)
    return {key: [before[key], after[key]] for key in before if key in after and before[key] != after[key]}


def _changed_faces(paired: PairedResults, indices: list[int]) -> list[ChangedFace]:
    return [
        {
            "face": paired.rows[index].id,
            "image": paired.rows[index].name,
            "first": float(paired.first.errors[index]),
            "second": float(paired.second.errors[index]),
        }
        for index in indices[:_SHOWN_FACES]
    ]


def comparison(first: Evaluation, second: Evaluation) -> Comparison:
    """The second model against the first, from one call of `evaluations`."""
    paired = PairedResults(first.scored, second.scored)
    sets = paired.verdicts(second.task.faces.sets)
    result: Comparison = {
        "first": first.name,
        "second": second.name,
        "verdict": Change.overall(row["verdict"] for row in [paired.overall, *sets]),
        "overall": paired.overall,
        "sets": sets,
        **second.caveats,
        "most_improved": _changed_faces(paired, paired.most_improved()),
        "most_harmed": _changed_faces(paired, paired.most_harmed()),
        "snapshots": None,
        "settings": {},
    }
    before = first.model.record
    after = second.model.record
    if before and after and ModelKind.OUTSIDE not in (before.kind, after.kind):
        result["settings"] = _changed_settings(before, after)
        with second.task.workspace.read() as session:
            result["snapshots"] = snapshots.difference(session, before.snapshot_id, after.snapshot_id)
    return result
