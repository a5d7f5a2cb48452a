"""The scores that were recorded when a model was trained."""

from typing import cast

from curator_app.workflows.evaluation.scoring import ScoreRow
from db.tables.models import Model
from training.metrics import FAILURE


def validation_scores(model: Model) -> list[ScoreRow]:
    """By domain. An earlier release kept one unit for all of a report's rows."""
    implied = {
        "unit": f"% of the {model.report.get('normalised_by')}",
        "failure_above": FAILURE,
        "points": model.report.get("points"),
        "missed": 0,
    }
    return [cast(ScoreRow, implied | row) for row in model.report.get("validation", [])]
