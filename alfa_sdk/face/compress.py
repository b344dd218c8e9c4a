"""Truncates a dense model to its factors, and recovers its answers on unlabelled faces."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from alfa_runtime.angles import error_deg
from alfa_runtime.arrays import Image
from alfa_runtime.errors import AlfaError
from alfa_runtime.face.normalise import Normalisation
from alfa_sdk.adapter import factor, multiply_out
from alfa_sdk.data.renders import Renders
from alfa_sdk.devices import best_device
from alfa_sdk.face.degrade import degraded
from alfa_sdk.face.examples import gaze_example
from alfa_sdk.face.jitter import jittered
from alfa_sdk.face.model import FaceModel, answers, read_model, save_model
from alfa_sdk.face.networks import GazeNet, convolutions
from alfa_sdk.face.patches import patches_in
from alfa_sdk.face.truncate import truncated
from alfa_sdk.training import Stage, checkpoints_for, train_stage
from alfa_sdk.weights import weights_hash

MOST_FACES = 5000
_LEAST_FACES, _MOST_UNSEEN = 20, 300
_BATCH, _LEARNING_RATE, _FACTORING_BATCHES = 16, 4e-5, 24
_FEATURE_WEIGHT = 0.05


@dataclass(frozen=True)
class Faces:
    count: int
    patch: Callable[[int], Image | None]
    """None for a blink."""


@dataclass(frozen=True)
class Compressed:
    unseen: int
    """How many faces were kept out, to measure on."""
    truncated_deg: float
    recovered_deg: float
    """The mean angle to the dense model's answers, before the distillation and after it."""


def compress(model: Path, data: Path, out: Path, rank: int, steps: int) -> Compressed:
    config, teacher = read_model(model)
    if not config.dense and rank >= config.rank:
        raise AlfaError(f"{model} is at rank {config.rank} already. Give a lower --rank.")
    faces = _faces(data, config.normalisation)
    # The last, since faces that follow one another are often of one person.
    seen = faces.count - min(faces.count // 10, _MOST_UNSEEN)
    unseen = [each for n in range(seen, faces.count) if (each := faces.patch(n)) is not None]
    teacher = multiply_out(teacher).eval()
    run = f"{steps} steps at rank {rank} on {seen} faces, from {weights_hash(teacher)}"
    expected = answers(teacher, np.stack(unseen))

    def apart_deg(network: nn.Module) -> float:
        return float(error_deg(answers(network, np.stack(unseen)), expected).mean())

    batch = partial(_batch, faces, seen)
    samples = np.concatenate([batch(steps + n)[0] for n in range(_FACTORING_BATCHES)])
    student = truncated(teacher, rank, samples)
    before = apart_deg(student)
    teacher.fold_norms().requires_grad_(False).to(best_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
    with checkpoints_for(out, run) as checkpoints:
        stage = Stage("distilling", steps, _LEARNING_RATE)
        train_stage(student, stage, batch, partial(_loss, teacher), checkpoints)
        # Alfa expects an orthonormal U_d and slices in order of energy, which training has undone.
        factor(multiply_out(student), rank, convolutions)
        origin = f"distilled at rank {rank} on {seen} faces, from ({config.origin})"
        changes = {"rank": rank, "dense": False, "origin": origin}
        save_model(out, student, config.model_copy(update=changes))
    return Compressed(len(unseen), before, apart_deg(FaceModel.load(out).network))


def _faces(data: Path, view: Normalisation) -> Faces:
    if renders := Renders.in_folder(data):

        def rendered(number: int) -> Image | None:
            portrait = renders[number]
            return None if portrait.blinking else gaze_example(view, portrait, None)[0]

        faces = Faces(len(renders), rendered)
    else:
        patches = patches_in(data, view, MOST_FACES, progress=True)
        faces = Faces(len(patches), patches.__getitem__)
    if faces.count < _LEAST_FACES:
        raise AlfaError(
            f"{data} shows {faces.count} faces, and compressing needs {_LEAST_FACES}. Give a "
            "thousand photos if you can, or a folder from alfa render."
        )
    return faces


def _batch(faces: Faces, seen: int, step: int) -> list[Tensor]:
    rng = np.random.default_rng(step)
    patches: list[Image] = []
    while len(patches) < _BATCH:
        if (patch := faces.patch(int(rng.integers(seen)))) is not None:
            patches.append(_varied(patch, rng))
    return [torch.from_numpy(np.stack(patches))]


def _varied(patch: Image, rng: Generator) -> Image:
    """The teacher answers for whatever it is shown, so any change is free."""
    patch = cv2.flip(patch, 1) if rng.random() < 0.5 else patch
    if rng.random() < 0.5:
        patch = jittered(patch[None], np.zeros((1, 2)), rng)[0][0]
    return degraded(patch, rng, coarsest=2) if rng.random() < 0.15 else patch


def _loss(teacher: GazeNet, student: GazeNet, patches: Tensor) -> Tensor:
    """The answers, and the last features, which say far more a face and keep any other head."""
    student.eval()  # The batch norms keep the teacher's statistics.
    wanted, found = (each.features(each.standardised(patches)) for each in (teacher, student))
    apart = functional.mse_loss(found.float(), wanted.float()) / wanted.float().square().mean()
    return (
        functional.l1_loss(student.angles(found), teacher.angles(wanted)) + _FEATURE_WEIGHT * apart
    )
