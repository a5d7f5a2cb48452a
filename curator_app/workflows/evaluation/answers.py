"""A model's points on the test faces. They are cached, so that a page shows them at once."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from curator_app.workflows.evaluation import outside
from curator_app.workflows.evaluation.matching import matched
from curator_app.workflows.evaluation.scoring import Shapes, predict_rows
from curator_app.workflows.models import registry
from curator_app.workflows.models.resolved import ResolvedModel
from db.faces import FaceRow
from db.store import digest_of
from db.workspace import Workspace
from landmarks.arrays import Array
from landmarks.schemes import Scheme
from landmarks.vocabulary import ModelKind
from training.model_file import ModelFile, read_model, write_model
from training.predictor import Predictor
from training.progress import Progress, silent
from training.student import Student

_STAGE_FACES = 200
_TIMED_FACES = 12


@dataclass(frozen=True)
class ModelOutput:
    """For each of N faces."""

    scheme: Scheme
    points: Array  # (N, L, 2), NaN for what the model missed
    staged_faces: Array = field(default_factory=lambda: np.zeros(0, int))  # (M,) indices of a sample
    stages: Array = field(default_factory=lambda: np.zeros(0))  # (stages + 1, M, L, 2), for a model that has stages


def sample_of(count: int, most: int) -> Array:
    """At most so many indices, spread evenly over a list."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def milliseconds_a_face(model: Predictor, rows: Sequence[FaceRow]) -> float:
    """The median, on a sample of the faces."""
    times = []
    for index in sample_of(len(rows), _TIMED_FACES):
        image = rows[index].image.pixels()
        began = time.perf_counter()
        model.predict(image, rows[index].box)
        times.append(time.perf_counter() - began)
    return 1000 * float(np.median(times))


def cache_path(workspace: Workspace, task: str, model: ResolvedModel, rows: list[FaceRow]) -> Path:
    """Where a model's answers to one task on exactly these faces are kept."""
    faces = [(row.image.digest, row.box.tolist()) for row in rows]
    key = repr([task, model.digest, model.info.get("scheme"), faces])
    return workspace.cache_path(f"{digest_of(key.encode())[:24]}.lcm")


def cached(path: Path, make: Callable[[], ModelFile]) -> ModelFile:
    """What is kept at a path, made first if it is not there."""
    if not path.exists():
        write_model(path, make())
    return read_model(path)


def _from_boxes(model: ResolvedModel, rows: list[FaceRow], progress: Progress) -> dict[str, Array]:
    loaded = model.load()
    arrays = {"points": predict_rows(loaded, rows, progress)}
    if isinstance(loaded, Student) and loaded.tags.stages:
        chosen = sample_of(len(rows), _STAGE_FACES)
        by_face = [loaded.points_by_stage(rows[index].image.pixels(), rows[index].box) for index in chosen]
        arrays |= {"staged_faces": chosen, "stages": np.swapaxes(by_face, 0, 1)}
    return arrays


def _from_pictures(model: ResolvedModel, rows: list[FaceRow], progress: Progress) -> dict[str, Array]:
    from curator_app.workflows.evaluation.predicting import open_pipeline  # slow to import

    pipeline = open_pipeline(model)
    scheme = model.load().scheme
    pictures = {row.image_id: row for row in rows}
    found: dict[int, list[Shapes]] = {}
    for image_id, row in pictures.items():
        progress(len(found) / len(pictures), "Finding faces")
        faces = pipeline.detect(row.image.pixels())
        found[image_id] = [Shapes(face.points, scheme) for face in faces]
    return {"points": matched(rows, found, scheme)}


def _path(workspace: Workspace, model: ResolvedModel, rows: list[FaceRow], end_to_end: bool) -> Path:
    task = f"found by {registry.resolve(workspace, 'detector').digest}" if end_to_end else "from boxes"
    return cache_path(workspace, task, model, rows)


def are_cached(workspace: Workspace, model: ResolvedModel, rows: list[FaceRow], end_to_end: bool) -> bool:
    """Whether `answers_of` would return at once."""
    return model.kind == ModelKind.OUTSIDE or _path(workspace, model, rows, end_to_end).exists()


def answers_of(
    workspace: Workspace, model: ResolvedModel, rows: list[FaceRow], end_to_end: bool, progress: Progress = silent
) -> ModelOutput:
    """From each face's box or, `end_to_end`, from its whole picture, as `predict` would find it there."""
    if model.kind == ModelKind.OUTSIDE:
        imported = outside.imported_predictions(workspace, model, rows)
        return ModelOutput(imported.scheme, imported.points)

    def run() -> ModelFile:
        arrays = (_from_pictures if end_to_end else _from_boxes)(model, rows, progress)
        return ModelFile("predictions", arrays, {"scheme": model.load().scheme.to_json()})

    kept = cached(_path(workspace, model, rows, end_to_end), run)
    return ModelOutput(Scheme(**kept.info["scheme"]), **kept.arrays)
