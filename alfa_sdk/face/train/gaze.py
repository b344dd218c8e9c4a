"""Training the gaze network on rendered portraits and real faces."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from alfa_runtime.face.filter import SHUT
from alfa_runtime.geometry.angles import error_deg, to_angles, to_direction, unit
from alfa_runtime.geometry.head import head_pose
from alfa_runtime.geometry.normalise import Normalisation
from alfa_sdk.data.augment.degrade import noisy_pair
from alfa_sdk.data.augment.examples import Example, gaze_example
from alfa_sdk.data.augment.redirect import LidTravel, redirect_gaze
from alfa_sdk.data.portraits import PICTURES_A_PERSON, Portrait, RealPortrait
from alfa_sdk.face.network import GazeNet, Shape
from alfa_sdk.face.train.base import (
    InitialWeights,
    TrainingFaces,
    all_batches,
    dense_then_factored,
    random_batch,
)
from alfa_sdk.face.weights import FaceWeights
from alfa_sdk.training.loop import Stage
from alfa_sdk.training.settings import TrainingSettings

_CLOSURE_WEIGHT, _SHUT_WEIGHT = 0.5, 0.3

_SHARES = 0.33, 0.15, 0.08
_WEIGHTS = 1, 0.5, 0
_REACHES = 1, 0.4, 0.7
"""For three kinds of real face: their share of the pairs, the weight of their labels, and how far
their eyes are turned. The first look into the lens, the second have a teacher's gaze, and the third
have none, and teach only the change that a warp makes."""
_UNTOUCHED_SHARE, _TWIN_SHARE = 0.45, 0.12
_CHANGE_WEIGHT, _TWIN_WEIGHT = 2.2, 2.5
_MOST_TURN = np.radians([(-42, -34), (24, 34)])
"""Of the eyes in the head: the least and the most (pitch, yaw) that a warp may give."""


def train_gaze(
    faces: TrainingFaces, out: Path, settings: TrainingSettings, rank: int, earlier: Path | None
) -> float:
    """Train and save, and return the error on unseen rendered people, in degrees.

    An `earlier` model takes the place of the dense stage.
    """
    start = InitialWeights.of(earlier, settings, Shape())
    view, dense_steps = start.view or Normalisation(), 0 if earlier else settings.steps // 6
    origin = f"{settings.describe(str(faces), rank)}, from {start.source}"
    batch = partial(random_batch, partial(random_pair, view, faces), settings)
    stages = (
        Stage("dense", dense_steps, settings.learning_rate),
        Stage(
            "factored", settings.steps - dense_steps, settings.learning_rate, settings.steps // 6
        ),
    )
    dense_then_factored(start, view, stages, batch, _gaze_loss, rank, out, origin, start.licence)

    saved = FaceWeights.load(out).network
    errors = [
        error_deg(saved(x).numpy(), y.numpy())[closure[:, 0] <= SHUT]
        for x, y, closure in all_batches(faces.validation, partial(gaze_example, view))
    ]
    return float(np.concatenate(errors).mean())


def _gaze_loss(
    network: GazeNet, patches: Tensor, angles: Tensor, closure: Tensor, weights: Tensor
) -> Tensor:
    """All but `weights` are (batch, 2, ...) pairs. Those scale each error, and their change.

    Shut eyes keep their gaze label, so that a blink is not learned as a look down.
    """
    found, *lids = (each.unflatten(0, (-1, 2)) for each in network.with_lids(patches.flatten(0, 1)))
    residuals, shown = found - angles, closure <= SHUT
    each = (residuals.abs() * shown.float().clamp(min=_SHUT_WEIGHT)).mean(1)
    change = residuals.diff(dim=1)[:, 0].abs() * shown.all(1)
    loss = (weights[:, :1] * each + weights[:, 1:] * change).mean()
    for logits in lids:
        loss = loss + _CLOSURE_WEIGHT * functional.binary_cross_entropy_with_logits(logits, closure)
    return loss


def random_pair(view: Normalisation, faces: TrainingFaces, rng: Generator) -> Example:
    """Two patches of one person, their angles and closures, and the weights of two losses.

    Part of any error is the person's own offset, which no picture shows and a fit removes. It
    cancels in the difference between two of their pictures, so that loss is the less noisy one.
    """
    two, weight = _two_of_one_person(faces, rng)
    # Both are mirrored or neither, since a person's offset is mirrored with them.
    mirrored = rng.random() < 0.5
    examples = [gaze_example(view, face, rng, mirrored) for face in two]
    patches, angles, closures = map(np.stack, zip(*examples, strict=True))
    if rng.random() < _TWIN_SHARE:
        weights = np.array([weight, _TWIN_WEIGHT], np.float32)
        return noisy_pair(patches[0], rng), angles[[0, 0]], closures[[0, 0]], weights
    return patches, angles, closures, np.array([weight, _CHANGE_WEIGHT], np.float32)


def _two_of_one_person(faces: TrainingFaces, rng: Generator) -> tuple[list[Portrait], float]:
    kind = int(np.searchsorted(np.cumsum(_SHARES), rng.random()))
    if faces.real and kind < len(_SHARES):
        labels = faces.real.labels
        kinds = np.where(np.isnan(labels["direction"][:, 0]), 2, ~labels["at_lens"])
        if len(pool := np.flatnonzero((kinds == kind) & (labels["closure"] == 0))):
            face, travel = faces.real[int(rng.choice(pool))], LidTravel.random(rng)
            if np.isnan(face.direction[0]):
                face = replace(face, direction=-unit(head_pose(face.landmarks, face.lens).origin))
            moved = partial(_looking_elsewhere, face, _REACHES[kind], travel, rng)
            return [face if rng.random() < _UNTOUCHED_SHARE else moved(), moved()], _WEIGHTS[kind]
    renders = faces.renders
    start = rng.integers(len(renders)) // PICTURES_A_PERSON * PICTURES_A_PERSON
    numbers = start + rng.choice(PICTURES_A_PERSON, 2, replace=False)
    return [renders[int(n % len(renders))] for n in numbers], 1


def _looking_elsewhere(
    face: RealPortrait, reach: float, travel: LidTravel, rng: Generator
) -> RealPortrait:
    """Warp the eyes to a random gaze. It is mostly down, since a warp cannot add white below."""
    change = rng.triangular((-34, -28), (-3, 0), (16, 28)) * reach
    before = to_angles(face.direction)
    head = to_angles(-head_pose(face.landmarks, face.lens).rotation[:, 2])
    low, high = head + _MOST_TURN
    after = np.clip(before + np.radians(change), np.minimum(low, before), np.maximum(high, before))
    closure = min(rng.uniform(0.1, 1.3), 1) if rng.random() < 0.1 else 0
    return redirect_gaze(face, to_direction(after) - face.direction, travel, rng, closure)
