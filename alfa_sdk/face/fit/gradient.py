"""Fits adapters to one person's patches by gradient descent."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from alfa_runtime.common.base import Array
from alfa_runtime.common.progress import SILENT, Progress
from alfa_runtime.face.fit.augment import jitter
from alfa_runtime.face.fit.base import FitResult, mean_error_deg, rate_multiplier
from alfa_sdk.adapter import Adapter, AdapterConfig, inject, tuned
from alfa_sdk.adapter.alfa import Alfa
from alfa_sdk.adapter.factored import layers_of
from alfa_sdk.face.weights import FaceWeights, predict
from alfa_sdk.models.weights import mixing_tensors
from alfa_sdk.training.devices import best_device, device_of, fast_precision

Loss = Callable[[nn.Module, Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class FitSettings:
    steps: int
    batch: int
    rate_share: float = 1
    """The share of the method's own learning rate to use."""
    learning_rate: float | None = None
    """A rate to use instead."""
    jittered_share: float = 0.5
    """The share of patches that are augmented. The rest stay as a stream will see them."""
    method: str | type[Adapter] = "alfa"
    config: AdapterConfig = field(default_factory=AdapterConfig)
    seed: int = 0


LABELLED = FitSettings(steps=40, batch=10)


class AdapterTuner:
    """A copy of a model with adapters on it, and their optimiser."""

    def __init__(self, model: FaceWeights, settings: FitSettings) -> None:
        self._settings = settings
        self.network = deepcopy(model.network)
        inject(self.network, settings.method, settings.config, seed=settings.seed).to(best_device())
        own_rate = next(iter(layers_of(self.network, Adapter).values())).learning_rate
        rate = settings.learning_rate or settings.rate_share * own_rate
        groups: dict[float, list[Tensor]] = {}
        for name, parameter in tuned(self.network).items():
            groups.setdefault(rate_multiplier(name) * rate, []).append(parameter)
        self._optimiser = torch.optim.AdamW(
            [{"params": each, "lr": own} for own, each in groups.items()], fused=True
        )

    @torch.enable_grad()
    def step(self, loss: Loss, patches: Array, angles: Array) -> None:
        self._optimiser.zero_grad()
        device = device_of(self.network)
        with fast_precision(device):
            value = loss(self.network, *(torch.from_numpy(x).to(device) for x in (patches, angles)))
        value.backward()
        self._optimiser.step()

    def run(self, loss: Loss, patches: Array, angles: Array, progress: Progress) -> None:
        """Train for the set number of steps, on shuffled and augmented batches."""
        steps, batch = self._settings.steps, self._settings.batch
        rng = np.random.default_rng(self._settings.seed)
        passes = [rng.permutation(len(patches)) for _ in range(1 + steps * batch // len(patches))]
        order = np.concatenate(passes)[: steps * batch].reshape(steps, batch)
        # An L1 loss never settles by itself, so the rate falls to zero over the second half.
        schedule = torch.optim.lr_scheduler.LambdaLR(
            self._optimiser, lambda step: min(1, 2 * (1 - step / steps))
        )
        for chosen in progress.track(order, "fitting", steps):
            images, wanted = patches[chosen], angles[chosen].astype(np.float32)
            if (some := rng.random(batch) < self._settings.jittered_share).any():
                images[some], wanted[some] = jitter(images[some], wanted[some], rng)
            self.step(loss, images, wanted)
            schedule.step()

    def predict(self, patches: Array) -> Array:
        return predict(self.network, patches)

    def mixings(self) -> dict[str, Array]:
        return mixing_tensors(self.network)

    @torch.no_grad()
    def attention(self) -> dict[str, Array]:
        """By layer, the (heads, d) mean weight of each slice, if the method is Alfa."""
        layers = layers_of(self.network, Alfa).items()
        return {name: layer.attention().mean(1).cpu().numpy() for name, layer in layers}


def label_loss(network: nn.Module, patches: Tensor, angles: Tensor) -> Tensor:
    return functional.l1_loss(network(patches), angles)


def fit_by_gradient(
    model: FaceWeights, settings: FitSettings, patches: Array, labels: Array, dots: Array,
    start: Array, progress: Progress,
) -> FitResult:  # fmt: skip
    tuner = AdapterTuner(model, settings)
    offset = tune_on_labels(tuner, patches, labels, start, progress)
    before, after = (mean_error_deg(x, labels) for x in (start, tuner.predict(patches) + offset))
    return FitResult(tuner.mixings(), offset, before, after, tuner.attention())


def tune_on_labels(
    tuner: AdapterTuner, patches: Array, labels: Array, start: Array, progress: Progress = SILENT
) -> Array:
    """Return the offset, which is the median of `labels - start`, and learn the rest."""
    offset = np.median(labels - start, axis=0)
    tuner.run(label_loss, patches, labels - offset, progress)
    return offset
