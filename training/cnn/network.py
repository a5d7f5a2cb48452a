"""The student's network: inverted residual blocks, a coarse heatmap for each point, and a closer look at the eyes."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from landmarks.schemes import Scheme
from training.cnn.settings import PATCH
from training.networks.lids import eye_members

STRIDE = 8  # patch pixels to a heatmap cell
_FINE = 48  # channels at that stride
_COARSE = 96  # at twice that
_SUMMARY = 192
_EYE_WIDTH, _EYE_HEIGHT = 24, 16  # pixels of the patch around an eye
_EYE_FEATURES = 96
# Each has one row for a point.
POINT_LAYERS = ("heat", "vote_x", "vote_y", "shift_x", "shift_y", "hidden", "eyes.x", "eyes.y")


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


def _interpolation(centres: Tensor, size: int) -> Tensor:
    """(B, 2, 1) places along an axis of the patch -> (B, 2, size, PATCH) weights of the pixels around them."""
    around = torch.arange(size, device=centres.device)[:, None] - (size - 1) / 2
    gaps = centres.reshape(-1, 2, 1, 1) + (around - torch.arange(PATCH, device=centres.device))
    return (1 + gaps - 2 * gaps.relu()).relu()  # 1 - |gaps|; Core ML has no Abs


class Standardise(nn.Module):
    """Instance normalisation, for which phones have no operator."""

    def forward(self, crops: Tensor) -> Tensor:
        whole = crops.shape[2:]
        centred = crops - functional.avg_pool2d(crops, whole)
        return centred / (functional.avg_pool2d(centred * centred, whole) + 0.1).sqrt()


class EyeRefiner(nn.Module):
    """Places each eye's points from a crop around it. A lid moves by a pixel or two, which the heatmaps hardly see."""

    members: Tensor  # (2, L) 1 for each eye's points
    means: Tensor  # (2, L) the same, as shares of the eye's centre
    others: Tensor  # (L, 1) 1 for the points of neither eye

    def __init__(self, scheme: Scheme) -> None:
        super().__init__()
        self.crop = nn.Sequential(
            Standardise(),  # eyes often lie in shadow
            *(nn.Conv2d(1, 32, 5, 2, 2), nn.ReLU(), nn.Conv2d(32, 32, 1), nn.ReLU()),
            *(nn.Conv2d(32, 32, 3, 2, 1), nn.ReLU(), nn.Flatten()),
            nn.Linear(32 * (_EYE_WIDTH // 4) * (_EYE_HEIGHT // 4), _EYE_FEATURES),
        )
        self.context = nn.Linear(_SUMMARY, 2 * _EYE_FEATURES)
        self.x = nn.Linear(_EYE_FEATURES, len(scheme))
        self.y = nn.Linear(_EYE_FEATURES, len(scheme))
        members = eye_members(scheme)
        self.register_buffer("members", members, persistent=False)
        self.register_buffer("means", members / members.sum(1, keepdim=True).clamp_min(1), persistent=False)
        self.register_buffer("others", 1 - members.sum(0)[:, None], persistent=False)

    def forward(self, patches: Tensor, summary: Tensor, rough: Tensor) -> Tensor:
        """The (B, L, 2) `rough` points, with those of the eyes placed anew."""
        count = len(rough)
        x, y = (self.means @ rough).chunk(2, 2)  # (B, 2, 1) each
        crops = _interpolation(y.detach(), _EYE_HEIGHT) @ patches @ _interpolation(x.detach(), _EYE_WIDTH).mT
        features = self.crop(crops.reshape(-1, 1, _EYE_HEIGHT, _EYE_WIDTH))
        features = (features + self.context(summary).reshape(features.shape)).relu()
        by_eye = [centre + layer(features).reshape(count, 2, -1) for centre, layer in ((x, self.x), (y, self.y))]
        placed = [(self.members * axis).mT @ rough.new_ones(2, 1) for axis in by_eye]
        return self.others * rough + torch.cat(placed, 2)


class Output(NamedTuple):
    points: Tensor  # (B, L, 2) in the patch's pixels
    hidden: Tensor  # (B, L) log odds that a point is out of sight
    held: Tensor  # (B, 1) log odds that the points are on a face
    heat: Tensor  # (B, L, cells) logits
    votes: tuple[Tensor, Tensor]  # (B, L, cells) x and y, in cells from each cell to the point


class Network(nn.Module):
    """It keeps to operators that the neural engines of phones run."""

    cells: Tensor  # (cells, 2) where each heatmap cell lies in the patch

    def __init__(self, scheme: Scheme) -> None:
        super().__init__()
        points = len(scheme)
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
        self.eyes = EyeRefiner(scheme)
        steps = torch.arange(0.0, PATCH, STRIDE)
        self.register_buffer("cells", torch.cartesian_prod(steps, steps).flip(1), persistent=False)

    def forward(self, patches: Tensor) -> Output:
        """(B, 1, PATCH, PATCH) toned grey levels, from 0 to 255."""
        patches = (patches - 128) / 36
        fine = self.fine(patches)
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
            votes = torch.cat([(weights * vote_x) @ strides, (weights * vote_y) @ strides], 2)
            shifts = torch.cat(
                [layer(summary).reshape(len(patches), -1, 1) for layer in (self.shift_x, self.shift_y)], 2
            )
            points = self.eyes(patches, summary, weights @ self.cells + votes) + shifts
            return Output(points, self.hidden(summary), self.held(summary), heat, (vote_x, vote_y))


class Answers(nn.Module):
    """The network as it is exported: points, hidden points and the confidence."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, patch: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        output = self.network(patch)
        return output.points, output.hidden, output.held
