"""A loss on the eyes' shapes. An eye opens by a pixel or two, which the points' distances alone would trade away."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from landmarks.schemes import Scheme
from training.gtx.blink import lids_of

_SHUT = 0.16  # an eye's height over its width, below which it is taken for shut
_DOUBT = 0.025  # in the same unit: how gradually open turns into shut
_STATE_WEIGHT = 1.0
_SHUT_COST = 0.25  # beside an open eye's. Training shows shut eyes far more often than a camera does.


def eye_members(scheme: Scheme) -> Tensor:
    """(2, L): 1 for the points of the left eye, and of the right. A scheme need not have either."""
    members = torch.zeros(2, len(scheme))
    for row, eye in zip(members, ("left_eye", "right_eye"), strict=True):
        row[scheme.parts.get(eye, [])] = 1
    return members


class LidLoss(nn.Module):
    members: Tensor  # (2, L)
    heights: Tensor  # (E, L) gives the step from one lid to the other, for each eye that has lids
    widths: Tensor  # (E, L) and from one corner to the other

    def __init__(self, scheme: Scheme) -> None:
        super().__init__()
        lids = lids_of(scheme)
        heights, widths = torch.zeros(2, len(lids), len(scheme))
        for eye, (one, other) in enumerate(lids):
            heights[eye, one[1:-1]] = 1 / len(one[1:-1])
            heights[eye, other[1:-1]] = -1 / len(other[1:-1])
            widths[eye, one[0]] = 1
            widths[eye, one[-1]] = -1
        self.register_buffer("members", eye_members(scheme), persistent=False)
        self.register_buffer("heights", heights, persistent=False)
        self.register_buffer("widths", widths, persistent=False)

    def _shape_loss(self, misses: Tensor, weights: Tensor) -> Tensor:
        """The mean miss of the eyes' points, once each eye is centred."""
        centres = self.members @ misses / self.members.sum(1, keepdim=True).clamp_min(1)
        lengths = ((misses - self.members.T @ centres).square().sum(-1) + 0.005).sqrt()
        return (weights * lengths * self.members.sum(0)).sum(1).mean() / self.members.sum().clamp_min(1)

    def _log_odds_open(self, points: Tensor) -> Tensor:
        height = (self.heights @ points).norm(dim=-1)
        width = (self.widths @ points).norm(dim=-1).detach().clamp_min(2)
        log_odds: Tensor = (height / width - _SHUT) / _DOUBT
        return log_odds

    def _state_loss(self, points: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
        """The cross-entropy of open against shut, on the eyes whose points all count in full."""
        is_open = self._log_odds_open(truth.detach()).sigmoid()
        in_full = weights @ self.heights.abs().T > 1.99  # each lid's shares add up to 1
        costs = in_full * (_SHUT_COST + (1 - _SHUT_COST) * is_open)
        log_odds = self._log_odds_open(points)
        total = functional.binary_cross_entropy_with_logits(log_odds, is_open, costs, reduction="sum")
        return total / max(is_open.numel(), 1)

    def forward(self, points: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
        """For (B, L, 2) points in pixels, and (B, L) weights from 0 to 1. It is 0 for a scheme without eyes."""
        with torch.autocast(points.device.type, enabled=False):
            return self._shape_loss(points - truth, weights) + _STATE_WEIGHT * self._state_loss(points, truth, weights)
