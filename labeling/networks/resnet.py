"""The first blocks of ResNet-18 on grey pictures, under the names that its ImageNet weights use."""

from typing import cast

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from landmarks.errors import CuratorError

IMAGENET_MODEL = "timm/resnet18.a1_in1k"


def conv_block(inputs: int, outputs: int, size: int = 3, dilation: int = 1) -> nn.Sequential:
    """A convolution that keeps the height and width, then batch normalisation and a ReLU."""
    conv = nn.Conv2d(inputs, outputs, size, padding=dilation * (size // 2), dilation=dilation, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class _Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1, self.bn1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False), nn.BatchNorm2d(outputs)
        shortcut = [nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)] if stride > 1 else []
        self.downsample = nn.Sequential(*shortcut)

    def forward(self, x: Tensor) -> Tensor:
        return cast(Tensor, self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_())).add_(self.downsample(x)).relu_())


def _pooled(x: Tensor) -> Tensor:
    """3x3 max pooling at stride 2. Torch's own also finds the maxima's places, which only training needs."""
    if x.requires_grad or torch.compiler.is_exporting():
        return nn.functional.max_pool2d(x, 3, 2, 1)
    rows = x[:, :, 0::2].maximum(x[:, :, 1::2])
    rows[:, :, 1:].clamp_(min=x[:, :, 1:-1:2])
    pooled = rows[..., 0::2].maximum(rows[..., 1::2])
    pooled[..., 1:].clamp_(min=rows[..., 1:-1:2])
    return pooled


class ResNet(nn.Module):
    def __init__(self, blocks: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(1, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
        self.blocks = blocks
        for block, width in enumerate((64, 128, 256)[:blocks], 1):
            self.add_module(
                f"layer{block}", nn.Sequential(_Residual(max(64, width // 2), width), _Residual(width, width))
            )

    def forward(self, image: Tensor, added: Tensor | None = None) -> list[Tensor]:
        """Each block's features, at strides 4, 8 and 16. `added` joins them at stride 4."""
        x = _pooled(self.bn1(self.conv1(image))).relu()
        features = [x if added is None else x + added]
        for block in range(1, self.blocks + 1):
            features.append(self.get_submodule(f"layer{block}")(features[-1]))
        return features[1:]


def start_from_imagenet(network: nn.Module) -> None:
    """Load ImageNet weights into every ResNet of a network. The first call downloads them from huggingface.co."""
    from huggingface_hub import hf_hub_download

    for trunk in network.modules():
        if isinstance(trunk, ResNet):
            try:
                weights = load_file(hf_hub_download(IMAGENET_MODEL, "model.safetensors"))
            except Exception as error:
                raise CuratorError(
                    f"cannot download {IMAGENET_MODEL} ({error}); start from another model, or without ImageNet"
                ) from error
            weights["conv1.weight"] = weights["conv1.weight"].sum(1, keepdim=True)
            trunk.load_state_dict({name: weights[name] for name in trunk.state_dict()})
