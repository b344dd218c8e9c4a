"""Solves for each layer's M in closed form, from photos with dots.

To first order the predictions are linear in every M, so the fit is a ridge regression on their
Jacobian. That takes one backward pass a view, and gives the leave-one-out error in closed form too.
"""

import math

import numpy as np

from alfa_runtime.common.base import Array
from alfa_runtime.common.progress import SILENT, Progress
from alfa_runtime.face.fit.augment import jitter
from alfa_runtime.face.fit.base import (
    BaseNetwork,
    FitResult,
    Mixings,
    mean_error_deg,
    rate_multiplier,
)
from alfa_runtime.formats.bundle import split_tensors

_LEAST_VIEWS, _MOST_VIEWS = 20, 120
_MOST_JACOBIAN_ENTRIES = 60_000_000
_NOISE_SHARE = 0.001
"""For each view. With a fixed noise, many views would push M beyond where it is linear."""
_FREE = 100
"""The offset's variance, beside that of all the layers."""
_LEAST_DOTS, _MANY_DOTS = 3, 20
_USUAL_DEG, _USUAL_DOTS = 2.0, 2.5


def fit_by_ridge(
    network: BaseNetwork, patches: Array, labels: Array, dots: Array, start: Array,
    progress: Progress = SILENT, seed: int = 0,
) -> FitResult:  # fmt: skip
    """Fit on every photo. They go in batches, which bounds the Jacobian's memory.

    Each batch fits what the earlier ones left, with a shorter step, so that its noise averages out.
    """
    mixings, offset, expected = network.zero_mixings(), np.zeros(2), None
    entries = sum(each.size for each in mixings.values())
    most = min(_MOST_VIEWS, max(_MOST_JACOBIAN_ENTRIES // (2 * entries), 2))
    order = spread_over_dots(dots) if len(dots) > most // 2 else np.arange(len(dots))
    batches = np.array_split(order, math.ceil(len(dots) / most))
    rng = np.random.default_rng(seed)
    for number, batch in enumerate(batches):
        # A few photos are repeated, and each repeat is augmented.
        plain, chosen = len(batch), np.resize(batch, min(max(2 * len(batch), _LEAST_VIEWS), most))
        views, wanted = patches[chosen], labels[chosen]
        if plain < len(chosen):
            views[plain:], wanted[plain:] = jitter(views[plain:], wanted[plain:], rng)
        part = progress.part(number / len(batches), (number + 0.9) / len(batches))
        ridge = Ridge(network, views, dots[chosen], part)
        if number == 0:
            residuals = wanted - ridge.base_angles
            expected = _expected_deg(ridge, residuals, plain)
        else:
            residuals = wanted - offset - network.predict(views, mixings)
        # A second solve corrects for what is not linear.
        first = ridge.weights(residuals)[0]
        found = network.predict(views, ridge.moved(mixings, first))
        weights, shift = ridge.weights(wanted - offset - found + ridge.change(first))
        step = (number + 1) ** -0.5
        mixings, offset = ridge.moved(mixings, step * weights), offset + step * shift
        del ridge  # Else two Jacobians would be held at once.
    fitted = network.predict(patches, mixings)
    if len(np.unique(dots)) >= _MANY_DOTS:
        # These move M further, and what is then still not linear is mostly one shift.
        offset = (labels - fitted).mean(0)
    after = mean_error_deg(fitted + offset, labels)
    return FitResult(mixings, offset, mean_error_deg(start, labels), after, expected_deg=expected)


def spread_over_dots(dots: Array) -> Array:
    """An order of the photos in which any run of them is spread over the dots."""
    order = np.random.default_rng(0).permutation(len(dots))
    shuffled = dots[order]
    turns = [(shuffled[:n] == dot).sum() / (dots == dot).sum() for n, dot in enumerate(shuffled)]
    return order[np.argsort(turns, kind="stable")]


class Ridge:
    """The regression on some views. Its unknowns are two weights a view, and an offset."""

    def __init__(self, network: BaseNetwork, views: Array, dots: Array, progress: Progress) -> None:
        self.dots, self.base_angles = dots, np.empty((len(views), 2))
        like = network.zero_mixings()
        multipliers = np.concatenate(
            [np.full(each.size, rate_multiplier(name), np.float32) for name, each in like.items()]
        )
        self._jacobian = rows = np.empty((2 * len(views), len(multipliers)), np.float32)
        for number, found in enumerate(
            progress.track(network.jacobians(views), "fitting", len(views))
        ):
            self.base_angles[number], rows[2 * number : 2 * number + 2] = found
        # As in Adam, each entry's gradient is divided by its typical size.
        self._scales = np.sqrt(multipliers / (np.sqrt(np.einsum("ij,ij->j", rows, rows)) + 1e-12))
        rows *= self._scales
        kernel = (rows @ rows.T).astype(float)
        self._size = kernel.diagonal().mean() + 1e-30
        self._kernel = kernel / self._size
        offset = _FREE * np.tile(np.eye(2), (len(views), len(views)))
        noise = _NOISE_SHARE * len(views) * np.eye(len(kernel))
        self.covariance = self._kernel + offset + noise
        self._inverse = np.linalg.inv(self.covariance)

    def weights(self, residuals: Array) -> tuple[Array, Array]:
        """The weights and the offset that explain (views, 2) residuals."""
        middle = np.median(residuals, axis=0)
        weights = self._inverse @ (residuals - middle).ravel()
        return weights, middle + _FREE * weights.reshape(-1, 2).sum(0)

    def change(self, weights: Array) -> Array:
        """How those weights change the (views, 2) predictions, to first order."""
        return (self._kernel @ weights).reshape(-1, 2)

    def moved(self, mixings: Mixings, weights: Array) -> dict[str, Array]:
        """The matrices, changed by those weights."""
        flat = self._scales * ((weights / self._size).astype(np.float32) @ self._jacobian)
        changes = split_tensors(flat, {name: each.shape for name, each in mixings.items()})
        return {name: each + changes[name] for name, each in mixings.items()}

    def left_out_deg(self, residuals: Array, plain: int) -> float:
        """The leave-one-dot-out error of the first `plain` views, in degrees."""
        (weights, _), errors = self.weights(residuals), []
        for dot in np.unique(self.dots):
            views, rows = self.dots == dot, np.flatnonzero(self.dots.repeat(2) == dot)
            left = np.linalg.solve(self._inverse[np.ix_(rows, rows)], weights[rows]).reshape(-1, 2)
            errors.append(np.linalg.norm(left[: views[:plain].sum()], axis=1).mean())
        return float(np.degrees(np.mean(errors)))


def _expected_deg(ridge: Ridge, residuals: Array, plain: int) -> float | None:
    """The error on new dots.

    Few dots are a small sample, and leaving out a corner tests extrapolation, which new dots seldom
    need. So the estimate is shrunk toward the usual error, less so with more dots.
    """
    if (count := len(np.unique(ridge.dots))) < _LEAST_DOTS:
        return None
    prior = _USUAL_DOTS / count
    return prior * _USUAL_DEG + (1 - prior) * ridge.left_out_deg(residuals, plain)
