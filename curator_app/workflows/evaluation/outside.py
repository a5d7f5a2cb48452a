"""Another tool's model, known by its imported predictions, which are matched to labelled faces."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from curator_app.workflows.datasets.predictions import declare
from curator_app.workflows.datasets.schemes import schemes_of
from curator_app.workflows.models import registry
from curator_app.workflows.models.resolved import ResolvedModel
from db import outside
from db.faces import FaceRow
from db.workspace import Workspace
from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.geometry import bounding_box, box_iou
from landmarks.schemes import Scheme
from landmarks.vocabulary import ModelKind

# Low, since the outline of five points is a fifth of a face's box. A prediction that overlaps less is of another face.
_SAME_FACE_IOU = 0.1


def set_terms(workspace: Workspace, name: str, terms: str) -> None:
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
    with workspace.read() as session:
        name = outside.newest_scheme(session, _id_of(model))
    if not name:
        raise CuratorError(f"there are no predictions of '{model.name}'; import some with --made-by")
    return schemes_of(workspace)[name]


def imported_predictions(workspace: Workspace, model: ResolvedModel, rows: Sequence[FaceRow]) -> Predictions:
    """The model's prediction for each face. Those on one picture are paired off by overlap, each at most once."""
    scheme = scheme_of(workspace, model)
    schemes = schemes_of(workspace)
    faces_on = defaultdict(list)
    for index, row in enumerate(rows):
        faces_on[row.image_id, row.dataset_id].append(index)
    with workspace.read() as session:
        stored = outside.predictions(session, _id_of(model), {row.image_id for row in rows})
        run_on = outside.run_on(session, _id_of(model))
    points = np.full((len(rows), len(scheme), 2), np.nan, np.float32)
    found = np.zeros(len(rows), bool)
    for (image_id, _), faces in faces_on.items():
        if not (predicted := stored.get(image_id)):
            continue
        outlines = np.array([bounding_box(own) for _, own in predicted])
        overlaps = box_iou(np.array([rows[index].box for index in faces])[:, None], outlines)
        for face, match in zip(*linear_sum_assignment(overlaps, maximize=True), strict=True):
            if overlaps[face, match] >= _SAME_FACE_IOU:
                name, own = predicted[match]
                points[faces[face]] = schemes[name].convert(own, scheme)
                found[faces[face]] = True
    covered = found | np.array([(row.dataset_id, row.split) in run_on for row in rows], bool)
    return Predictions(scheme, points, covered)
