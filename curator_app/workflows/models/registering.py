"""Freeze, check, train and register: the steps that every kind of training shares."""

import hashlib
import json
import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from curator_app import __version__
from curator_app.workflows.datasets.fingerprints import image_fingerprints, snapshot_fingerprints
from curator_app.workflows.models import lineage, recognising, registry
from curator_app.workflows.models.managing import id_of
from curator_app.workflows.models.resolved import ResolvedModel
from curator_app.workflows.models.snapshots import LoadedSnapshot, freeze
from db import models
from db.models import check_name
from db.snapshots import SnapshotRule, size_of
from db.tables.models import Model
from db.workspace import Workspace
from landmarks.errors import CuratorError
from landmarks.files import atomic_path
from landmarks.vocabulary import ModelKind
from training.lineage import merged, to_json
from training.model_file import add_to_info, weights_digest

BY_REQUEST = "by request"


@dataclass(frozen=True)
class Trained:
    """What a trainer hands back."""

    save: Callable[[Path], None]
    report: dict[str, Any] = field(default_factory=dict)  # kept in the model's row


@dataclass(frozen=True)
class Recipe:
    """What is asked for. Two requests with the same recipe on the same snapshot are one training."""

    name: str
    kind: ModelKind
    settings: dict[str, Any]
    cause: str = BY_REQUEST
    starts: Sequence[ResolvedModel] = ()  # the models whose weights it starts from or holds; the first is its parent
    imagenet: bool = False  # whether it starts from ImageNet's weights
    mean_face: bool = False  # whether its training draws on the 3D mean face
    other_datasets: Sequence[str] = ()  # from which it learns outside its snapshot, as from whole scenes
    other_images: Sequence[int] = ()  # the ids of those pictures


@dataclass(frozen=True)
class Registered:
    model: Model
    is_new: bool  # False if this very training had been done, and nothing was trained
    counts: dict[str, int]  # of the snapshot's faces and the others, by their fate

    @property
    def faces(self) -> int:
        return size_of(self.counts)


def train_and_register(
    workspace: Workspace, recipe: Recipe, rule: SnapshotRule, train: Callable[[LoadedSnapshot], Trained]
) -> Registered:
    """Train on a snapshot of today's labels, unless the model of that name is this very training."""
    check_name(recipe.name)
    frozen = freeze(workspace, rule)
    return _register(workspace, recipe, frozen, lambda: train(frozen))


def train_resumably(
    workspace: Workspace, recipe: Recipe, rule: SnapshotRule, train: Callable[[LoadedSnapshot, Path], Trained]
) -> Registered:
    """The same for a trainer that keeps unfinished work in a file, which the same training finds again."""
    checkpoints = []

    def on_snapshot(frozen: LoadedSnapshot) -> Trained:
        key = [frozen.snapshot.digest, recipe.settings, [start.digest for start in recipe.starts]]
        digest = hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()
        checkpoints.append(workspace.folder("checkpoints") / f"{digest[:20]}.lcm")
        return train(frozen, checkpoints[0])

    registered = train_and_register(workspace, recipe, rule, on_snapshot)
    for checkpoint in checkpoints:
        checkpoint.unlink(missing_ok=True)
    return registered


def make_and_register(workspace: Workspace, recipe: Recipe, make: Callable[[], Trained]) -> Registered:
    """The same for a model that learns from none of the workspace's faces, such as weights taken from a file."""
    check_name(recipe.name)
    return _register(workspace, recipe, None, make)


def same_trainings(workspace: Workspace, recipe: Recipe, rule: SnapshotRule) -> list[Model]:
    """The models, under any name, that this recipe has given on the labels that `rule` takes today. Oldest first."""
    return _alike(workspace, recipe, freeze(workspace, rule))


def _parent_id(workspace: Workspace, recipe: Recipe) -> int | None:
    return id_of(workspace, recipe.starts[0]) if recipe.starts else None


def _alike(workspace: Workspace, recipe: Recipe, frozen: LoadedSnapshot | None) -> list[Model]:
    settings = json.loads(json.dumps(recipe.settings))  # as the database gives them back
    wanted = (recipe.kind, _parent_id(workspace, recipe), settings)
    with workspace.read() as session:
        found = models.trained_on_labels(session, frozen.snapshot.digest if frozen else None)
    return [model for model in found if (model.kind, model.parent_id, model.settings) == wanted]


def _has_file(workspace: Workspace, model: Model) -> bool:
    return registry.file_of(workspace, model).exists()


def _origins(workspace: Workspace, recipe: Recipe, frozen: LoadedSnapshot | None) -> dict[str, Any]:
    """What a model's file says of how it was made."""
    snapshot = frozen.snapshot if frozen else None
    pictures = [text for start in recipe.starts for text in recognising.trained_on(workspace, start)]
    if snapshot:
        pictures.append(snapshot_fingerprints(workspace, snapshot.id))
    if recipe.other_images:
        pictures.append(image_fingerprints(workspace, recipe.other_images))
    traced = lineage.trace(
        workspace, snapshot.id if snapshot else None, recipe.starts, recipe.imagenet, recipe.mean_face
    )
    return {
        "version": __version__,
        "snapshot": snapshot.digest if snapshot else None,
        "lineage": to_json(merged(traced + lineage.of_datasets(workspace, recipe.other_datasets))),
        recognising.TRAINED_ON: list(dict.fromkeys(pictures)),
    }


def _register(
    workspace: Workspace, recipe: Recipe, frozen: LoadedSnapshot | None, make: Callable[[], Trained]
) -> Registered:
    began = time.monotonic()
    snapshot_id = frozen.snapshot.id if frozen else None
    counts = frozen.snapshot.counts if frozen else {}
    parent_id = _parent_id(workspace, recipe)
    if earlier := registry.find_model(workspace, recipe.name):
        if earlier.id not in [model.id for model in _alike(workspace, recipe, frozen)]:
            raise CuratorError(f"there is already a model '{recipe.name}', trained differently; choose another name")
        if _has_file(workspace, earlier):
            return Registered(earlier, False, counts)

    origins = _origins(workspace, recipe, frozen)  # first, since a dataset may be deleted while the training runs
    trained = make()
    file = workspace.folder("models") / f"{uuid.uuid4().hex}.lcm"
    with atomic_path(file) as partial:  # the file is whole before the row that names it exists
        trained.save(partial)
        add_to_info(partial, origins)
    digest = weights_digest(file)
    with workspace.write() as session:
        model = models.named(session, recipe.name)
        if model and (not earlier or _has_file(workspace, model)):
            file.unlink()
            raise CuratorError(f"another job has just made a model '{recipe.name}'; choose another name")
        model = model or Model(
            name=recipe.name,
            kind=recipe.kind,
            parent_id=parent_id,
            snapshot_id=snapshot_id,
            settings=recipe.settings,
            seed=recipe.settings.get("seed", 0),
            version=__version__,
            cause=recipe.cause,
            seconds=time.monotonic() - began,
            report=trained.report,
        )
        model.file = file.name
        model.digest = digest
        model.lineage = origins["lineage"]
        session.add(model)
    return Registered(model, True, counts)
