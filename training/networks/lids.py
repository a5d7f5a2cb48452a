"""A loss on the eyes' shapes. An eye opens by a pixel or two, which the points' distances alone would trade away."""

import torch
from torch import Tensor, nn

from landmarks.schemes import Scheme


class LidLoss(nn.Module):
    members: Tensor  # (K, L) picks each point of an eye
    centring: Tensor  # (K, L) the same, less the mean of that eye's points

    def __init__(self, scheme: Scheme) -> None:
        super().__init__()
        identity = torch.eye(len(scheme))
        eyes = [identity[scheme.parts[eye]] for eye in ("left_eye", "right_eye") if eye in scheme.parts]
        self.register_buffer("members", torch.cat([identity[:0], *eyes]), persistent=False)
        self.register_buffer("centring", torch.cat([identity[:0], *(eye - eye.mean(0) for eye in eyes)]), False)

    def forward(self, misses: Tensor, weights: Tensor) -> Tensor:
        """(B, L, 2) misses in pixels and (B, L) weights -> the mean miss once each eye is centred; 0 without eyes."""
        with torch.autocast(misses.device.type, enabled=False):
            lengths = ((self.centring @ misses).square().sum(-1) + 0.005).sqrt()
            return (weights @ self.members.T * lengths).sum() / max(lengths.numel(), 1)
