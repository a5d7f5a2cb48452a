"""Training a DAN teacher, from scratch or from another."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from labeling.backgrounds import background
from labeling.networks.dan import Dan, StageResult
from labeling.networks.fitting import Schedule, fit_network
from labeling.networks.light_trunk import STRIDE, cell_centres, heatmap_points
from labeling.networks.resnet import start_from_imagenet
from labeling.teacher import TRUNKS, Teacher
from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.geometry import fit_similarity
from landmarks.shape_model import ShapeModel
from training.faces import Faces
from training.gtx.light import photograph
from training.gtx.settings import Gtx
from training.gtx.views import Source, face_weights
from training.metrics import face_errors
from training.progress import Progress, part, silent
from training.threads import in_threads

_GTX = Gtx(roll=20, strength=1.15)
_NOT_FACES = 2  # in each batch


@dataclass(frozen=True)
class TeacherSettings:
    trunk: str = "light"
    steps: int = 7500
    batch: int = 32
    rate: float = 1.2e-3
    imagenet: bool = True
    seed: int = 0


def cut_sources(faces: Faces, face_size: float, progress: Progress) -> list[Source]:
    sources = []
    for source in in_threads(lambda index: Source.cut(faces, index, face_size), range(len(faces))):
        sources.append(source)
        progress(len(sources) / len(faces), "Reading faces")
    return sources


def _stage_loss(result: StageResult, truth: Tensor, size: int) -> Tensor:
    """The faces come first in a batch, and only they have points."""
    count, estimate = len(truth), result.estimate
    target = result.to_stage(functional.pad(truth, (0, 0, 0, 0, 0, len(result.factor) - count)))[:count]

    def distances(points: Tensor) -> Tensor:
        return ((points[:count] - target).square().sum(-1) + 0.01).sqrt()

    missed, log_spread = distances(estimate.points), estimate.log_spread[:count]
    is_face = (torch.arange(len(result.factor), device=truth.device) < count).float()
    loss = missed.mean() + 0.1 * (missed.detach() / log_spread.exp() + log_spread).mean()
    loss = loss + 0.5 * functional.binary_cross_entropy_with_logits(result.face_logit, is_face)
    if estimate.maps is not None:
        maps = estimate.maps[:count]
        offsets = (target.mT[..., None] - cell_centres(size, maps)[:, None]) / STRIDE
        near = (-1.5 * offsets.square().sum(1)).clamp_min(-40).softmax(-1)
        voting = (maps[:, 1:] - offsets).abs().sum(1) - 0.5 * maps[:, 0].log_softmax(-1)
        loss = loss + (near * voting).sum(-1).mean() + 0.3 * distances(heatmap_points(maps, size)[1]).mean()
    return loss


def _measure_lean(teacher: Teacher, faces: Faces) -> None:
    """A few faces cannot tell a lean from noise, so then the teacher keeps the one that it had."""
    by_people = np.flatnonzero(~faces.by_teacher)
    if len(by_people) < 300:
        return
    teacher.lean, gaps = np.zeros_like(teacher.lean), []
    for some in np.array_split(by_people[:: 1 + len(by_people) // 1000], 40):
        labels = teacher.predict_batch([faces.image(index) for index in some], faces.boxes[some], best=False)
        found = np.array([label.points for label in labels])
        gaps.append((faces.points[some] - found) @ fit_similarity(found, teacher.shapes.mean)[..., :2].swapaxes(1, 2))
    teacher.lean = np.median(np.concatenate(gaps), 0)


def train_teacher(
    faces: Faces,
    validation: Faces,
    settings: TeacherSettings,
    start: Teacher | None = None,
    checkpoint: Path | None = None,
    progress: Progress = silent,
) -> Teacher:
    """A teacher that still has to be calibrated."""
    if settings.trunk not in TRUNKS:
        raise CuratorError(f"unknown trunk '{settings.trunk}'; choose from {', '.join(TRUNKS)}")
    if not len(faces) or not len(validation):
        raise CuratorError("a teacher needs labelled training faces and labelled validation faces")
    faces = faces.completed()
    torch.manual_seed(settings.seed)
    if start:
        teacher = start
    else:
        shapes = ShapeModel.fit(faces.points)
        teacher = Teacher(Dan(TRUNKS[settings.trunk], torch.tensor(shapes.mean)), settings.trunk, shapes)
        if settings.imagenet:
            start_from_imagenet(teacher.network)
    network = teacher.network
    sources = cut_sources(faces, 1.2 * network.canvas_face, part(progress, 0, 0.003))
    weights = face_weights(faces, _GTX)
    sizes: list[Any] = [stage.get_submodule("trunk").size for stage in network.stages]
    centre = np.full(2, network.canvas / 2)

    def batch(rng: np.random.Generator) -> list[Array]:
        chosen = rng.choice(len(sources), settings.batch - _NOT_FACES, p=weights)
        views = [
            sources[i].view(network.canvas, network.canvas_face, _GTX, rng, rng.choice([0.04, 0.07, 0.13]))
            for i in chosen
        ]
        others = [background(sources, network.canvas, network.canvas_face, rng) for _ in range(_NOT_FACES)]
        images = [view.image for view in views] + [
            photograph(o, centre, network.canvas_face, _GTX, rng) for o in others
        ]
        return [np.stack(images)[:, None], np.array([view.points for view in views], np.float32)]

    def loss(images: Tensor, truth: Tensor) -> Tensor:
        return sum(map(_stage_loss, network(images.float()), [truth] * len(sizes), sizes), torch.zeros(()))

    def validate() -> dict[str, float]:
        teacher.refresh()
        looks = [teacher.cut(validation.image(i), teacher.frame_of_box(box)) for i, box in enumerate(validation.boxes)]
        found = np.concatenate([teacher.look(looks[i : i + 32], exact=True).points for i in range(0, len(looks), 32)])
        return {
            "validation_error": float(np.nanmean(face_errors(found, validation.points, validation.boxes, faces.scheme)))
        }

    schedule = Schedule(settings.steps, settings.rate, settings.seed)
    curve = fit_network(network, batch, loss, validate, schedule, checkpoint, part(progress, 0.003, 1))
    teacher.refresh()
    _measure_lean(teacher, faces)
    teacher.info = {"settings": asdict(settings), "curve": curve}
    return teacher
