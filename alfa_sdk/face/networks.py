"""The two networks of the face road. Both take (batch, height, width, 3) BGR from 0 to 255."""

import torch
from torch import Tensor, nn

from alfa_runtime.face.landmarks import CROP_PX, MEAN_FACE_MM
from alfa_sdk.adapter.factored import Dense
from alfa_sdk.face.resnet import ResNet, standardised


def convolutions(name: str, layer: Dense) -> bool:
    """The layers that the paper factors."""
    return isinstance(layer, nn.Conv2d)


class GazeNet(ResNet):
    """A normalised patch to (batch, 2): pitch and yaw in the virtual camera's axes, in radians."""

    def __init__(self) -> None:
        super().__init__()
        self.fc = nn.Linear(self.channels, 2)

    def forward(self, patches: Tensor) -> Tensor:
        pooled = self.features(standardised(patches)).mean((2, 3))
        with torch.autocast(pooled.device.type, enabled=False):
            return self.fc(pooled.float())


class LandmarkNet(ResNet):
    """A face crop to (batch, landmarks, 2) pixels, and (batch, 2) logits: a face; shut eyes.

    Every cell of the feature map votes for each landmark, with an offset from itself and a weight.
    """

    cells: Tensor
    STRIDE = 16

    def __init__(self) -> None:
        super().__init__(blocks=(1, 2, 2))
        self.votes = nn.Linear(self.channels, 3 * len(MEAN_FACE_MM))
        self.fc = nn.Linear(self.channels, 2)
        steps = torch.arange(0.0, CROP_PX, self.STRIDE)
        cells = torch.cartesian_prod(steps, steps).flip(1)[:, None]  # (cells, 1, 2), x then y
        self.register_buffer("cells", cells, persistent=False)

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        features = self.features(standardised(crops)).flatten(2).transpose(1, 2).float()
        with torch.autocast(features.device.type, enabled=False):
            votes = self.votes(features).unflatten(2, (-1, 3))  # (batch, cells, landmarks, 3)
            places = self.cells + self.STRIDE * votes[..., :2]
            return (places * votes[..., 2:].softmax(1)).sum(1), self.fc(features.mean(1))
