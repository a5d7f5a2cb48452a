"""The Deep Alignment Network (Kowalski, Naruniec and Trzcinski 2017): stages, joined by connection layers.

Each stage sees the face re-aligned by the shape so far. From the second on, it also sees that shape's
heatmap and a feature image made from the stage before.
"""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

FEATURES = 256
_VISIBLE_LOGIT = -4.0


@dataclass
class Estimate:
    """What a trunk finds, in its own input's pixels."""

    points: Tensor  # (B, L, 2)
    log_spread: Tensor  # (B, L): the log of each point's expected distance from the truth
    hidden_logit: Tensor  # (B, L): the log odds that each point is out of sight
    features: Tensor  # (B, FEATURES)
    maps: Tensor | None = None  # (B, 3, L, cells): a heatmap with offsets, from trunks that have one


def _times(first: Tensor, second: Tensor) -> Tensor:
    """The product of complex numbers that are held as (..., 2), since ONNX has no complex type."""
    (a, b), (c, d) = first.unbind(-1), second.unbind(-1)
    return torch.stack([a * c - b * d, a * d + b * c], -1)


def _conjugate(numbers: Tensor) -> Tensor:
    return torch.stack([numbers[..., 0], -numbers[..., 1]], -1)


def _over(first: Tensor, second: Tensor) -> Tensor:
    return _times(first, _conjugate(second) / second.square().sum(-1, keepdim=True))


@dataclass
class StageResult:
    estimate: Estimate
    factor: Tensor  # (B, 1, 2) complex; the stage's pixel = factor * the canvas's pixel + shift
    shift: Tensor
    face_logit: Tensor  # (B,)

    def to_stage(self, points: Tensor) -> Tensor:
        """Points moved by this stage's similarity transform, into its own frame."""
        return _times(points, self.factor) + self.shift

    @property
    def points(self) -> Tensor:
        """On the canvas."""
        return _over(self.estimate.points - self.shift, self.factor)

    @property
    def spread(self) -> Tensor:
        return self.estimate.log_spread.exp() / self.factor.square().sum(-1).sqrt()


class Trunk(nn.Module):
    """A stage's network: (aligned picture, hints or None, the shape so far) -> Estimate."""

    canvas: ClassVar[int]  # the side of the picture that the whole network is given
    canvas_face: ClassVar[float]  # the face's size on it
    size: int  # the side of this stage's input
    face: float  # the face's size on it
    hint_size: int  # the side of the heatmap and the feature image
    feature_size: int  # the feature image's side before it is enlarged
    hidden: nn.Linear  # gives `Estimate.hidden_logit`

    def __init__(self, points: int, first: bool) -> None:
        super().__init__()

    def normalise(self, canvas: Tensor) -> Tensor:
        """(B, 1, canvas, canvas) grey levels -> the network's input."""
        raise NotImplementedError


def hidden_head(inputs: int, outputs: int) -> nn.Linear:
    """A layer that calls every point visible until it is trained, which also serves weights that lack it."""
    layer = nn.Linear(inputs, outputs)
    nn.init.zeros_(layer.weight)
    nn.init.constant_(layer.bias, _VISIBLE_LOGIT)
    return layer


def pixel_grid(size: int, like: Tensor) -> Tensor:
    """(size, size, 2) pixel positions, x and y."""
    steps = torch.arange(size, dtype=torch.float32, device=like.device)
    return torch.stack([steps[None].expand(size, size), steps[:, None].expand(size, size)], -1)


def heatmap(points: Tensor, size: int, radius: int = 8) -> Tensor:
    """1 / (1 + distance) in a window around each point, the largest where windows meet."""
    points = points.clamp(radius, size - 1 - radius) if radius < size / 8 else points
    steps = torch.arange(size, device=points.device)
    offsets = steps - points[..., None]
    squares = torch.where((steps - points[..., None].floor()).abs() <= radius, offsets**2, torch.inf)
    return 1 / (1 + (squares[:, :, 0, None, :] + squares[:, :, 1, :, None]).amin(1, keepdim=True).sqrt())


