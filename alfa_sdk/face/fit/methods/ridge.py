"""Solves for each layer's M in closed form, from photos with dots.

To first order the predictions are linear in every M, so the fit is a ridge regression on their
Jacobian. That takes two backward passes, and gives the leave-one-out error in closed form too.
"""

from collections.abc import Mapping
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor, nn

from alfa_export.hooks import forward_hooks
from alfa_runtime.common.base import Array
from alfa_runtime.formats.profile import mixing_name
from alfa_sdk.adapter import Factored
from alfa_sdk.adapter.factored import layers_of
from alfa_sdk.data.augment.degrade import jitter
from alfa_sdk.face.fit.base import FitResult, FitSettings, mean_error_deg, rate_multiplier
from alfa_sdk.face.weights import FaceWeights, predict
from alfa_sdk.models.progress import SILENT, Progress
from alfa_sdk.training.devices import fast_precision

_LEAST_VIEWS, _MOST_VIEWS = 20, 120
_MOST_JACOBIAN_ENTRIES = 60_000_000
_AT_ONCE = 10
_NOISE_SHARE = 0.02
_FREE = 100
"""The offset's variance, beside that of all the layers."""
_LEAST_DOTS = 3
_USUAL_DEG, _USUAL_DOTS = 2.0, 2.5


def fit_by_ridge(
    model: FaceWeights, patches: Array, labels: Array, dots: Array, start: Array,
    settings: FitSettings, progress: Progress,
) -> FitResult:  # fmt: skip
    ridge = Ridge(model.network, patches, labels, dots, settings.seed, progress.part(0, 0.8))
    (mixings, offset), expected = ridge.solved(), None
    if (count := len(np.unique(ridge.dots))) >= _LEAST_DOTS:
        # Few dots are a small sample, and leaving out a corner tests extrapolation, which new dots
        # seldom need. So the estimate is shrunk toward the usual error, less so with more dots.
        prior = _USUAL_DOTS / count
        expected = prior * _USUAL_DEG + (1 - prior) * ridge.left_out_deg()
    after = mean_error_deg(ridge.predict(mixings, patches) + offset, labels)
    return FitResult(mixings, offset, mean_error_deg(start, labels), after, expected_deg=expected)


