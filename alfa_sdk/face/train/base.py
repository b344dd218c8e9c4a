"""What training each face network shares: faces, batches, initial weights and the two stages."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from safetensors.torch import load_file
from torch import Tensor, nn

from alfa_runtime.geometry.normalise import Normalisation
from alfa_sdk.adapter import factor, multiply_out
from alfa_sdk.data.augment.examples import Example
from alfa_sdk.data.embedded import NEWEST_LANDMARKS
from alfa_sdk.data.portraits import Portrait, RealFaces, Renders
from alfa_sdk.face.network import GazeNet, ResNet, Shape, convolutions
from alfa_sdk.face.weights import FaceConfig, read_model, save_model
from alfa_sdk.training.devices import require_one_process
from alfa_sdk.training.loop import Stage, checkpoints_for, train_stage
from alfa_sdk.training.pretrained import hub_weights
from alfa_sdk.training.settings import TrainingSettings

IMAGENET = "timm/resnet18.tv_in1k"

Maker = Callable[[Portrait, Generator | None], Example]
_REAL_SHARE = 0.62


@dataclass(frozen=True)
class InitialWeights:
    """The weights that training starts from."""

    network: GazeNet
    view: Normalisation | None
    """None until they have been trained on faces."""
    source: str
    licence: str

    @classmethod
    def of(cls, model: Path | None, settings: TrainingSettings, shape: Shape) -> "InitialWeights":
        """An earlier model, or else a new network of that shape."""
        if model:
            earlier, network = read_model(model)
            return cls(network, earlier.normalisation, f"({earlier.origin})", earlier.licence)
        network = initialised(partial(GazeNet, shape), settings)
        if settings.imagenet:
            return cls(network, None, IMAGENET, f"Apache-2.0; {IMAGENET} is BSD-3-Clause")
        return cls(network, None, "scratch", "Apache-2.0")


def dense_then_factored(
    start: InitialWeights,
    view: Normalisation,
    stages: tuple[Stage, Stage],
    batch: Callable[..., list[Tensor]],
    loss: Callable[..., Tensor],
    rank: int,
    out: Path,
    origin: str,
    licence: str,
) -> None:
    """Train dense, factor, train again and save. `batch` takes a step and an offset, `after`."""
    network, (dense, factored) = start.network, stages
    with checkpoints_for(out, origin) as checkpoints:
        train_stage(multiply_out(network), dense, batch, loss, checkpoints)
        # A layer no wider than the rank loses nothing to the SVD, and trains faster in one piece.
        multiply_out(factor(network, rank, convolutions), all_layers=False)
        train_stage(network, factored, partial(batch, after=dense.steps), loss, checkpoints)
        # Alfa expects an orthonormal U_d and slices in order of energy, which training has undone.
        factor(multiply_out(network), rank, convolutions)
        config = FaceConfig(
            shape=network.shape, rank=rank, normalisation=view, landmarks=NEWEST_LANDMARKS,
            origin=origin, licence=licence,
        )  # fmt: skip
        save_model(out, network, config)


def initialised[Runner: ResNet](kind: Callable[[], Runner], settings: TrainingSettings) -> Runner:
    torch.manual_seed(settings.seed)
    network = kind()
    if settings.imagenet:
        weights = load_file(hub_weights(IMAGENET))
        weights["conv1.weight"] = weights["conv1.weight"].flip(1)  # RGB to BGR
        del weights["fc.weight"], weights["fc.bias"]
        network.load_state_dict(weights, strict=False)
    for layer in network.children():
        if isinstance(layer, nn.Linear):
            nn.init.normal_(layer.weight, std=0.002)
            nn.init.zeros_(layer.bias)
    return network


@dataclass(frozen=True)
class TrainingFaces:
    """What a face network trains on."""

    renders: Renders
    validation: Renders
    real: RealFaces | None

    @classmethod
    def open(cls, renders: Path, real: Path | None) -> "TrainingFaces":
        require_one_process()
        return cls(*Renders.split(renders), RealFaces.in_folder(real) if real else None)

    def random(self, rng: Generator) -> Portrait:
        source = self.real if self.real and rng.random() < _REAL_SHARE else self.renders
        return source[int(rng.integers(len(source)))]

    def __str__(self) -> str:
        real = f" and {len(self.real)} model-labelled real" if self.real else ""
        return f"{len(self.renders)} rendered{real} faces"


def random_batch(
    example: Callable[[Generator], Example], settings: TrainingSettings, step: int, after: int = 0
) -> list[Tensor]:
    rng = np.random.default_rng([settings.seed, after + step])
    return stacked([example(rng) for _ in range(settings.batch)])


def all_batches(renders: Renders, maker: Maker) -> Iterator[list[Tensor]]:
    examples = (maker(renders[index], None) for index in range(len(renders)))
    while some := list(islice(examples, 32)):
        yield stacked(some)


def stacked(examples: Sequence[Example]) -> list[Tensor]:
    return [torch.from_numpy(np.stack(column)) for column in zip(*examples, strict=True)]
