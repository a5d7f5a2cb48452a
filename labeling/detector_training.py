"""Training the face detector."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from labeling.detector import GRAPH
from labeling.detector_batches import GTX, DetectorBatches, Target
from labeling.networks.finder import Finder, graph_of
from labeling.networks.resnet import start_from_imagenet
from labeling.scenes import Scene
from labeling.teacher_training import cut_sources
from landmarks.errors import CuratorError
from landmarks.shape_model import mean_shape
from training.faces import Faces
from training.gtx.weights import face_weights
from training.model_file import ModelFile
from training.networks.fitting import Run, Schedule, fit_network, load_weights, stored_weights
from training.networks.running import best_device
from training.progress import Progress, part, silent

_FACE_SIZE = 90  # at which faces are kept
_VALIDATION_SCENES = (4, 400)  # for each validation face, and at most
_SIZE_WEIGHT = 3  # of a miss in log size, beside one in cells


@dataclass(frozen=True)
class DetectorSettings:
    steps: int = 5000
    batch: int = 48
    rate: float = 2e-3
    imagenet: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        if self.steps < 1 or self.batch < 2 or not self.rate > 0:
            raise CuratorError("a detector needs at least 1 step, a batch of at least 2, and a rate above 0")


def _weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp_min(1)


class _Loss(nn.Module):
    """CenterNet's focal loss on the heatmap, and distances for what is read off near a centre."""

    def __init__(self, network: Finder) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor, target: Tensor) -> Tensor:
        maps: Tensor = self.network(images)
        logit = maps[:, 0]
        is_centre = target[:, Target.IS_CENTRE]
        found = is_centre * (1 - logit.sigmoid()) * functional.logsigmoid(logit)
        refused = (
            (1 - is_centre) * target[:, Target.BACKGROUND_WEIGHT] * logit.sigmoid() * functional.logsigmoid(-logit)
        )
        across, down, log_size, cosine, sine = (maps[:, 1:] - target[:, Target.ACROSS :]).abs().unbind(1)
        return (
            -(found + refused).sum() / is_centre.sum().clamp_min(1)
            + 0.5 * _weighted_mean(across + down + _SIZE_WEIGHT * log_size, target[:, Target.BOX_WEIGHT])
            + 0.5 * _weighted_mean(cosine + sine, target[:, Target.ROLL_WEIGHT])
        )


def train_detector(
    faces: Faces,
    validation: Faces,
    scenes: Sequence[Scene],
    settings: DetectorSettings,
    start: ModelFile | None = None,
    run: Run | None = None,
    progress: Progress = silent,
) -> ModelFile:
    """Train a face detector on faces and scenes, from `start` if given. The file includes its ONNX graph."""
    if not len(faces) or not len(validation):
        raise CuratorError("a detector needs labelled training faces and labelled validation faces")
    faces = faces.completed()
    torch.manual_seed(settings.seed)
    loss = _Loss(Finder())
    if start:
        load_weights(loss.network, start.arrays)
    elif settings.imagenet:
        start_from_imagenet(loss.network)
    mean = mean_shape(faces.points)
    sources = cut_sources(faces, _FACE_SIZE, part(progress, 0, 0.01))
    batches = DetectorBatches(sources, face_weights(faces, GTX), mean, scenes, settings.batch)

    each, most = _VALIDATION_SCENES
    validation = validation.take(np.arange(min(len(validation), most)))
    held_out = cut_sources(validation.completed(), _FACE_SIZE, silent)
    evenly = np.full(len(held_out), 1 / len(held_out))
    made = DetectorBatches(held_out, evenly, mean, (), min(each * len(held_out), most))(np.random.default_rng(0))

    @torch.inference_mode()
    def validate() -> dict[str, float]:
        return {"validation_loss": loss(*(torch.from_numpy(array).to(best_device()) for array in made)).item()}

    schedule = Schedule(settings.steps, settings.rate, settings.seed)
    curve = fit_network(loss, batches, validate, schedule, run or Run(), part(progress, 0.01, 1))
    arrays = stored_weights(loss.network)
    arrays[GRAPH] = np.frombuffer(graph_of(arrays), np.uint8)
    return ModelFile("detector", arrays, {"settings": asdict(settings), "curve": curve})