class Ridge:
    def __init__(
        self,
        network: nn.Module,
        patches: Array,
        labels: Array,
        dots: Array,
        seed: int = 0,
        progress: Progress = SILENT,
    ) -> None:
        """`labels` are (n, 2) angles, and `dots` is each photo's dot's number."""
        # A copy, since it is changed and another thread may be fitting too.
        self._network = network = deepcopy(network)
        layers = layers_of(network, Factored).items()
        self._layers = {name: (layer, layer.up.clone()) for name, layer in layers}
        self._ranks = {name: layer.rank for name, layer in layers}
        multipliers = torch.cat(
            [torch.full((d * d,), rate_multiplier(name)) for name, d in self._ranks.items()]
        )
        most = min(_MOST_VIEWS, max(_MOST_JACOBIAN_ENTRIES // (2 * len(multipliers)), 2))
        chosen = _photos_to_view(dots, min(max(2 * len(dots), _LEAST_VIEWS), most))
        self._views, self._labels, self.dots = patches[chosen], labels[chosen], dots[chosen]
        self._plain = plain = min(len(dots), len(chosen) // 2)
        self._views[plain:], self._labels[plain:] = jitter(
            self._views[plain:], self._labels[plain:], np.random.default_rng(seed)
        )

        self._jacobian = jacobian = torch.empty(2 * len(chosen), len(multipliers))
        found, batches = [], torch.from_numpy(self._views).split(_AT_ONCE)
        for number, batch in enumerate(progress.track(batches, "fitting", len(batches))):
            found.append(_write_jacobian(network, batch, jacobian[2 * _AT_ONCE * number :]))
        self._residuals = self._labels - torch.cat(found).numpy()
        # As in Adam, each entry's gradient is divided by its typical size.
        self._scales = (
            multipliers / (torch.einsum("ij,ij->j", jacobian, jacobian).sqrt() + 1e-12)
        ).sqrt()
        jacobian *= self._scales
        kernel = (jacobian @ jacobian.T).double().numpy()
        self._size = kernel.diagonal().mean() + 1e-30
        self._kernel = kernel / self._size
        offset = _FREE * np.tile(np.eye(2), (len(chosen), len(chosen)))
        self._inverse = np.linalg.inv(self._kernel + offset + _NOISE_SHARE * np.eye(len(kernel)))

    def solved(self) -> tuple[dict[str, Array], Array]:
        """Each M, and the offset. A second solve corrects for what is not linear."""
        weights, _ = self._weights(self._residuals)
        found = self.predict(self._mixings(weights), self._views)
        expected = (self._kernel @ weights).reshape(-1, 2)
        weights, offset = self._weights(self._labels - found + expected)
        return self._mixings(weights), offset

    def predict(self, mixings: Mapping[str, Array], patches: Array) -> Array:
        """Predict with those matrices. It works in place, since a copy would double the time."""
        for name, (layer, up) in self._layers.items():
            layer.up.copy_(up + up @ torch.from_numpy(mixings[mixing_name(name)]))
        return predict(self._network, patches)

    def left_out_deg(self) -> float:
        """The leave-one-dot-out error, in degrees."""
        (weights, _), errors = self._weights(self._residuals), []
        for dot in np.unique(self.dots[: self._plain]):
            views, rows = self.dots == dot, np.flatnonzero(self.dots.repeat(2) == dot)
            left = np.linalg.solve(self._inverse[np.ix_(rows, rows)], weights[rows]).reshape(-1, 2)
            errors.append(np.linalg.norm(left[: views[: self._plain].sum()], axis=1).mean())
        return float(np.degrees(np.mean(errors)))

    def _weights(self, residuals: Array) -> tuple[Array, Array]:
        middle = np.median(residuals, axis=0)
        weights = self._inverse @ (residuals - middle).ravel()
        return weights, middle + _FREE * weights.reshape(-1, 2).sum(0)

    def _mixings(self, weights: Array) -> dict[str, Array]:
        flat = self._scales * (torch.from_numpy(weights / self._size).float() @ self._jacobian)
        pieces = zip(
            self._ranks.items(), flat.split([d * d for d in self._ranks.values()]), strict=True
        )
        return {mixing_name(name): piece.view(d, d).numpy() for (name, d), piece in pieces}


def _photos_to_view(dots: Array, count: int) -> Array:
    """Pick `count` photos: one of each dot before a second of any, repeating if too few.

    If not all get a turn, they go in a random order: the first may all be at one edge.
    """
    turn = np.array([(dots[:number] == dot).sum() for number, dot in enumerate(dots)])
    order = np.arange(len(dots))
    if len(dots) > count:
        np.random.default_rng(0).shuffle(order)
    return np.resize(np.lexsort((order, turn)), count)


@torch.enable_grad()
def _write_jacobian(network: nn.Module, patches: Tensor, rows: Tensor) -> Tensor:
    """Return the predictions, and write a row of the Jacobian for each pitch and each yaw."""
    features: list[Tensor] = []

    def hook(base: nn.Module, inputs: object, output: Tensor) -> None:
        features.append(output.requires_grad_())

    bases = [layer.base for layer in layers_of(network, Factored).values()]
    with forward_hooks(bases, hook), fast_precision(patches.device):
        angles = network(patches)
    for axis, angle in enumerate(angles.unbind(1)):
        jacobian = torch.autograd.grad(angle.sum(), features, retain_graph=True)
        pairs = zip(jacobian, features, strict=True)
        blocks = [(g.flatten(2) @ f.detach().flatten(2).mT).flatten(1) for g, f in pairs]
        rows[axis : 2 * len(patches) : 2] = torch.cat(blocks, 1)
    return angles.detach()
