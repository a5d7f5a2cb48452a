"""Training a convolutional student, from another one or from nothing."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from landmarks.arrays import Array
from landmarks.geometry import box_size, present
from landmarks.schemes import Scheme
from training.cnn.batches import Batches
from training.cnn.graph import graph_of, network_with, weights_in, with_weights
from training.cnn.loss import StudentLoss
from training.cnn.model import CnnStudent
from training.cnn.network import POINT_LAYERS, Network
from training.cnn.settings import FACE_SHARE, PATCH, CnnSettings
from training.faces import Faces
from training.learnable import Learnable, in_square_units, usual_outline
from training.networks.fitting import Run, Schedule, fit_network, stored_weights
from training.networks.lids import eye_members
from training.progress import Progress, part, silent

_WEIGHT_DECAY = 0.01  # so small a network does not overfit
_SAMPLE = 400  # faces on which a student's points are compared with the labels
_FACES_FOR_LEAN = 100  # fewer cannot tell a lean from noise


def _in_patch_pixels(student: CnnStudent, faces: Faces) -> tuple[Array, Array]:
    """The student's (N, L, 2) points and the labels' on a sample of the faces, each face scaled as in its patch."""
    some = faces.take(np.arange(0, len(faces), 1 + len(faces) // _SAMPLE))
    found = np.array([student.predict(some.image(index), box) for index, box in enumerate(some.boxes)])
    scales = FACE_SHARE * PATCH / box_size(some.boxes)[:, None, None]
    return scales * found, scales * some.points


def _shifted(weights: dict[str, Array], shifts: Array) -> dict[str, Array]:
    x, y = shifts.T.astype(np.float32)
    return weights | {"shift_x.bias": weights["shift_x.bias"] + x, "shift_y.bias": weights["shift_y.bias"] + y}


def with_lean(student: CnnStudent, faces: Faces, points: list[int]) -> CnnStudent:
    """Labels often lean to one side (300-W's by 1% of the eye distance), which mirrored training cannot learn."""
    found, labelled = _in_patch_pixels(student, faces)
    gaps = labelled[:, points] - found
    gaps[:, ~present(gaps).any(0)] = 0  # points that no face of the sample has
    gaps = np.nanmedian(gaps, 0)
    lean = (gaps - gaps[student.scheme.mirror] * [-1, 1]) / 2
    graph = with_weights(student.graph, _shifted(weights_in(student.graph), lean))
    return CnnStudent(student.scheme, student.arrays | {"graph": np.frombuffer(graph, np.uint8)}, student.info)


def _fits(start: CnnStudent, scheme: Scheme) -> bool:
    """Whether its graph is for these points, and takes the same ones for eyes."""
    return start.scheme.points == scheme.points and eye_members(start.scheme).equal(eye_members(scheme))


def _for_other_points(start: CnnStudent, faces: Faces, points: list[int], scheme: Scheme) -> Network:
    """The start's network, in which each new point begins as the nearest old one, shifted by their usual gap."""
    old, new = _in_patch_pixels(start, faces)
    gaps = new[:, points, None] - old[:, None]  # (N, new, old, 2)
    nearest = np.median(np.linalg.norm(gaps, axis=-1), 0).argmin(1)
    shifts = np.median(gaps[:, np.arange(len(points)), nearest], 0)

    weights = weights_in(start.graph)
    for name in weights:
        if name.rpartition(".")[0] in POINT_LAYERS:
            weights[name] = weights[name][nearest]
    return network_with(_shifted(weights, shifts), scheme)


def train_cnn(
    faces: Faces,
    settings: CnnSettings,
    subset: list[int] | None = None,
    start: CnnStudent | None = None,
    progress: Progress = silent,
    checkpoint: Path | None = None,
    hidden: Array | None = None,
) -> CnnStudent:
    """A student of the faces' scheme, or of a `subset` of its points. `start` may have any scheme.

    A stopped training goes on from its `checkpoint`. The points that a label lacks are learnt as hidden; (N, L)
    `hidden` names them instead, where whole labels already hold guesses for them.
    """
    learnable = Learnable.of(faces, subset)
    points, scheme = learnable.points, learnable.scheme
    hidden = ~present(learnable.faces.points) if hidden is None else hidden
    faces = learnable.faces.completed(settings.gtx.mean_face)
    same = start if start and _fits(start, scheme) else None
    if same and settings.start_share:  # its blend with the start keeps it robust, so the views can stay near the faces
        settings = replace(settings, gtx=replace(settings.gtx.milder, unusual=settings.gtx.unusual / 3))
    batches = Batches.render(faces, hidden, points, settings, part(progress, 0, 0.2))

    torch.manual_seed(settings.seed)
    if same:
        network = network_with(weights_in(same.graph), scheme)
    else:
        network = _for_other_points(start, faces, points, scheme) if start else Network(scheme)
    start_share = settings.start_share if same else 0
    schedule = Schedule(settings.steps, settings.rate, settings.seed, _WEIGHT_DECAY, start_share=start_share)
    loss = StudentLoss(network, scheme)
    curve = fit_network(loss, batches, dict, schedule, Run(checkpoint, workers=0), part(progress, 0.2, 1))

    graph = with_weights(same.graph, stored_weights(network, half=False)) if same else graph_of(network)
    arrays = {
        "graph": np.frombuffer(graph, np.uint8),
        "mean": same.mean if same else in_square_units(faces)[:, points].mean(0),
        "outline": same.outline if same else usual_outline(faces, points),
    }
    info = {
        "settings": settings.to_json(),
        "curve": curve,
        "samples": settings.steps * settings.batch,
        "outliers": [],
        "mean_face": settings.gtx.mean_face or bool(start and start.info["mean_face"]),
    }
    student = CnnStudent(scheme, arrays, info)
    is_mirrored = settings.gtx.mirror and scheme.mirror is not None
    return with_lean(student, learnable.faces, points) if is_mirrored and len(faces) >= _FACES_FOR_LEAN else student
