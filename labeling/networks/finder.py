"""The detector's network: a stride-8 heatmap of face centres, with each face's size and roll."""

from collections.abc import Callable
from typing import TypeVar, cast

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from labeling.networks.resnet import ResNet, conv_block
from landmarks.arrays import Array
from landmarks.detector_boxes import LOG_OFFSET
from training.networks.exporting import onnx_graph
from training.networks.fitting import load_weights

_WINDOW = 9  # pixels; a neighbourhood is two box filters of this side
_Planes = TypeVar("_Planes", Array, Tensor)


def _standardised(levels: _Planes, blur: Callable[[_Planes], _Planes], size: Callable[[_Planes], _Planes]) -> _Planes:
    levels = levels - blur(blur(levels))
    return levels / (1.3 * blur(blur(size(levels))) + 0.02)


def local_contrast(grey: Array) -> Array:
    """(H, W) log grey, standardised in each neighbourhood, so that a dark or back-lit face looks like any other."""
    levels: Array = cv2.log(grey.astype(np.float32) + LOG_OFFSET)
    return _standardised(levels, lambda plane: cv2.blur(plane, (_WINDOW, _WINDOW)), np.abs)


class Finder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.resnet = ResNet(2)
        outputs = nn.Conv2d(64, 6, 1)
        outputs.weight.data *= 0.1
        outputs.get_parameter("bias").data[0] = -4
        self.head = nn.Sequential(conv_block(128, 64, dilation=2), conv_block(64, 64), outputs)

    def forward(self, image: Tensor) -> Tensor:
        """(B, 1, H, W) -> (B, 6, H/8, W/8): logit, x and y offsets in cells, log size, cosine and sine of the roll."""
        return cast(Tensor, self.head(self.resnet(image)[-1]).float())


def _box_filter(planes: Tensor) -> Tensor:
    reach = _WINDOW // 2
    rows = functional.avg_pool2d(planes, (1, _WINDOW), 1, (0, reach), count_include_pad=False)
    return functional.avg_pool2d(rows, (_WINDOW, 1), 1, (reach, 0), count_include_pad=False)


class _OnLogGrey(Finder):
    """With `local_contrast` inside, in operators that phones' accelerators have. Core ML lacks Log and Abs."""

    def forward(self, image: Tensor) -> Tensor:
        return super().forward(_standardised(image, _box_filter, lambda levels: 2 * levels.relu() - levels))


def graph_of(weights: dict[str, Array]) -> bytes:
    """A stored network as an ONNX graph, from `log_grey` (1, 1, H, W) of any size to its `maps`."""
    network = _OnLogGrey()
    load_weights(network, weights)
    return onnx_graph(network, {"log_grey": torch.zeros(1, 1, 96, 128)}, ["maps"], {2: "rows", 3: "columns"})
