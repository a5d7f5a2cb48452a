"""The figures that a model's card quotes."""

from typing import NamedTuple

from curator_app.wording import scores as wording
from curator_app.workflows.evaluation.evaluating import Task
from curator_app.workflows.evaluation.recorded import validation_scores
from curator_app.workflows.evaluation.scoring import ScoreRow
from curator_app.workflows.models.resolved import ResolvedModel
from db.workspace import Workspace
from landmarks.errors import CuratorError
from training.progress import Progress, silent


def _titled(split: str, rows: list[ScoreRow]) -> list[ScoreRow]:
    return [{**row, "name": f"{split}: {row['name']}"} for row in wording.without_repeats(rows)]


class CardScores(NamedTuple):
    rows: list[ScoreRow]
    notes: list[str]  # what was left out, and what may flatter the model


def card_scores(workspace: Workspace, model: ResolvedModel, progress: Progress = silent) -> CardScores:
    """On today's test faces, less any that it trained on, and on the validation faces of when it was trained."""
    validation = _titled("validation", validation_scores(model.record) if model.record else [])
    try:
        (tested,) = Task.of(workspace, [model]).run(progress=progress)
    except CuratorError:
        return CardScores(validation, [])  # no test faces that it can be scored on
    rows = _titled("test", tested.scored.table(tested.task.faces.sets))
    return CardScores(rows + validation, wording.notes(tested.caveats, {model.name: tested.overall}))
