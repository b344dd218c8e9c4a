"""ResNets, under torchvision's names so that published weights load."""

from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor, nn

from alfa_sdk.adapter import Factored


class Block(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int, bottleneck: bool) -> None:
        super().__init__()
        self.outputs = 4 * width if bottleneck else width
        basic = [(inputs, width, 3, stride), (width, width, 3, 1)]
        narrow = [(inputs, width, 1, 1), (width, width, 3, stride), (width, self.outputs, 1, 1)]
        layers = narrow if bottleneck else basic
        self._last = len(layers)
        for number, (first, second, kernel, step) in enumerate(layers, 1):
            convolution = nn.Conv2d(first, second, kernel, step, kernel // 2, bias=False)
            self.add_module(f"conv{number}", convolution)
            self.add_module(f"bn{number}", nn.BatchNorm2d(second))
        self.downsample = nn.Sequential()
        if inputs != self.outputs:
            self.downsample.append(nn.Conv2d(inputs, self.outputs, 1, stride, bias=False))
            self.downsample.append(nn.BatchNorm2d(self.outputs))

    def forward(self, inputs: Tensor) -> Tensor:
        inner = inputs
        for number in range(1, self._last + 1):
            inner = getattr(self, f"bn{number}")(getattr(self, f"conv{number}")(inner))
            inner = (inner.add_(self.downsample(inputs)) if number == self._last else inner).relu_()
        return inner


class ResNet(nn.Module):
    def __init__(self, blocks: Sequence[int], bottleneck: bool = False) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.maxpool = nn.MaxPool2d(3, 2, 1)
        self.stages = [f"layer{index + 1}" for index in range(len(blocks))]
        self.channels = 64
        for index, (name, count) in enumerate(zip(self.stages, blocks, strict=True)):
            self.add_module(name, stage := nn.Sequential())
            for number in range(count):
                stride = 2 if index and not number else 1
                stage.append(block := Block(self.channels, 64 << index, stride, bottleneck))
                self.channels = block.outputs

    def features(self, pixels: Tensor) -> Tensor:
        """(batch, 3, height, width) to (batch, channels, rows, columns)."""
        features = self.maxpool(self.bn1(self.conv1(pixels)).relu_())
        for name in self.stages:
            features = self.get_submodule(name)(features)
        return features

    @torch.no_grad()
    def fold_norms(self) -> Self:
        """Fold each batch norm into the convolution before it, in place, for inference or a fit.

        V_base is not scaled, so a mixing matrix means the same before and after.
        """
        layer: nn.Module = self
        for name, module in list(self.named_modules()):
            if isinstance(module, nn.BatchNorm2d):
                assert module.running_var is not None
                assert module.running_mean is not None
                scale = module.weight * (module.running_var + module.eps).rsqrt()
                for part, weight in layer.named_parameters():
                    if part != "base.weight":
                        weight.mul_(scale.view(-1, *[1] * (weight.ndim - 1)))
                layer.bias = nn.Parameter(module.bias - scale * module.running_mean)
                self.set_submodule(name, nn.Identity())
            elif isinstance(module, Factored | nn.Conv2d) and not name.endswith((".base", ".rest")):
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
