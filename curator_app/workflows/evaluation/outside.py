"""Another tool's model, known by its imported predictions, which are matched to labelled faces."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from curator_app.workflows.datasets.predictions import declare
from curator_app.workflows.datasets.schemes import schemes_of
from curator_app.workflows.evaluation.matching import matched
from curator_app.workflows.evaluation.scoring import Shapes
from curator_app.workflows.models import registry
from curator_app.workflows.models.resolved import ResolvedModel
from db import outside
from db.faces import FaceRow
from db.workspace import Workspace
from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.geometry import present
from landmarks.schemes import Scheme
from landmarks.vocabulary import ModelKind


def set_terms(workspace: Workspace, name: str, terms: str) -> None:
    """Record the terms of use of an outside model."""
    declare(workspace, registry.resolve(workspace, name, ModelKind.OUTSIDE).name, terms)


@dataclass(frozen=True)
class Predictions:
    scheme: Scheme
    points: Array  # (N, L, 2), all NaN for a face without a prediction
    covered: Array  # (N,) False in a dataset's split for which nothing of it was imported


def _id_of(model: ResolvedModel) -> int:
    if not model.record or model.kind != ModelKind.OUTSIDE:
        raise CuratorError(f"'{model.name}' is not an outside model")
    return model.record.id


def scheme_of(workspace: Workspace, model: ResolvedModel) -> Scheme:
    """The scheme of an outside model's newest predictions."""
    with workspace.read() as session:
        name = outside.newest_scheme(session, _id_of(model))
    if not name:
        raise CuratorError(f"there are no predictions of '{model.name}'; import some under its name")
    return schemes_of(workspace)[name]


def imported_predictions(workspace: Workspace, model: ResolvedModel, rows: Sequence[FaceRow]) -> Predictions:
    """The model's prediction for each labelled face."""
    scheme = scheme_of(workspace, model)
    schemes = schemes_of(workspace)
    with workspace.read() as session:
        stored = outside.predictions(session, _id_of(model), {row.image_id for row in rows})
        run_on = outside.run_on(session, _id_of(model))
    found = {key: [Shapes(points, schemes[name]) for name, points in faces] for key, faces in stored.items()}
    points = matched(rows, found, scheme)
    was_run = np.array([(row.dataset_id, row.split) in run_on for row in rows], bool)
    return Predictions(scheme, points, was_run | present(points).any(1))
