"""What a DAN is trained to lower, with an offset that takes up each dataset's way of labelling."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from labeling.networks.dan import Dan, StageResult
from labeling.networks.light_trunk import STRIDE, cell_centres, heatmap_points
from landmarks.schemes import IBUG
from training.networks.lids import LidLoss

_GUESSED_WEIGHT = 0.1  # of a point that was filled in, beside one that people placed
_LIDS_WEIGHT = 1.0
_OFFSET_REACH = 0.1  # face sizes that an offset can travel in one training, several times what it needs
_OFFSET_UNITS = (0.03, 1)  # the least and the most face sizes to a unit of the parameter


class Conventions(nn.Module):
    """Where each dataset's labels put each point, relative to the network's, on the upright face of size 1."""

    def __init__(self, datasets: int, reference: int, travel: float) -> None:
        """The network's own points follow the `reference` dataset.

        `travel` is the learning rate times the steps. A fine-tuning's is small, so its offsets take larger strides.
        """
        super().__init__()
        self.reference = reference
        self.unit = float(np.clip(_OFFSET_REACH / travel, *_OFFSET_UNITS))
        self.flat = nn.Parameter(torch.zeros(datasets * len(IBUG) * 2))  # one axis, which exempts it from weight decay

    def forward(self) -> Tensor:
        """(2 * datasets, 68, 2): each dataset's offsets, then those of its mirrored views."""
        offsets = self.unit * self.flat.view(-1, len(IBUG), 2)
        order = torch.tensor(IBUG.mirror, device=offsets.device)
        flip = offsets.new_tensor([-1, 1])
        # The reference keeps only its lean to one side, which a network that is trained with mirroring cannot learn.
        is_reference = (torch.arange(len(offsets), device=offsets.device) == self.reference)[:, None, None]
        offsets = torch.where(is_reference, (offsets - offsets[:, order] * flip) / 2, offsets)
        return torch.stack([offsets, offsets[:, order] * flip], 1).flatten(0, 1)


def _distances(points: Tensor, target: Tensor) -> Tensor:
    return ((points - target).square().sum(-1) + 0.01).sqrt()


def _heatmap_loss(maps: Tensor, target: Tensor, size: int) -> Tensor:
    """(F, 68): the cells near a point should be hot and vote for it, and all cells' votes should average to it."""
    offsets = (target.detach().mT[..., None] - cell_centres(size, maps)[:, None]) / STRIDE
    near = (-1.5 * offsets.square().sum(1)).clamp_min(-40).softmax(-1)
    voting = (maps[:, 1:] - offsets).abs().sum(1) - 0.5 * maps[:, 0].log_softmax(-1)
    return (near * voting).sum(-1) + 0.3 * _distances(heatmap_points(maps, size)[1], target)


def _stage_loss(result: StageResult, target: Tensor, placed: Tensor, sight_weights: Tensor, size: int) -> Tensor:
    faces = len(target)
    estimate = result.estimate
    missed = _distances(estimate.points[:faces], target)
    log_spread = estimate.log_spread[:faces]
    by_point = missed + 0.1 * (missed.detach() / log_spread.exp() + log_spread)
    if estimate.maps is not None:
        by_point = by_point + _heatmap_loss(estimate.maps[:faces], target, size)
    is_face = (torch.arange(len(result.face_logit), device=target.device) < faces).float()
    return (
        (by_point * (placed + _GUESSED_WEIGHT * (1 - placed))).mean()
        + 0.5 * functional.binary_cross_entropy_with_logits(result.face_logit, is_face)
        + 0.5 * functional.binary_cross_entropy_with_logits(estimate.hidden_logit[:faces], 1 - placed, sight_weights)
    )


class DanLoss(nn.Module):
    """It holds all that is trained, and takes the tensors of a `Batch`."""

    def __init__(self, network: Dan, conventions: Conventions) -> None:
        super().__init__()
        self.network = network
        self.conventions = conventions
        self.lids = LidLoss(IBUG)

    def forward(self, images: Tensor, truth: Tensor, placed: Tensor, sight_weights: Tensor, ways: Tensor) -> Tensor:
        faces = len(truth)
        padded = functional.pad(truth, (0, 0, 0, 0, 0, len(images) - faces))
        results = self.network(images.float())
        losses = []
        for result, trunk in zip(results, self.network.trunks, strict=True):
            target = result.to_stage(padded)[:faces]
            if result is results[-1]:  # only here is the face upright, and only here do such small offsets matter
                target = target - trunk.face * self.conventions()[ways]
                losses.append(_LIDS_WEIGHT * self.lids(result.estimate.points[:faces], target, placed))
            losses.append(_stage_loss(result, target, placed, sight_weights, trunk.size))
        return torch.stack(losses).sum()