class _Stage(nn.Module):
    def __init__(self, trunk: Trunk, first: bool) -> None:
        super().__init__()
        self.trunk = trunk
        self.feature_image = None if first else nn.Linear(FEATURES, trunk.feature_size**2)
        self.is_face = nn.Linear(FEATURES, 1)

    def forward(self, canvas: Tensor, shape: Tensor, canonical: Tensor, features: Tensor | None) -> StageResult:
        trunk = self.trunk
        centre = shape.mean(1, keepdim=True)
        centred = shape - centre
        factor = _times(_conjugate(centred), canonical - canonical.mean(0)).sum(1, keepdim=True)
        factor = factor / centred.square().sum((1, 2), keepdim=True).clamp_min(1e-6)
        # A collapsed shape has no similarity; the stage then looks at the canvas as it is.
        usual = trunk.face / trunk.canvas_face
        scale = factor.norm(dim=-1, keepdim=True)
        factor = torch.where((scale > usual / 5) & (scale < usual * 5), factor, factor.new_tensor([usual, 0]))
        shift = canonical.mean(0) - _times(centre, factor)

        origins = _over(pixel_grid(trunk.size, canvas) - shift[:, None], factor[:, None])
        grid = origins * (2 / (trunk.canvas - 1)) - 1
        aligned = functional.grid_sample(canvas, grid, padding_mode="border", align_corners=True)
        moved = _times(shape, factor) + shift

        hints = None
        if self.feature_image is not None:
            image = self.feature_image(features).relu().view(-1, 1, trunk.feature_size, trunk.feature_size)
            marks = heatmap(moved * (trunk.hint_size / trunk.size), trunk.hint_size)
            hints = torch.cat([marks, functional.interpolate(image.float(), size=trunk.hint_size)], 1)
        estimate = trunk(aligned, hints, moved)
        return StageResult(estimate, factor, shift, self.is_face(estimate.features)[:, 0].float())


class Dan(nn.Module):
    initial: Tensor  # (L, 2): the mean shape on the canvas

    def __init__(self, trunk: type[Trunk], mean: Tensor, stages: int = 2) -> None:
        """`mean` is centred on 0 and of size 1."""
        super().__init__()
        self.canvas = trunk.canvas
        self.canvas_face = trunk.canvas_face
        self.register_buffer("initial", mean.float() * self.canvas_face + (self.canvas - 1) / 2)
        self.stages = nn.ModuleList(_Stage(trunk(len(mean), index == 0), index == 0) for index in range(stages))

    @property
    def trunks(self) -> list[Trunk]:
        return [stage.trunk for stage in self.stages if isinstance(stage, _Stage)]

    def forward(self, canvas: Tensor, count: int | None = None) -> list[StageResult]:
        """(B, 1, canvas, canvas) grey levels -> the results of the first `count` stages, or of all."""
        stages = [stage for stage in self.stages if isinstance(stage, _Stage)]
        canvas = stages[0].trunk.normalise(canvas)
        shape = self.initial.expand(len(canvas), -1, -1)
        features = None
        unit = (self.initial - (self.canvas - 1) / 2) / self.canvas_face
        results = []
        for stage in stages[:count]:
            result = stage(canvas, shape, unit * stage.trunk.face + (stage.trunk.size - 1) / 2, features)
            results.append(result)
            shape = result.points.detach()
            features = result.estimate.features.detach()
            if self.training:
                shape = self._disturbed(shape)
        return results

    def _disturbed(self, shape: Tensor) -> Tensor:
        """A stage is better on its training faces than on new ones. The next must not learn to rely on that."""
        current = torch.view_as_complex(shape.contiguous())
        centre = current.mean(1, keepdim=True)
        factor = 1 + 0.06 * torch.randn_like(centre)
        shift = 0.025 * self.canvas_face * torch.randn_like(centre)
        return torch.view_as_real((current - centre) * factor + centre + shift)
