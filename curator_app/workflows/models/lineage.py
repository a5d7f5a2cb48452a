"""Tracing what shaped a model: its datasets, the models that made its labels, its starting weights, the mean face."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from curator_app.workflows.models import registry
from curator_app.workflows.models.resolved import ResolvedModel
from db import lineage as stored
from db.workspace import Workspace
from landmarks.vocabulary import ModelKind
from training.lineage import (
    IMAGENET,
    MEAN_FACE,
    UNRECORDED,
    Ingredient,
    Role,
    from_json,
    merged,
    passed_on,
    terms_text,
    to_json,
)


def trace(
    workspace: Workspace,
    snapshot_id: int | None,
    starts: Sequence[ResolvedModel] = (),
    imagenet: bool = False,
    mean_face: bool = False,
) -> list[Ingredient]:
    """What shapes a model that is trained on this snapshot, from these models' weights."""
    found = [] if snapshot_id is None else _of_snapshot(workspace, snapshot_id)
    for start in starts:
        found += passed_on(Role.WEIGHTS, _short_name(start.name), ingredients(workspace, start))
    if imagenet:
        found.append(IMAGENET)
    if mean_face:
        found.append(MEAN_FACE)
    return merged(found or [UNRECORDED])


def of_model(workspace: Workspace, model: ResolvedModel) -> list[dict[str, Any]]:
    """The lineage of any model, as JSON."""
    return to_json(ingredients(workspace, model))


def card_terms(workspace: Workspace, model: ResolvedModel) -> str:
    """The terms on a model's card, in Markdown."""
    return terms_text(ingredients(workspace, model))


def ingredients(workspace: Workspace, model: ResolvedModel) -> list[Ingredient]:
    """From its row if it is one of the workspace's own, or else from its header."""
    record = model.record
    if record and model.kind == ModelKind.OUTSIDE:
        return [Ingredient(Role.OUTSIDE, model.name, record.settings.get("terms", ""), id=record.id)]
    if record:
        return _with_later_terms(workspace, from_json(record.lineage)) or [UNRECORDED]
    recorded = from_json(model.info.get("lineage", []))
    return [replace(part, id=None) for part in recorded] or [UNRECORDED]  # they may be another workspace's ids


def _short_name(name: str) -> str:
    """A card travels, so it names a file without its folders."""
    return Path(name).name if name.endswith(".lcm") else name


def _with_later_terms(workspace: Workspace, lineage: list[Ingredient]) -> list[Ingredient]:
    """Terms that were given or corrected after the training count too, but a recorded restriction is never lifted."""
    today = _datasets(workspace)
    for record in registry.list_models(workspace, ModelKind.OUTSIDE):
        today += ingredients(workspace, registry.of_record(workspace, record))
    terms_today = {(part.role, part.id): part.terms for part in today}

    def updated(part: Ingredient) -> Ingredient:
        terms = terms_today.get((part.role, part.id)) if part.id else None
        return replace(part, terms=terms) if terms and not part.research_only else part

    return [updated(part) for part in lineage]


def _datasets(workspace: Workspace, snapshot_id: int | None = None) -> list[Ingredient]:
    with workspace.read() as session:
        return [
            Ingredient(Role.DATASET, row.name, row.terms, id=row.id) for row in stored.datasets(session, snapshot_id)
        ]


def of_datasets(workspace: Workspace, names: Sequence[str]) -> list[Ingredient]:
    """These datasets, with their terms."""
    return [part for part in _datasets(workspace) if part.name in names]


def _of_snapshot(workspace: Workspace, snapshot_id: int) -> list[Ingredient]:
    found = _datasets(workspace, snapshot_id) or [UNRECORDED]
    with workspace.read() as session:
        maker_ids = stored.label_makers(session, snapshot_id)
    for maker_id in maker_ids:
        maker = registry.by_id(workspace, maker_id)
        lineage = ingredients(workspace, maker)
        is_outside = maker.kind == ModelKind.OUTSIDE
        found += lineage if is_outside else passed_on(Role.TEACHER, _short_name(maker.name), lineage)
    return found
