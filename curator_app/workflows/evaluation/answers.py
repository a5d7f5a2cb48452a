"""A model's answers on the test faces. They are kept, so that a page shows them at once."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict, cast

import numpy as np

from curator_app.workflows.datasets.schemes import schemes_of
from curator_app.workflows.evaluation import outside
from curator_app.workflows.evaluation.held_out import TestFaces
from curator_app.workflows.evaluation.scoring import Scored, predict_rows
from curator_app.workflows.models.resolved import ResolvedModel
from db.faces import FaceRow
from db.store import digest_of
from db.workspace import Workspace
from landmarks.arrays import Array
from landmarks.schemes import Scheme
from landmarks.vocabulary import ModelKind
from training.model_file import ModelFile, read_model, write_model
from training.predictor import Predictor, predict_all
from training.progress import Progress, part, silent
from training.stability import la_msd, sensitivity, still_video

if TYPE_CHECKING:
    from training.student import Student

# Samples that keep these measures to a small part of an evaluation's time, even a teacher's.
_STAGE_FACES = 200
_SENSITIVITY_FACES = 12
_BOXES_A_FACE = 4
_STILL_FACES = 2
_STILL_FRAMES = 12


class Behaviour(TypedDict, total=False):
    """What needs the model itself, so an outside model has none of it."""

    milliseconds: float
    njs: float
    nfds: float
    la_msd: float


@dataclass(frozen=True)
class Answers:
    scheme: Scheme
    points: Array  # (N, L, 2), for each of the faces' `labelled`
    behaviour: Behaviour = field(default_factory=lambda: Behaviour())
    staged_faces: Array = field(default_factory=lambda: np.zeros(0, int))  # (M,) indices into `labelled`
    stages: Array = field(default_factory=lambda: np.zeros(0))  # (stages + 1, M, L, 2), for a student


def _sample(count: int, most: int) -> slice:
    return slice(None, None, 1 + count // most)


def milliseconds_a_face(model: Predictor, rows: Sequence[FaceRow]) -> float:
    """The median, on a sample of the faces."""
    times = []
    for row in rows[_sample(len(rows), _SENSITIVITY_FACES)]:
        image = row.image.pixels()
        began = time.perf_counter()
        model.predict(image, row.box)
        times.append(time.perf_counter() - began)
    return 1000 * float(np.median(times))


def _behaviour(workspace: Workspace, model: Predictor, rows: list[FaceRow]) -> Behaviour:
    rows = rows[_sample(len(rows), _SENSITIVITY_FACES)]
    # Only the labels' lengths are wanted of this, and in one unit.
    labels = Scored.of(np.zeros((len(rows), len(model.scheme), 2)), model.scheme, rows, schemes_of(workspace))
    if not (groups := labels.pooled()):
        return {}
    rows = [rows[index] for index in groups[0].members]
    images = [row.image.pixels() for row in rows]
    boxes = np.array([row.box for row in rows])
    steadiness = sensitivity(model, images, boxes, labels.lengths[groups[0].members], _BOXES_A_FACE)
    jitters = []
    for smallest in np.argsort([image.size for image in images])[:_STILL_FACES]:
        frames, shaken = zip(*still_video(images[smallest], boxes[smallest], _STILL_FRAMES), strict=True)
        jitters.append(la_msd(predict_all(model, frames, shaken)))
    return {
        "milliseconds": milliseconds_a_face(model, rows),
        "njs": steadiness["njs"],
        "nfds": steadiness["nfds"],
        "la_msd": float(np.mean(jitters)),
    }


def _stages(student: "Student", rows: list[FaceRow]) -> dict[str, Array]:
    chosen = np.arange(len(rows))[_sample(len(rows), _STAGE_FACES)]
    if not student.tags.stages:
        return {}
    by_face = [student.points_by_stage(rows[index].image.pixels(), rows[index].box) for index in chosen]
    return {"staged_faces": chosen, "stages": np.swapaxes(by_face, 0, 1)}


def _cache(workspace: Workspace, model: ResolvedModel, faces: TestFaces) -> Path:
    key = repr(
        [model.digest, model.info.get("scheme"), [(row.image.digest, row.box.tolist()) for row in faces.labelled]]
    )
    return workspace.cache_path(f"{digest_of(key.encode())[:24]}.lcm")


def are_kept(workspace: Workspace, model: ResolvedModel, faces: TestFaces) -> bool:
    return model.kind == ModelKind.OUTSIDE or _cache(workspace, model, faces).exists()


def answers_of(workspace: Workspace, model: ResolvedModel, faces: TestFaces, progress: Progress = silent) -> Answers:
    if model.kind == ModelKind.OUTSIDE:
        imported = outside.imported_predictions(workspace, model, faces.labelled)
        return Answers(imported.scheme, imported.points)
    if not (path := _cache(workspace, model, faces)).exists():
        loaded = model.load()
        arrays = {"points": predict_rows(loaded, faces.labelled, part(progress, 0, 0.9))}
        progress(0.9, "Measuring speed and steadiness")
        if model.is_student:
            arrays |= _stages(cast("Student", loaded), faces.labelled)
        info = {"scheme": loaded.scheme.to_json(), "behaviour": _behaviour(workspace, loaded, faces.rows)}
        write_model(path, ModelFile("predictions", arrays, info))
    kept = read_model(path)
    return Answers(Scheme(**kept.info["scheme"]), behaviour=kept.info["behaviour"], **kept.arrays)
