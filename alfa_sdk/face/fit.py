"""Fits Alfa's adapters to one person's patches, with or without labels."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from alfa_runtime.angles import error_deg
from alfa_runtime.arrays import Array
from alfa_runtime.profile import CORRECTION
from alfa_runtime.progress import progress_bar
from alfa_sdk.adapter import Alfa, AlfaConfig, inject
from alfa_sdk.devices import best_device, device_of
from alfa_sdk.face.jitter import jittered
from alfa_sdk.face.model import Corrected, FaceModel, answers
from alfa_sdk.person import learned_by

Loss = Callable[[nn.Module, Tensor, Tensor], Tensor]

_FLIP_YAW = np.array([1, -1], np.float32)


@dataclass(frozen=True)
class FitSettings:
    steps: int
    batch: int
    learning_rate: float
    """As in the paper, layer3 and layer4 take ten times this."""
    jittered_share: float = 0.5
    """The rest are seen as they are, since that is how a stream will see them."""
    alfa: AlfaConfig = field(default_factory=AlfaConfig)
    seed: int = 0


LABELLED = FitSettings(steps=40, batch=10, learning_rate=5e-5)
UNLABELLED = FitSettings(steps=20, batch=5, learning_rate=1e-5)


@dataclass(frozen=True)
class Fit:
    tensors: dict[str, Array]
    measure: str
    before_deg: float
    after_deg: float
    objection: str | None
    """Why the fit should be rolled back, if it should."""


class Fitter:
    """A copy of a model with adapters on it, and their optimiser."""

    def __init__(self, model: FaceModel, settings: FitSettings, kind: type[Alfa] = Alfa) -> None:
        self._settings = settings
        generator = torch.Generator().manual_seed(settings.seed)
        self._adapted = inject(deepcopy(model.network), settings.alfa, generator, kind)
        self.network = Corrected(self._adapted, torch.zeros(2, 3)).to(best_device())
        groups: dict[int, list[Tensor]] = {1: [], 10: []}
        for name, parameter in self._adapted.named_parameters():
            if parameter.requires_grad:
                groups[10 if name.startswith(("layer3", "layer4")) else 1].append(parameter)
        self._optimiser = torch.optim.AdamW(
            [
                {"params": each, "lr": boost * settings.learning_rate}
                for boost, each in groups.items()
            ],
            fused=True,
        )

    @torch.enable_grad()
    def step(self, loss: Loss, patches: Array, angles: Array) -> None:
        self._optimiser.zero_grad()
        batch = (torch.from_numpy(each).to(device_of(self.network)) for each in (patches, angles))
        loss(self.network, *batch).backward()
        self._optimiser.step()

    def run(self, loss: Loss, patches: Array, angles: Array, progress: bool) -> None:
        """A step costs the same however many patches there are: it takes the next few."""
        steps, batch = self._settings.steps, self._settings.batch
        rng = np.random.default_rng(self._settings.seed)
        passes = [rng.permutation(len(patches)) for _ in range(1 + steps * batch // len(patches))]
        order = np.concatenate(passes)[: steps * batch].reshape(steps, batch)
        # An L1 loss never settles by itself, so the rate falls to zero over the second half.
        schedule = torch.optim.lr_scheduler.LambdaLR(
            self._optimiser, lambda step: min(1, 2 * (1 - step / steps))
        )
        for chosen in progress_bar(order, "fitting", show=progress):
            images, wanted = patches[chosen], angles[chosen].astype(np.float32)
            if (some := rng.random(batch) < self._settings.jittered_share).any():
                images[some], wanted[some] = jittered(images[some], wanted[some], rng)
            self.step(loss, images, wanted)
            schedule.step()

    def tensors(self) -> dict[str, Array]:
        return learned_by(self._adapted) | {CORRECTION: self.network.correction.cpu().numpy()}


def label_loss(network: nn.Module, patches: Tensor, angles: Tensor) -> Tensor:
    return functional.l1_loss(network(patches), angles)


def symmetry_loss(network: nn.Module, patches: Tensor, anchors: Tensor, hold: float = 1) -> Tensor:
    """The paper's equation 11, and a term that holds the answers near `anchors`.

    Alone (`hold=0`) it is zero for a model that always answers "straight ahead".
    """
    plain, mirrored = network(torch.cat([patches, patches.flip(2)])).chunk(2)
    mirrored = mirrored * mirrored.new_tensor(_FLIP_YAW)
    drift = functional.l1_loss((plain + mirrored) / 2, anchors)
    return functional.l1_loss(plain, mirrored) + 2 * hold * drift


def fit_labelled(
    model: FaceModel, patches: Array, labels: Array, settings: FitSettings, progress: bool = False
) -> Fit:
    """A constant offset goes into the output correction, and the adapters learn what is left."""
    fitter, start = Fitter(model, settings), answers(model.network, patches)
    fitter.network.correction[:, 2].copy_(torch.from_numpy(np.median(labels - start, axis=0)))
    fitter.run(label_loss, patches, labels, progress)
    before, after = (_mean_deg(each, labels) for each in (start, answers(fitter.network, patches)))
    objection = None if after < before else "it did not bring the answers closer to the dots"
    return Fit(fitter.tensors(), "Error on those photos", before, after, objection)


def fit_unlabelled(
    model: FaceModel, patches: Array, settings: FitSettings, progress: bool = False
) -> Fit:
    """Make the answers to a photo and to its mirror image agree, at the mean of the model's two."""
    anchors, before = _mirror_mean(model.network, patches)
    fitter = Fitter(model, settings)
    fitter.run(symmetry_loss, patches, anchors, progress)
    fitted, after = _mirror_mean(fitter.network, patches)
    objection = unlabelled_objection(anchors, fitted, before, after)
    return Fit(fitter.tensors(), "Disagreement with their mirror images", before, after, objection)


def unlabelled_objection(anchors: Array, fitted: Array, before: float, after: float) -> str | None:
    """The signs of harm that show without labels. Angles are (n, 2), and the rest degrees."""
    spread, fitted_spread = (_mean_deg(each, each.mean(0)) for each in (anchors, fitted))
    if not after < 0.8 * before:
        return "it did not make the answers more symmetric"
    if (shift := _mean_deg(anchors.mean(0), fitted.mean(0))) > 0.5:
        return f"it moved the mean gaze by {shift:.1f} deg, which symmetry cannot justify"
    if fitted_spread < 0.95 * spread - 0.1:
        return f"it shrank the spread of the answers from {spread:.1f} to {fitted_spread:.1f} deg"
    return None


def _mirror_mean(network: nn.Module, patches: Array) -> tuple[Array, float]:
    """The mean of each patch's answer and its mirror image's, and the degrees between the two."""
    plain = answers(network, patches)
    mirrored = answers(network, patches[:, :, ::-1].copy()) * _FLIP_YAW
    return (plain + mirrored) / 2, _mean_deg(plain, mirrored)


def _mean_deg(first: Array, second: Array) -> float:
    return float(np.nan_to_num(error_deg(first, second), nan=180).mean())
