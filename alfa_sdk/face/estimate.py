"""Estimates a labelled fit's error on new dots, by leaving each dot out in turn.

Fitting again for each dot would take as many times as long. To first order, though, a fit is a
ridge regression on how the answers change with each layer's M, and that has a closed form.
"""

import numpy as np
import torch
from torch import Tensor, nn

from alfa_runtime.arrays import Array
from alfa_sdk.adapter import Factored
from alfa_sdk.adapter.factored import layers_of

LEAST_DOTS = 3

_MOST_PHOTOS = 25
_NOISE_SHARE = 0.02
_USUAL_DEG, _USUAL_DOTS = 2.0, 2.5


def expected_error_deg(network: nn.Module, patches: Array, misses: Array, dots: Array) -> float:
    """`misses` are the (n, 2) labels less the answers, and `dots` is each photo's dot's number.

    A few dots are a small sample, and a corner that is left out lies beyond the rest, as a new dot
    seldom does. So the result is drawn toward the usual error, the less the more dots there are.
    """
    # One photo of each dot, before a second of any.
    turn = np.array([(dots[:number] == dot).sum() for number, dot in enumerate(dots)])
    chosen = np.argsort(turn, kind="stable")[:_MOST_PHOTOS]
    left_out = _left_out_deg(network, patches[chosen], misses[chosen], dots[chosen])
    usual = _USUAL_DOTS / len(np.unique(dots[chosen]))
    return usual * _USUAL_DEG + (1 - usual) * left_out


def _left_out_deg(network: nn.Module, patches: Array, misses: Array, dots: Array) -> float:
    slopes = torch.cat([_slopes(network, some) for some in torch.from_numpy(patches).split(5)])
    kernel = (slopes @ slopes.T).double().numpy()
    kernel /= kernel.diagonal().mean() + 1e-12
    free_offset = 100 * np.tile(np.eye(2), (len(patches), len(patches)))
    inverse = np.linalg.inv(kernel + free_offset + _NOISE_SHARE * np.eye(len(kernel)))
    weights, errors = inverse @ misses.ravel(), []
    for dot in np.unique(dots):
        rows = np.flatnonzero(dots.repeat(2) == dot)
        left = np.linalg.solve(inverse[np.ix_(rows, rows)], weights[rows]).reshape(-1, 2)
        errors.append(np.linalg.norm(left, axis=1).mean())
    return float(np.degrees(np.mean(errors)))


@torch.enable_grad()
def _slopes(network: nn.Module, patches: Tensor) -> Tensor:
    """(n x 2, layers x d x d): the change of each pitch and yaw with each entry of each M."""
    features: list[Tensor] = []

    def note(base: nn.Module, inputs: object, output: Tensor) -> None:
        features.append(output.requires_grad_())

    hooks = [
        each.base.register_forward_hook(note) for each in layers_of(network, Factored).values()
    ]
    angles = network(patches)
    for hook in hooks:
        hook.remove()
    slopes = []
    for angle in angles.unbind(1):
        pairs = zip(
            torch.autograd.grad(angle.sum(), features, retain_graph=True), features, strict=True
        )
        slopes.append(
            torch.cat([(g.flatten(2) @ f.detach().flatten(2).mT).flatten(1) for g, f in pairs], 1)
        )
    return torch.stack(slopes, 1).flatten(0, 1)
