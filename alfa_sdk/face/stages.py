"""The paper's two stages of a gaze network's training, whatever its data."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from torch import Tensor

from alfa_runtime.face.normalise import Normalisation
from alfa_sdk.adapter import factor, multiply_out
from alfa_sdk.face.embedded import NEWEST_LANDMARKS
from alfa_sdk.face.model import FaceConfig, read_model, save_model
from alfa_sdk.face.networks import GazeNet, Shape, convolutions
from alfa_sdk.face.recipe import IMAGENET, Recipe, started
from alfa_sdk.training import Stage, checkpoints_for, train_stage


@dataclass(frozen=True)
class Start:
    """The weights that training starts from."""

    network: GazeNet
    view: Normalisation | None
    """None until they have been trained on faces."""
    source: str
    licence: str

    @classmethod
    def of(cls, model: Path | None, recipe: Recipe, shape: Shape) -> "Start":
        """An earlier model, or else a new network of that shape."""
        if model:
            earlier, network = read_model(model)
            return cls(network, earlier.normalisation, f"({earlier.origin})", earlier.licence)
        network = started(partial(GazeNet, shape), recipe)
        if recipe.imagenet:
            return cls(network, None, IMAGENET, f"Apache-2.0; {IMAGENET} is BSD-3-Clause")
        return cls(network, None, "scratch", "Apache-2.0")


def dense_then_factored(
    start: Start,
    view: Normalisation,
    stages: tuple[Stage, Stage],
    batch: Callable[..., list[Tensor]],
    loss: Callable[..., Tensor],
    rank: int,
    out: Path,
    origin: str,
    licence: str,
) -> None:
    """Train dense, factor, train again and save. `batch` takes a step, and `after` how many."""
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
