"""Training a convolutional student, from another one or from nothing."""

from pathlib import Path

import numpy as np
import torch

from landmarks.arrays import Array
from landmarks.geometry import box_size, present
from training.cnn.batches import Batches
from training.cnn.graph import graph_of, network_with, weights_in, with_weights
from training.cnn.loss import StudentLoss
from training.cnn.model import CnnStudent
from training.cnn.network import POINT_LAYERS, Network
from training.cnn.settings import FACE_SHARE, PATCH, CnnSettings
from training.faces import Faces
from training.learnable import Learnable, in_square_units, usual_outline
from training.networks.fitting import Run, Schedule, fit_network
from training.progress import Progress, part, silent

_WEIGHT_DECAY = 0.01  # so small a network does not overfit
_FACES_TO_MATCH = 200  # on which a new scheme's points are matched with the old


def _for_other_points(start: CnnStudent, faces: Faces, points: list[int]) -> Network:
    """The start's network, in which each new point begins as the nearest old one, shifted by their usual gap."""
    some = faces.take(np.arange(0, len(faces), 1 + len(faces) // _FACES_TO_MATCH))
    old = np.array([start.predict(some.image(index), box) for index, box in enumerate(some.boxes)])
    pixels = FACE_SHARE * PATCH / box_size(some.boxes)[:, None, None, None]
    gaps = pixels * (some.points[:, points, None] - old[:, None])  # (N, new, old, 2)
    nearest = np.median(np.linalg.norm(gaps, axis=-1), 0).argmin(1)
    shifts = np.median(gaps[:, np.arange(len(points)), nearest], 0)

    weights = weights_in(start.graph)
    for layer in POINT_LAYERS:
        for name in (f"{layer}.weight", f"{layer}.bias"):
            weights[name] = weights[name][nearest]
    weights["shift_x.bias"] += shifts[:, 0]
    weights["shift_y.bias"] += shifts[:, 1]
    return network_with(weights)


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
    batches = Batches.render(faces, hidden, points, settings, part(progress, 0, 0.2))

    same = start if start and start.scheme.points == scheme.points else None
    torch.manual_seed(settings.seed)
    if same:
        network = network_with(weights_in(same.graph))
    else:
        network = _for_other_points(start, faces, points) if start else Network(len(points))
    start_share = settings.start_share if same else 0
    schedule = Schedule(settings.steps, settings.rate, settings.seed, _WEIGHT_DECAY, start_share=start_share)
    loss = StudentLoss(network, scheme)
    curve = fit_network(loss, batches, dict, schedule, Run(checkpoint, workers=0), part(progress, 0.2, 1))

    graph = with_weights(same.graph, network) if same else graph_of(network)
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
    return CnnStudent(scheme, arrays, info)
