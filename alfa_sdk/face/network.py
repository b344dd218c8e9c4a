"""The gaze and landmark networks: ResNets under torchvision's names, so that its weights load.

Both take (batch, height, width, 3) BGR from 0 to 255.
"""

from collections.abc import Sequence
from typing import Annotated, Self

import torch
from pydantic import Field
from torch import Tensor, nn

from alfa_runtime.common.base import Record
from alfa_runtime.geometry.head import CROP_PX, MEAN_FACE_MM
from alfa_sdk.adapter import Factored
from alfa_sdk.adapter.factored import Dense
from alfa_sdk.training.pretrained import IMAGENET_DEVIATION, IMAGENET_MEAN

BINS = 90
BIN_ANGLES = (2 * torch.arange(BINS) / BINS - 1) * torch.pi
LEAST_VARIANCE = 4
_GRIDS = (4, 8), (3, 6), (2, 2), (1, 1)
"""The rows and columns to which each stage is pooled. A stored readout depends on them."""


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

    @property
    def convolutions(self) -> list[nn.Module]:
        return [getattr(self, f"conv{number}") for number in range(1, self._last + 1)]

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
        return self.stage_outputs(pixels)[-1]

    def stage_outputs(self, pixels: Tensor) -> list[Tensor]:
        outputs = [self.maxpool(self.bn1(self.conv1(pixels)).relu_())]
        for name in self.stages:
            outputs.append(self.get_submodule(name)(outputs[-1]))
        return outputs[1:]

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
    return centred * (variance + LEAST_VARIANCE).rsqrt()


def pooled(stage_outputs: Sequence[Tensor]) -> Tensor:
    """The (batch, features) from which the runtime learns: every stage, on a coarse grid.

    They are too coarse to show a face. Each stage has about the same norm.
    """
    parts = []
    for stage, grid in zip(stage_outputs, _GRIDS, strict=False):
        cell = [max(size // cells, 1) for size, cells in zip(stage.shape[2:], grid, strict=True)]
        part = nn.functional.avg_pool2d(stage.float(), (cell[0], cell[1])).flatten(1)
        parts.append(part * part.shape[1] ** -0.5)
    return torch.cat(parts, 1)


def convolutions(name: str, layer: Dense) -> bool:
    """Whether to factor a layer. The paper factors every convolution."""
    return isinstance(layer, nn.Conv2d)


class Shape(Record):
    """A gaze network's architecture. Values other than the defaults are for imported models."""

    blocks: tuple[Annotated[int, Field(ge=1, le=36)], ...] = Field(
        default=(2, 2, 2, 2), max_length=4
    )
    bottleneck: bool = False
    imagenet_pixels: bool = False
    """Whether pixels are scaled by ImageNet's mean and deviation, or else by the picture's own."""
    binned: bool = False
    """Whether each angle is the expected one of 90 bins round the circle."""
    lids: bool = True
    """Whether it also tells how far a blink has gone."""


class GazeNet(ResNet):
    """A normalised patch to (batch, 2): pitch and yaw in the virtual camera's axes, in radians."""

    def __init__(self, shape: Shape | None = None) -> None:
        self.shape = shape = shape or Shape()
        super().__init__(shape.blocks, shape.bottleneck)
        self.fc = nn.Linear(self.channels, 2 * BINS if shape.binned else 2)
        self.lids = nn.Linear(self.channels, 1) if shape.lids else None
        pixels = 255 * torch.tensor([IMAGENET_MEAN, IMAGENET_DEVIATION]).flip(1)
        self.register_buffer("imagenet", pixels[..., None, None], persistent=False)

    def forward(self, patches: Tensor) -> Tensor:
        return self.angles(self.features(self.standardised(patches)))

    def with_lids(self, patches: Tensor) -> tuple[Tensor, ...]:
        """The angles and, if it has that head, the (batch, 1) logit of the lids' closure."""
        return self.heads(self.features(self.standardised(patches)))

    def heads(self, features: Tensor) -> tuple[Tensor, ...]:
        with torch.autocast(features.device.type, enabled=False):
            lids = [self.lids(features.mean((2, 3)).float())] if self.lids else []
        return self.angles(features), *lids

    def standardised(self, patches: Tensor) -> Tensor:
        if not self.shape.imagenet_pixels:
            return standardised(patches)
        mean, deviation = self.get_buffer("imagenet")
        return (patches.float().permute(0, 3, 1, 2) - mean) / deviation

    def angles(self, features: Tensor) -> Tensor:
        with torch.autocast(features.device.type, enabled=False):
            outputs = self.fc(features.mean((2, 3)).float())
        if not self.shape.binned:
            return outputs
        return (outputs.unflatten(1, (2, BINS)).softmax(2) * BIN_ANGLES.to(outputs)).sum(2)


class LandmarkNet(ResNet):
    """A face crop to (batch, landmarks, 2) pixels, and (batch, 3) logits: a face is there; its eyes
    are shut; they are covered.

    Every cell of the feature map votes for each landmark, with an offset from itself and a weight.
    Any one cell can tell of a cover.
    """

    cells: Tensor
    STRIDE = 16

    def __init__(self) -> None:
        super().__init__(blocks=(1, 2, 2))
        self.votes = nn.Linear(self.channels, 3 * len(MEAN_FACE_MM))
        self.fc = nn.Linear(self.channels, 2)
        self.cover = nn.Linear(self.channels, 1)
        steps = torch.arange(0.0, CROP_PX, self.STRIDE)
        cells = torch.cartesian_prod(steps, steps).flip(1)[:, None]  # (cells, 1, 2), x then y
        self.register_buffer("cells", cells, persistent=False)

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        features = self.features(standardised(crops)).flatten(2).transpose(1, 2).float()
        with torch.autocast(features.device.type, enabled=False):
            votes = self.votes(features).unflatten(2, (-1, 3))  # (batch, cells, landmarks, 3)
            places = self.cells + self.STRIDE * votes[..., :2]
            covers = self.cover(features)
            flags = torch.cat([self.fc(features.mean(1)), (covers * covers.softmax(1)).sum(1)], 1)
            return (places * votes[..., 2:].softmax(1)).sum(1), flags
