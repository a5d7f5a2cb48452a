"""The student's network: inverted residual blocks, a summary of the whole face, and a coarse heatmap for each point."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from training.cnn.settings import PATCH

STRIDE = 8  # patch pixels to a heatmap cell
_FINE = 48  # channels at that stride
_COARSE = 96  # at twice that
_SUMMARY = 192
POINT_LAYERS = ("heat", "vote_x", "vote_y", "shift_x", "shift_y", "hidden")  # each has one row for a point


def _conv(inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False), nn.BatchNorm2d(outputs)]


class Downsample(nn.Conv2d):
    """A depthwise convolution of stride 2."""

    def __init__(self, width: int) -> None:
        super().__init__(width, width, 3, 2, 1, groups=width, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        if not torch.is_grad_enabled():
            return super().forward(features)
        # The same sums. On a CPU the gradient of the strided form is ten times as slow.
        return functional.conv2d(features, self.weight, self.bias, 1, 1, 1, self.groups)[..., ::2, ::2]


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *_conv(width, width, 3, groups=width), *_conv(width, 2 * width, 1), nn.ReLU(), *_conv(2 * width, width, 1)
        )

    def forward(self, features: Tensor) -> Tensor:
        change: Tensor = self.layers(features)
        return features + change


class Output(NamedTuple):
    points: Tensor  # (B, L, 2) in the patch's pixels
    hidden: Tensor  # (B, L) log odds that a point is out of sight
    held: Tensor  # (B, 1) log odds that the points are on a face
    heat: Tensor  # (B, L, cells) logits
    votes: tuple[Tensor, Tensor]  # (B, L, cells) x and y, in cells from each cell to the point


class Network(nn.Module):
    """It keeps to operators that the neural engines of phones run."""

    cells: Tensor  # (cells, 2) where each heatmap cell lies in the patch

    def __init__(self, points: int) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            *(*_conv(1, 16, 3, 2), nn.ReLU(), *_conv(16, 32, 3, 2), nn.ReLU(), *_conv(32, _FINE, 3, 2), nn.ReLU()),
            *(Residual(_FINE), Residual(_FINE)),
        )
        self.coarse = nn.Sequential(
            *(Downsample(_FINE), nn.BatchNorm2d(_FINE), *_conv(_FINE, _COARSE, 1), nn.ReLU()),
            *(Residual(_COARSE), Residual(_COARSE)),
        )
        self.summary = nn.Sequential(
            *(*_conv(_COARSE, 32, 1), nn.ReLU(), nn.Flatten()),
            *(nn.Linear(32 * (PATCH // (2 * STRIDE)) ** 2, _SUMMARY), nn.ReLU()),
        )
        self.lateral = nn.Sequential(*_conv(_COARSE, _FINE, 1))
        self.context = nn.Linear(_SUMMARY, _FINE)
        self.merge = Residual(_FINE)
        self.heat = nn.Conv2d(_FINE, points, 1)
        self.vote_x = nn.Conv2d(_FINE, points, 1)
        self.vote_y = nn.Conv2d(_FINE, points, 1)
        self.shift_x = nn.Linear(_SUMMARY, points)
        self.shift_y = nn.Linear(_SUMMARY, points)
        self.hidden = nn.Linear(_SUMMARY, points)
        self.held = nn.Linear(_SUMMARY, 1)
        steps = torch.arange(0.0, PATCH, STRIDE)
        self.register_buffer("cells", torch.cartesian_prod(steps, steps).flip(1), persistent=False)

    def forward(self, patches: Tensor) -> Output:
        """(B, 1, PATCH, PATCH) toned grey levels, from 0 to 255."""
        fine = self.fine((patches - 128) / 36)
        coarse = self.coarse(fine)
        summary = self.summary(coarse)
        context = self.context(summary).reshape(-1, _FINE, 1, 1)
        merged = self.merge((fine + functional.interpolate(self.lateral(coarse), scale_factor=2) + context).relu())
        heat, vote_x, vote_y = (
            layer(merged).flatten(2).contiguous().float() for layer in (self.heat, self.vote_x, self.vote_y)
        )
        with torch.autocast(patches.device.type, enabled=False):  # positions need more digits than bfloat16 has
            summary = summary.float()
            weights = heat.softmax(-1)
            strides = weights.new_full((len(self.cells), 1), STRIDE)
            x = (weights * vote_x) @ strides + self.shift_x(summary).reshape(len(patches), -1, 1)
            y = (weights * vote_y) @ strides + self.shift_y(summary).reshape(len(patches), -1, 1)
            points = weights @ self.cells + torch.cat([x, y], 2)
            return Output(points, self.hidden(summary), self.held(summary), heat, (vote_x, vote_y))


class Answers(nn.Module):
    """The network as it is exported: points, hidden points and the confidence."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, patch: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        output = self.network(patch)
        return output.points, output.hidden, output.held
