"""The scores that were recorded when a model was trained."""

from curator_app.workflows.evaluation.scoring import ScoreRow
from db.tables.models import Model


def validation_scores(model: Model) -> list[ScoreRow]:
    """By domain."""
    return list(model.report.get("validation", []))
