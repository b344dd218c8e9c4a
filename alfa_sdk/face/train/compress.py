"""Truncates a dense model to its factors, and recovers its outputs on unlabelled faces."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from alfa_export.hooks import forward_hooks
from alfa_runtime.common.base import AlfaError, Array, Image
from alfa_runtime.common.progress import progress_bar
from alfa_runtime.face.fit.augment import jitter
from alfa_runtime.geometry.angles import error_deg
from alfa_runtime.geometry.normalise import Normalisation
from alfa_sdk.adapter import factor, multiply_out
from alfa_sdk.adapter.factored import layers_of
from alfa_sdk.data.augment.degrade import degrade
from alfa_sdk.data.augment.examples import gaze_example
from alfa_sdk.data.patches import patches_in
from alfa_sdk.data.portraits import Renders
from alfa_sdk.face.network import GazeNet, convolutions
from alfa_sdk.face.weights import FaceWeights, predict, read_model, save_model
from alfa_sdk.models.weights import weights_hash
from alfa_sdk.training.devices import best_device
from alfa_sdk.training.loop import Stage, checkpoints_for, train_stage

MOST_FACES = 5000
_LEAST_FACES, _MOST_UNSEEN = 20, 300
_BATCH, _LEARNING_RATE, _FACTORING_BATCHES = 16, 4e-5, 24
_FEATURE_WEIGHT = 0.05

_DAMPING = 0.01


@dataclass(frozen=True)
class _PatchSource:
    count: int
    patch: Callable[[int], Image | None]
    """None for a blink."""


@dataclass(frozen=True)
class Compressed:
    unseen: int
    """How many faces were kept out, to measure on."""
    truncated_deg: float
    recovered_deg: float
    """The mean angle to the dense model's outputs, before the distillation and after it."""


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
    expected = predict(teacher, np.stack(unseen))

    def apart_deg(network: nn.Module) -> float:
        return float(error_deg(predict(network, np.stack(unseen)), expected).mean())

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
    return Compressed(len(unseen), before, apart_deg(FaceWeights.load(out).network))


def _faces(data: Path, view: Normalisation) -> _PatchSource:
    if renders := Renders.in_folder(data):

        def rendered(number: int) -> Image | None:
            portrait = renders[number]
            return None if portrait.blinking else gaze_example(view, portrait, None)[0]

        faces = _PatchSource(len(renders), rendered)
    else:
        patches = patches_in(data, view, MOST_FACES, progress=True)
        faces = _PatchSource(len(patches), patches.__getitem__)
    if faces.count < _LEAST_FACES:
        raise AlfaError(
            f"{data} shows {faces.count} faces, and compressing needs {_LEAST_FACES}. Give a "
            "thousand photos if you can, or a folder from alfa render."
        )
    return faces


def _batch(faces: _PatchSource, seen: int, step: int) -> list[Tensor]:
    rng = np.random.default_rng(step)
    patches: list[Image] = []
    while len(patches) < _BATCH:
        if (patch := faces.patch(int(rng.integers(seen)))) is not None:
            patches.append(_varied(patch, rng))
    return [torch.from_numpy(np.stack(patches))]


def _varied(patch: Image, rng: Generator) -> Image:
    """Any augmentation is safe, since the teacher labels whatever it is shown."""
    patch = cv2.flip(patch, 1) if rng.random() < 0.5 else patch
    if rng.random() < 0.5:
        patch = jitter(patch[None], np.zeros((1, 2)), rng)[0][0]
    return degrade(patch, rng, coarsest=2) if rng.random() < 0.15 else patch


def _loss(teacher: GazeNet, student: GazeNet, patches: Tensor) -> Tensor:
    """Match the angles, and also the last features, which carry more signal and any other head."""
    student.eval()  # The batch norms keep the teacher's statistics.
    wanted, found = (each.features(each.standardised(patches)) for each in (teacher, student))
    apart = functional.mse_loss(found.float(), wanted.float()) / wanted.float().square().mean()
    return (
        functional.l1_loss(student.angles(found), teacher.angles(wanted)) + _FEATURE_WEIGHT * apart
    )


@torch.no_grad()
def truncated(teacher: GazeNet, rank: int, samples: Array) -> GazeNet:
    """A copy with each convolution cut to the rank slices that the predictions depend on.

    An SVD of the weights alone spends its rank on inputs that no face gives, and on outputs that
    change no prediction. This weighs both, over the typical patches in `samples`.
    """
    student = deepcopy(teacher)
    layers = layers_of(student, nn.Conv2d).values()
    norms = layers_of(student, nn.BatchNorm2d).values()
    moments = _moments(student, samples)
    for layer, norm in zip(progress_bar(layers, "factoring"), norms, strict=True):
        sums, sensitivity = moments[layer]
        mean = sums[-1, :-1] / sums[-1, -1]
        spread = sums[:-1, :-1] / sums[-1, -1] - mean.outer(mean)
        damping = _DAMPING * sensitivity.diag() + 1e-6 * sensitivity.diag().mean() + 1e-30
        root = torch.linalg.cholesky(sensitivity + damping.diag())
        kept = torch.linalg.eigh(root.T @ spread @ root).eigenvectors[:, -rank:]
        projection = torch.linalg.solve(root.T, kept) @ kept.T @ root.T
        layer.weight.copy_((projection @ layer.weight.flatten(1).double()).view_as(layer.weight))
        # What is dropped is replaced by its mean.
        norm.get_buffer("running_mean").sub_(mean - projection @ mean)
    return multiply_out(factor(student, rank, convolutions), all_layers=False)


@torch.enable_grad()
def _moments(network: GazeNet, samples: Array) -> dict[nn.Module, tuple[Tensor, Tensor]]:
    """For each convolution, the sums of [y, 1] [y, 1]ᵀ over its outputs y, and of g gᵀ over the
    gradients g of each prediction."""
    layers = list(layers_of(network, nn.Conv2d).values())
    outputs: list[Tensor] = []
    sums, sensitivities = ([torch.zeros((), dtype=torch.float64)] * len(layers) for _ in range(2))
    for batch in torch.from_numpy(samples).split(4):
        outputs.clear()
        with forward_hooks(layers, lambda _, x, y: outputs.append(y)):
            angles, *lids = network.with_lids(batch)
        sums = [
            each + _gram(functional.pad(_rows(y), (0, 1), value=1))
            for each, y in zip(sums, outputs, strict=True)
        ]
        for output in (*angles.T, *(each.sigmoid() / 4 for each in lids)):
            gradients = torch.autograd.grad(output.sum(), outputs, retain_graph=True)
            sensitivities = [
                each + _gram(_rows(g)) for each, g in zip(sensitivities, gradients, strict=True)
            ]
    return dict(zip(layers, zip(sums, sensitivities, strict=True), strict=True))


def _rows(features: Tensor) -> Tensor:
    return features.detach().movedim(1, 3).flatten(0, 2)


def _gram(rows: Tensor) -> Tensor:
    return (rows.T @ rows).double()
