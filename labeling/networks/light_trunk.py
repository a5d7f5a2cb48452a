"""The light trunk: ResNet-18 to its third block, a heatmap with offsets, and attention between the points."""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from labeling.networks.dan import FEATURES, Estimate, Trunk, hidden_head, pixel_grid
from labeling.networks.resnet import ResNet, conv_block

STRIDE = 8
_WIDTH = 128


class _Attention(nn.Module):
    def __init__(self, width: int, heads: int = 4) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.merge = nn.Linear(width, width)
        self.mix = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(self, tokens: Tensor) -> Tensor:
        query, key, value = self.project(tokens).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        seen = (query @ key.mT * query.shape[-1] ** -0.5).softmax(-1) @ value
        tokens = tokens + self.merge(seen.transpose(1, 2).flatten(2))
        return cast(Tensor, tokens + self.mix(tokens))


def cell_centres(size: int, like: Tensor) -> Tensor:
    """(2, cells) positions of a heatmap's cells in the input's pixels."""
    return pixel_grid(size // STRIDE, like).flatten(0, 1).T * STRIDE


def heatmap_points(maps: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """The (B, L, cells) weights of a heatmap with offsets, and the (B, L, 2) points that they average to."""
    weights = maps[:, 0].softmax(-1)
    votes = cell_centres(size, maps)[:, None] + maps[:, 1:] * STRIDE
    return weights, (weights[:, None] * votes).sum(-1).mT


class LightTrunk(Trunk):
    canvas, canvas_face = 192, 104.0

    def __init__(self, points: int, first: bool) -> None:
        super().__init__(points, first)
        # The first stage only has to find the face's place and roll, so it looks at half the resolution.
        self.size, self.face = (80, 52.0) if first else (128, 96.0)
        self.hint_size = self.feature_size = self.size // 4
        self.resnet = ResNet(3)
        self.hints = None if first else nn.Conv2d(2, 64, 3, padding=1)
        self.places = nn.Parameter(0.1 * torch.randn((self.size // 16) ** 2, 256))
        self.context = _Attention(256)
        self.summary = nn.Sequential(nn.LayerNorm(256), nn.Linear(256, FEATURES), nn.ReLU())
        self.lateral = conv_block(256, _WIDTH, 1)
        self.fuse = conv_block(_WIDTH, _WIDTH)
        self.maps = nn.Conv2d(_WIDTH, 3 * points, 1)
        self.identities = nn.Parameter(0.3 * torch.randn(points, _WIDTH))
        self.describe = nn.Linear(_WIDTH + 64 + 2, _WIDTH)
        self.discuss = nn.Sequential(*(_Attention(_WIDTH) for _ in range(1 if first else 2)), nn.LayerNorm(_WIDTH))
        self.refine = nn.Linear(_WIDTH, 3)
        self.hidden = hidden_head(_WIDTH, 1)
        for layer in (self.maps, self.refine, self.hints):
            for parameter in layer.parameters() if layer else ():
                parameter.data *= 0.1

    def normalise(self, canvas: Tensor) -> Tensor:
        """Log grey, standardised on the face alone, so that neither darkness nor a bright ground matters."""
        face = (..., slice(56, 136), slice(60, 132))
        levels = (canvas + 0.7 * canvas[face].mean((2, 3), keepdim=True) + 1).log()
        deviation, mean = torch.std_mean(levels[face], (2, 3), keepdim=True)
        return 4 * torch.tanh((levels - mean) / (4 * deviation + 0.02))

    def forward(self, image: Tensor, hints: Tensor | None, shape: Tensor) -> Estimate:
        added = (
            self.hints(hints.contiguous(memory_format=torch.channels_last))
            if self.hints and hints is not None
            else None
        )
        fine, middle, coarse = self.resnet(image.contiguous(memory_format=torch.channels_last), added)
        tokens = self.context(coarse.flatten(2).mT + self.places.to(coarse.dtype))
        coarse = self.lateral(tokens.unflatten(1, coarse.shape[2:]).permute(0, 3, 1, 2))
        fused = self.fuse(middle + functional.interpolate(coarse, scale_factor=2))
        maps = self.maps(fused).flatten(2).float().contiguous().unflatten(1, (3, -1))
        weights, points = heatmap_points(maps, self.size)

        place = points.detach()
        detail = functional.grid_sample(fine.float(), place[:, None] * (2 / (self.size - 4)) - 1, align_corners=True)
        described = [weights.detach() @ fused.flatten(2).mT, detail[:, :, 0].mT, (place / self.size - 0.5) * 8]
        tokens_of_points = self.describe(torch.cat([part.to(fused.dtype) for part in described], 2))
        tokens_of_points = self.discuss(tokens_of_points + self.identities.to(fused.dtype))
        refined = self.refine(tokens_of_points).float()
        return Estimate(
            points=points + 2 * refined[..., :2],
            log_spread=refined[..., 2] + 1,
            hidden_logit=self.hidden(tokens_of_points).float()[..., 0],
            features=self.summary(tokens.mean(1)),
            maps=maps,
        )
