"""Training the gaze network on rendered portraits and real faces."""

from functools import partial
from pathlib import Path

import numpy as np
from torch import Tensor
from torch.nn import functional

from alfa_runtime.angles import error_deg
from alfa_runtime.face.normalise import Normalisation
from alfa_runtime.face.steady import SHUT
from alfa_sdk.face.batches import Faces, all_batches, random_batch
from alfa_sdk.face.examples import gaze_example
from alfa_sdk.face.model import FaceModel
from alfa_sdk.face.networks import GazeNet, Shape
from alfa_sdk.face.pairs import random_pair
from alfa_sdk.face.recipe import Recipe
from alfa_sdk.face.stages import Start, dense_then_factored
from alfa_sdk.training import Stage

_CLOSURE_WEIGHT, _SHUT_WEIGHT = 0.5, 0.3


def train_gaze(faces: Faces, out: Path, recipe: Recipe, rank: int, earlier: Path | None) -> float:
    """Returns the error on unseen rendered people, in degrees.

    An `earlier` model takes the place of the dense stage.
    """
    start = Start.of(earlier, recipe, Shape())
    view, dense_steps = start.view or Normalisation(), 0 if earlier else recipe.steps // 6
    origin = f"{recipe.words(str(faces), rank)}, from {start.source}"
    batch = partial(random_batch, partial(random_pair, view, faces), recipe)
    stages = (
        Stage("dense", dense_steps, recipe.learning_rate),
        Stage("factored", recipe.steps - dense_steps, recipe.learning_rate, recipe.steps // 6),
    )
    dense_then_factored(start, view, stages, batch, _gaze_loss, rank, out, origin, start.licence)

    saved = FaceModel.load(out).network
    errors = [
        error_deg(saved(x).numpy(), y.numpy())[closure[:, 0] <= SHUT]
        for x, y, closure in all_batches(faces.validation, partial(gaze_example, view))
    ]
    return float(np.concatenate(errors).mean())


def _gaze_loss(
    network: GazeNet, patches: Tensor, angles: Tensor, closure: Tensor, weights: Tensor
) -> Tensor:
    """All but `weights` are (batch, 2, ...) pairs. Those weigh each miss, and their difference.

    Eyes that are shut, or partly so, still have their gaze, so that a blink is no look down.
    """
    found, *lids = (each.unflatten(0, (-1, 2)) for each in network.with_lids(patches.flatten(0, 1)))
    misses, shown = found - angles, closure <= SHUT
    each = (misses.abs() * shown.float().clamp(min=_SHUT_WEIGHT)).mean(1)
    change = misses.diff(dim=1)[:, 0].abs() * shown.all(1)
    loss = (weights[:, :1] * each + weights[:, 1:] * change).mean()
    for logits in lids:
        loss = loss + _CLOSURE_WEIGHT * functional.binary_cross_entropy_with_logits(logits, closure)
    return loss
