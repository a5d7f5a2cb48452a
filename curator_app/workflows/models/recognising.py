"""Telling which of the workspace's models a file holds, and which pictures a model was trained on."""

import base64
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from safetensors.numpy import load

from curator_app.workflows.datasets import duplicates
from curator_app.workflows.datasets.fingerprints import DELETED, as_text, snapshot_fingerprints
from curator_app.workflows.datasets.schemes import schemes_of
from curator_app.workflows.models.kinds import Library, library_of
from curator_app.workflows.models.resolved import ResolvedModel
from db import models
from db.faces import FaceRow, points_of
from db.tables.models import Model, ModelState
from db.workspace import Workspace
from landmarks.arrays import Array
from landmarks.errors import CuratorError
from training.library_models import UNKNOWN_POINTS
from training.model_file import read_model
from training.predictor import Predictor, predict_all

TRAINED_ON = "trained_on"  # in a model's header: a text for its own snapshot, and one for each of its forebears'
SHIPPED_AS = "shipped_as"  # in the header that the registry gives a shipped model
SHIPPED_PICTURES = Path(__file__).parent / "shipped_pictures"
_SHIPPED_DATA = {
    "teacher": ("300w", "aflw", "pointing04"),
    "student": ("300w", "aflw"),
    "student-cnn": ("300w", "aflw"),
    "pose3d": ("300w",),
}
_PROBES = 6
_PROBE_SIDE = 900
_PROBE_BOX = (150, 150, 750, 750)
# In pixels of so large a box, dlib's rounding to whole ones moves a point by 0.4, and another training by several.
_SAME_ANSWER = 0.75
_probed: dict[str, Array] = {}  # by digest


@cache
def _probe_pictures() -> list[Array]:
    blotches = np.random.RandomState(0).randint(0, 256, (_PROBES, 30, 30), np.uint8)  # a stream that never changes
    return [cv2.resize(small, (_PROBE_SIDE, _PROBE_SIDE), interpolation=cv2.INTER_NEAREST) for small in blotches]


def probe(model: Predictor) -> Array:
    """A model's answers to fixed pictures, which stay the same in whatever format it is written."""
    return predict_all(model, _probe_pictures(), [_PROBE_BOX] * _PROBES).reshape(-1, 2)


def _same_answers(first: Array, second: Array) -> bool:
    return first.shape == second.shape and bool(np.median(np.linalg.norm(first - second, axis=1)) < _SAME_ANSWER)


def _probe_of(model: ResolvedModel) -> Array:
    if model.digest not in _probed:
        _probed[model.digest] = probe(model.load())
    return _probed[model.digest]


def _holds(file: ResolvedModel, library: Library | None, known: ResolvedModel) -> bool:
    try:
        if not library:
            return known.kind == file.kind and known.digest == file.digest
        runs_there = known.record is not None and known.record.settings.get("target") == library.target
        return runs_there and _same_answers(_probe_of(known), _probe_of(file))
    except CuratorError:
        return False  # one model's lost or damaged file must not stop all others from being used


def _held(file: ResolvedModel, library: Library | None, deleted: Model) -> bool:
    if library and deleted.probe and library.target == deleted.settings.get("target"):
        return _same_answers(points_of(deleted.probe), _probe_of(file))
    return deleted.digest == file.digest


def recognised(workspace: Workspace, file: ResolvedModel, known: Iterable[ResolvedModel]) -> ResolvedModel:
    """The file, with what the workspace knows of the model in it, even of one that has been deleted."""
    library = library_of(file.path)
    if same := next((model for model in known if _holds(file, library, model)), None):
        return replace(file, record=same.record, known_header=same.info, id=same.id)
    with workspace.read() as session:
        for gone in models.newest_first(session, state=ModelState.DELETED):
            if _held(file, library, gone):
                return replace(file, known_header=gone.header)
    if library and (scheme := file.load().scheme).name == UNKNOWN_POINTS:
        return replace(file, known_header={"scheme": schemes_of(workspace).for_points(len(scheme)).to_json()})
    return file


@cache
def _shipped_fingerprints(name: str) -> list[str]:
    return [as_text(read_model(SHIPPED_PICTURES / f"{data}.lcm").arrays) for data in _SHIPPED_DATA.get(name, ())]


def trained_on(workspace: Workspace, model: ResolvedModel) -> list[str]:
    """The fingerprints of its training pictures and its ancestors': from its header, or else from its row."""
    if SHIPPED_AS in model.info:
        return _shipped_fingerprints(model.info[SHIPPED_AS])
    if TRAINED_ON in model.info:
        return list(model.info[TRAINED_ON])
    return _of_row(workspace, model.record) if model.record else []


def _of_row(workspace: Workspace, row: Model) -> list[str]:
    own = [snapshot_fingerprints(workspace, row.snapshot_id)] if row.snapshot_id else []
    if not row.parent_id:
        return own
    with workspace.read() as session:
        parent = models.get(session, row.parent_id)
        kept: list[str] = parent.header.get(TRAINED_ON, [])
    return own + (kept or _shipped_fingerprints(parent.name) or _of_row(workspace, parent))


def knows_its_pictures(workspace: Workspace, model: ResolvedModel) -> bool:
    """Whether all its training pictures were recorded, so that its scores are sure to leave them out."""
    texts = trained_on(workspace, model)
    return bool(texts) and not any(DELETED in load(base64.b64decode(text)) for text in texts)


def training_header(workspace: Workspace, model: ResolvedModel) -> dict[str, Any]:
    """To add to an exported native file, so that another workspace knows the model's pictures too."""
    texts = trained_on(workspace, model)
    return {TRAINED_ON: texts} if texts else {}


def images_matching(workspace: Workspace, fingerprints: Iterable[str], rows: Sequence[FaceRow]) -> set[int]:
    """Those of the faces' pictures that are among the fingerprinted ones, or their copies, or show their subjects."""
    return {
        image_id
        for text in dict.fromkeys(fingerprints)
        for image_id in duplicates.recognise(workspace, load(base64.b64decode(text)), (row.image_id for row in rows))
    }


def seen_images(workspace: Workspace, rows: Sequence[FaceRow], *trained: ResolvedModel) -> set[int]:
    """Those of the faces' pictures on which these models must not be scored."""
    return images_matching(workspace, (text for model in trained for text in trained_on(workspace, model)), rows)
