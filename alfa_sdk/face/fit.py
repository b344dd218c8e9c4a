"""Trains adapters on one person's patches."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from alfa_runtime.angles import error_deg
from alfa_runtime.arrays import Array
from alfa_sdk.adapter import Adapter, AdapterConfig, inject, tuned
from alfa_sdk.adapter.alfa import Alfa
from alfa_sdk.adapter.factored import layers_of
from alfa_sdk.devices import best_device, device_of, fast_precision
from alfa_sdk.face.jitter import jittered
from alfa_sdk.face.model import FaceModel, answers
from alfa_sdk.person import learned_by
from alfa_sdk.watch import Watch

Loss = Callable[[nn.Module, Tensor, Tensor], Tensor]

RATES = {
    "alfa": 5e-5, "direct": 1e-4, "no-attention": 3e-6, "lora": 2e-4, "dora": 2e-4, "milora": 1e-4,
    "moslora": 2e-4, "melora": 2e-4, "spectral": 2e-5, "flora": 1e-3,
}  # fmt: skip
"""Each method's learning rate with dots, chosen on rendered people outside the benchmark."""


@dataclass(frozen=True)
class FitSettings:
    steps: int
    batch: int
    pace: float = 1
    """The share of the method's own rate that is taken."""
    learning_rate: float | None = None
    """In place of that."""
    jittered_share: float = 0.5
    """The rest are seen as they are, since that is how a stream will see them."""
    method: str | type[Adapter] = "alfa"
    config: AdapterConfig = field(default_factory=AdapterConfig)
    seed: int = 0


@dataclass(frozen=True)
class Fit:
    mixings: dict[str, Array]
    """Empty if only the offset is to be kept."""
    attention: dict[str, Array]
    offset: Array
    """The (pitch, yaw) to add to the answers."""
    measure: str
    before_deg: float
    after_deg: float
    objection: str | None
    """Why the fit should be rolled back, if it should."""
    expected_deg: float | None = None
    strays: Sequence[int] = ()
    """The photos that were left out."""
    verdict: str = "it passed its checks"
    """What to say of it if it is kept."""


def boost(name: str) -> float:
    """As in the paper, layer3 and layer4 learn ten times as fast."""
    return 10.0 if name.startswith(("layer3", "layer4")) else 1.0


class Fitter:
    """A copy of a model with adapters on it, and their optimiser."""

    def __init__(self, model: FaceModel, settings: FitSettings) -> None:
        self._settings = settings
        self.network = deepcopy(model.network)
        inject(self.network, settings.method, settings.config, seed=settings.seed).to(best_device())
        rate = settings.learning_rate or settings.pace * RATES[str(settings.method)]
        groups: dict[float, list[Tensor]] = {}
        for name, parameter in tuned(self.network).items():
            groups.setdefault(boost(name) * rate, []).append(parameter)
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

    def run(self, loss: Loss, patches: Array, angles: Array, watch: Watch) -> None:
        """A step costs the same however many patches there are: it takes the next few."""
        steps, batch = self._settings.steps, self._settings.batch
        rng = np.random.default_rng(self._settings.seed)
        passes = [rng.permutation(len(patches)) for _ in range(1 + steps * batch // len(patches))]
        order = np.concatenate(passes)[: steps * batch].reshape(steps, batch)
        # An L1 loss never settles by itself, so the rate falls to zero over the second half.
        schedule = torch.optim.lr_scheduler.LambdaLR(
            self._optimiser, lambda step: min(1, 2 * (1 - step / steps))
        )
        for chosen in watch.over(order, "fitting", steps):
            images, wanted = patches[chosen], angles[chosen].astype(np.float32)
            if (some := rng.random(batch) < self._settings.jittered_share).any():
                images[some], wanted[some] = jittered(images[some], wanted[some], rng)
            self.step(loss, images, wanted)
            schedule.step()

    def answers(self, patches: Array) -> Array:
        return answers(self.network, patches)

    def mixings(self) -> dict[str, Array]:
        return learned_by(self.network)

    @torch.no_grad()
    def attention(self) -> dict[str, Array]:
        """By layer, the (heads, d) mean weight of each slice, if the method is Alfa."""
        layers = layers_of(self.network, Alfa).items()
        return {name: layer.attention().mean(1).cpu().numpy() for name, layer in layers}


def label_loss(network: nn.Module, patches: Tensor, angles: Tensor) -> Tensor:
    return functional.l1_loss(network(patches), angles)


def mean_deg(first: Array, second: Array) -> float:
    return float(np.nan_to_num(error_deg(first, second), nan=180).mean())
