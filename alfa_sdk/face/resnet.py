"""ResNet-18 and its shorter kin, under torchvision's names so that published weights load."""

from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor, nn

from alfa_sdk.adapter import Factored


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample.append(nn.Conv2d(inputs, outputs, 1, stride, bias=False))
            self.downsample.append(nn.BatchNorm2d(outputs))

    def forward(self, inputs: Tensor) -> Tensor:
        inner = self.bn1(self.conv1(inputs)).relu_()
        return self.bn2(self.conv2(inner)).add_(self.downsample(inputs)).relu_()


class ResNet(nn.Module):
    def __init__(self, blocks: Sequence[int] = (2, 2, 2, 2)) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.maxpool = nn.MaxPool2d(3, 2, 1)
        self.stages = [f"layer{index + 1}" for index in range(len(blocks))]
        self.channels = 64
        for index, (name, count) in enumerate(zip(self.stages, blocks, strict=True)):
            width = 64 << index
            rest = (Block(width, width, 1) for _ in range(count - 1))
            self.add_module(
                name, nn.Sequential(Block(self.channels, width, 2 if index else 1), *rest)
            )
            self.channels = width

    def features(self, pixels: Tensor) -> Tensor:
        """(batch, 3, height, width) to (batch, channels, rows, columns)."""
        features = self.maxpool(self.bn1(self.conv1(pixels)).relu_())
        for name in self.stages:
            features = self.get_submodule(name)(features)
        return features

    @torch.no_grad()
    def fold_norms(self) -> Self:
        """Fold each batch norm into the convolution before it, in place, for inference or a fit.

        Only U_d is scaled, so a mixing matrix means the same before and after.
        """
        layer: nn.Module = self
        for name, module in list(self.named_modules()):
            if isinstance(module, nn.BatchNorm2d):
                assert module.running_var is not None
                assert module.running_mean is not None
                scale = module.weight * (module.running_var + module.eps).rsqrt()
                weight = layer.get_parameter("up" if isinstance(layer, Factored) else "weight")
                weight.mul_(scale.view(-1, *[1] * (weight.ndim - 1)))
                layer.bias = nn.Parameter(module.bias - scale * module.running_mean)
                self.set_submodule(name, nn.Identity())
            elif isinstance(module, Factored | nn.Conv2d) and not name.endswith(".base"):
                layer = module
        return self.eval()


def standardised(images: Tensor) -> Tensor:
    """(batch, height, width, 3) BGR from 0 to 255, to (batch, 3, height, width).

    Each image loses its own mean colour and contrast, and with them most of its exposure.
    """
    pixels = images.float().permute(0, 3, 1, 2)
    centred = pixels - pixels.mean((2, 3), keepdim=True)
    variance = (centred * centred).mean((2, 3), keepdim=True).mean(1, keepdim=True)
    return centred * (variance + 4).rsqrt()
