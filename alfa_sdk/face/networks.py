"""The gaze and the landmark network. Both take (batch, height, width, 3) BGR from 0 to 255."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from alfa_runtime.face.landmarks import CROP_PX, MEAN_FACE_MM
from alfa_runtime.records import Record
from alfa_sdk.adapter.factored import Dense
from alfa_sdk.face.resnet import ResNet, standardised
from alfa_sdk.hub import IMAGENET_DEVIATION, IMAGENET_MEAN

BINS = 90


def convolutions(name: str, layer: Dense) -> bool:
    """The layers that the paper factors."""
    return isinstance(layer, nn.Conv2d)


class Shape(Record):
    """The defaults are ours. The rest is for published models."""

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
        features = self.features(self.standardised(patches))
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
        bins = (2 * torch.arange(BINS, device=outputs.device) / BINS - 1) * torch.pi
        return (outputs.unflatten(1, (2, BINS)).softmax(2) * bins).sum(2)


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
