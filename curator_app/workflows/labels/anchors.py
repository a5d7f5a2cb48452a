"""The network's 68 points for a workspace's faces: those kept from labelling or ranking, or else fresh ones."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from curator_app.workflows.datasets.schemes import schemes_of
from curator_app.workflows.labels.opinions import KEY_LENGTH, teacher_key
from curator_app.workflows.models import registry
from curator_app.workflows.models.managing import id_of
from curator_app.workflows.models.resolved import NETWORK, ResolvedModel
from db import models
from db.faces import FaceRow, points_of
from db.scores import opinions_of
from db.tables.reviews import Opinion
from db.workspace import Workspace
from labeling.own_points.adapter import ADAPTER, Adapter
from labeling.own_points.fitting import unlearnt_adapter
from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.label import Label, mask_of
from landmarks.schemes import IBUG
from training.model_file import read_model
from training.predictor import Prediction

if TYPE_CHECKING:
    from labeling.teacher import Teacher


def network_key(teacher: ResolvedModel) -> str:
    """The same for all the teachers that have one network, whatever their adapters."""
    return str(teacher.info.get(NETWORK) or teacher_key(teacher))


@lru_cache(2)
def _read_adapter(path: Path, digest: str) -> Adapter:
    return Adapter.from_file(read_model(path))


def adapter_of(teacher: ResolvedModel) -> Adapter:
    """For a teacher that has none, one that changes nothing."""
    return _read_adapter(teacher.path, teacher.digest) if ADAPTER in teacher.info else unlearnt_adapter(IBUG)


def network_origin(workspace: Workspace, teacher: ResolvedModel) -> ResolvedModel:
    """The earliest known teacher with this one's network. A new adapter owes nothing to the old ones."""
    parent = registry.parent_of(workspace, teacher)
    with suppress(CuratorError):  # the parent's file is lost
        if parent and network_key(parent) == network_key(teacher):
            return network_origin(workspace, parent)
    return teacher


def relatives(workspace: Workspace, teacher: ResolvedModel) -> dict[int, str]:
    """The key of each teacher with this one's network, by its id. Deleted ones count, and so does this one."""
    origin = network_origin(workspace, teacher)
    origin_id = id_of(workspace, origin)
    with workspace.read() as session:
        adapters = [child for child in models.children(session, origin_id) if "scheme" in child.settings]
    keys = {adapter.id: (adapter.digest or "")[:KEY_LENGTH] for adapter in adapters}
    return keys | {origin_id: teacher_key(origin), id_of(workspace, teacher): teacher_key(teacher)}


@dataclass(frozen=True)
class AnchoredFace:
    row: FaceRow
    label: Label
    image: Array
    anchors: Prediction  # the network's 68 points


def _as_prediction(opinion: Opinion) -> Prediction:
    hidden = mask_of(opinion.hidden, len(IBUG))
    return Prediction(points_of(opinion.points), opinion.confidence, hidden, points_of(opinion.uncertainty).ravel())


def readable_pictures(rows: Sequence[FaceRow]) -> dict[int, Array]:
    """Each face's pixels, by its id. A face whose picture cannot be read is left out."""
    pictures = {}
    for row in rows:
        with suppress(CuratorError, OSError):
            pictures[row.id] = row.image.pixels()
    return pictures


def seen_by(workspace: Workspace, teacher: ResolvedModel, rows: Sequence[FaceRow]) -> list[AnchoredFace]:
    """For a batch of labelled faces. One whose picture cannot be read is left out; `check` names those."""
    images = readable_pictures(rows)
    rows = [row for row in rows if row.id in images]
    keys = set(relatives(workspace, teacher).values())
    with workspace.read() as session:
        kept = opinions_of(session, list(images))
    found = {
        row.id: _as_prediction(opinion)
        for row in rows
        if (opinion := kept.get(row.id)) and opinion.teacher in keys and opinion.box == row.box.tolist()
    }
    if unseen := [row for row in rows if row.id not in found]:
        network = cast("Teacher", teacher.load())
        schemes = schemes_of(workspace)
        rolls = [network.roll_of(schemes[str(row.scheme)].convert(np.asarray(row.points), IBUG)) for row in unseen]
        labels = network.predict_ibug([images[row.id] for row in unseen], [row.box for row in unseen], False, rolls)
        for row, label in zip(unseen, labels, strict=True):
            found[row.id] = Prediction(label.points, label.confidence, label.hidden, label.uncertainty)
    return [AnchoredFace(row, row.label, images[row.id], found[row.id]) for row in rows if row.label]
