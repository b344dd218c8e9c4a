"""The face detector's network, and its training."""

from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from alfa_export.trace import trace
from alfa_runtime.common.atomic import write_file
from alfa_runtime.common.overwrite import NETWORK_PRODUCER
from alfa_runtime.face.detect import SEARCH_PX, Detector
from alfa_runtime.geometry.head import Crop
from alfa_sdk.face.train.base import TrainingFaces, random_batch
from alfa_sdk.face.train.scenes import CELL_PX, USUAL_SIDE_PX, Scenes
from alfa_sdk.training.loop import Stage, checkpoints_for, train_stage
from alfa_sdk.training.settings import TrainingSettings

_COARSER = 4
_MOST_BOXES = 256
_EMPTY_WEIGHT = 5
"""A real frame has far more cells with no face than a training scene has."""


def _layer(inputs: int, outputs: int, stride: int = 1, kernel: int = 3) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, 1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class DetectorNet(nn.Module):
    """(batch, 3, height, width) BGR from 0 to 255, to (batch, 5, rows, columns).

    Each cell has the logit of a face there; its centre's x and y from the cell's, in sides; the
    logarithm of its side over the usual one; and its roll.
    """

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            _layer(3, 16, 4, 6),
            _layer(16, 32, 2),
            _layer(32, 32),
            _layer(32, 64, 2),
            _layer(64, 64),
        )
        self.wide = nn.Sequential(_layer(64, 64, 2), _layer(64, 64), _layer(64, 64))
        self.head = nn.Sequential(_layer(64, 64), last := nn.Conv2d(64, 5, 1))
        assert last.bias is not None
        nn.init.normal_(last.weight, std=0.01)
        last.bias.data = torch.tensor([-4.0, 0, 0, 0, 0])

    def forward(self, pixels: Tensor) -> Tensor:
        fine = self.fine(pixels / 64 - 2)
        wide = functional.interpolate(self.wide(fine), scale_factor=2.0)
        return self.head(fine + wide[:, :, : fine.shape[2], : fine.shape[3]]).float()


class _Deployed(nn.Module):
    """The runtime's graph. It searches a smaller copy too, for the faces that are large."""

    def __init__(self, network: DetectorNet) -> None:
        super().__init__()
        self.network = network.eval()
        for layer in network.modules():
            if isinstance(layer, nn.Sequential) and isinstance(layer[1], nn.BatchNorm2d):
                layer[0], layer[1] = fuse_conv_bn_eval(layer[0], layer[1]), nn.Identity()  # type: ignore[type-var]

    def forward(self, frame: Tensor) -> Tensor:
        pixels = frame.permute(0, 3, 1, 2).float()
        coarse = functional.avg_pool2d(pixels, _COARSER)
        boxes = torch.cat([self._boxes(pixels, 1), self._boxes(coarse, _COARSER)], 1)
        return boxes[:, boxes[0, :, 0].topk(_MOST_BOXES).indices]

    def _boxes(self, pixels: Tensor, scale: int) -> Tensor:
        logit, x, y, size, roll = self.network(pixels).unbind(1)
        side = scale * USUAL_SIDE_PX * size.exp()
        cells = scale * CELL_PX * (torch.arange(logit.shape[1]) + 0.5) - 0.5
        columns = [logit.sigmoid(), cells + x * side, cells[:, None] + y * side, side, roll]
        return torch.stack(columns, 3).flatten(1, 2)


def train_detector(faces: TrainingFaces, out: Path, settings: TrainingSettings) -> float:
    """Train and export. Returns the share of unseen rendered faces that it finds."""
    torch.manual_seed(settings.seed)
    network = DetectorNet()
    batch = partial(random_batch, Scenes(faces), settings)
    stage = Stage("detector", settings.steps, settings.learning_rate)
    with checkpoints_for(out, f"{settings} on {faces}") as checkpoints:
        train_stage(network, stage, batch, _detector_loss, checkpoints)
        frame = torch.zeros(1, SEARCH_PX, SEARCH_PX, 3, dtype=torch.uint8)
        graph = trace(_Deployed(network), {"frame": frame}, ["faces"])
        graph.producer_name = NETWORK_PRODUCER
        write_file(out, graph.SerializeToString())
    detect, unseen = Detector(graph.SerializeToString()), faces.validation
    portraits = (unseen[number] for number in range(len(unseen)))
    found = sum(
        any(Crop.around(p.landmarks).fits(each.crop) for each in detect(p.image)) for p in portraits
    )
    return found / len(unseen)


def _detector_loss(network: DetectorNet, scenes: Tensor, cells: Tensor) -> Tensor:
    """`cells` are (batch, rows, columns, 5), as the network's; the first is 1, 0 or NaN."""
    found = network(scenes.permute(0, 3, 1, 2).float()).permute(0, 2, 3, 1)
    logits, face = found[..., 0], cells[..., 0]
    wanted = face.nan_to_num()
    # Most cells are plainly empty, and would drown the rest.
    focus = face.isfinite() * (0.02 + (logits.detach().sigmoid() - wanted).abs())
    focus = focus * torch.where(wanted > 0, 1, _EMPTY_WEIGHT)
    wrong = functional.binary_cross_entropy_with_logits(logits, wanted, focus, reduction="sum")
    residuals = (found - cells)[..., 1:].abs() @ found.new_tensor([3, 3, 2, 1])
    return (wrong + (residuals * wanted).sum()) / wanted.sum().clamp(min=1)
