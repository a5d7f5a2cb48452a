"""What the student's network is trained to lower."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from landmarks.schemes import Scheme
from training.cnn.network import STRIDE, Network, Output
from training.cnn.settings import FACE_SHARE, PATCH
from training.networks.lids import LidLoss

_LOST = 0.1 * FACE_SHARE * PATCH  # the mean error in pixels beyond which a face is lost
_KNEE = 3  # pixels; misses beyond it count less and less, so that hopeless views do not take the small network over
_HEATMAP_WEIGHT = 0.1
_LIDS_WEIGHT = 0.6
_LOGIT_WEIGHT = 0.4


def _heatmap_loss(output: Output, cells: Tensor, truth: Tensor) -> Tensor:
    """(B, L): the 3x3 cells around a point should be hot, and vote for it."""
    side = PATCH // STRIDE
    column, row = (truth / STRIDE).round().clamp(1, side - 2).long().chunk(2, -1)
    steps = torch.arange(-1, 2, device=truth.device)
    around = row * side + column + (side * steps[:, None] + steps).flatten()
    to_x = (truth[..., :1] - cells[around, 0]) / STRIDE
    to_y = (truth[..., 1:] - cells[around, 1]) / STRIDE
    near = (-1.5 * (to_x.square() + to_y.square())).clamp_min(-30).softmax(-1)
    misses = (output.votes[0].gather(2, around) - to_x).abs() + (output.votes[1].gather(2, around) - to_y).abs()
    return (near * (misses - 0.5 * output.heat.log_softmax(-1).gather(2, around))).sum(-1)


class StudentLoss(nn.Module):
    """It holds all that is trained, and takes the tensors of a `Batch`."""

    def __init__(self, network: Network, scheme: Scheme) -> None:
        super().__init__()
        self.network = network
        self.lids = LidLoss(scheme)

    def forward(self, patches: Tensor, truth: Tensor, weights: Tensor, hidden: Tensor, sight_weights: Tensor) -> Tensor:
        output = self.network(patches.float())
        with torch.autocast(patches.device.type, enabled=False):
            misses = output.points - truth
            distances = (misses.square().sum(-1) + 0.005).sqrt()
            heatmaps = _heatmap_loss(output, self.network.cells, truth)
            loss = (weights * (1.5 * _KNEE * (distances / _KNEE).log1p() + _HEATMAP_WEIGHT * heatmaps)).mean()
            loss = loss + _LIDS_WEIGHT * self.lids(output.points, truth, weights)
            # A picture of no face has no weight on any point, and so is never held.
            held = (weights * distances).sum(1, keepdim=True) < _LOST * weights.sum(1, keepdim=True)
            held_loss = functional.binary_cross_entropy_with_logits(output.held, held.float())
            hidden_loss = functional.binary_cross_entropy_with_logits(output.hidden, hidden, sight_weights)
            return torch.as_tensor(loss + _LOGIT_WEIGHT * (held_loss + hidden_loss))
