"""What each factored layer makes of one face, and what a profile changes there."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from alfa_runtime.common.base import Array, Image
from alfa_runtime.formats.profile import mixing_name
from alfa_sdk.adapter.factored import Factored, layers_of

TOP = 10


@dataclass(frozen=True)
class LayerActivations:
    """Maps are (rows, columns): at each place, the length of a vector across the channels."""

    filters: Array
    """V_base: (d, inputs, kernel, kernel)."""
    slices: Array
    """(d, rows, columns): of U_d[:, s] V_base[s] x."""
    output: Array
    """Of W x."""
    update: Array
    """Of dW x = U_d M V_base x."""

    @property
    def change(self) -> float:
        """The size of the update's activation, as a share of the layer's own."""
        return float(np.linalg.norm(self.update) / (np.linalg.norm(self.output) or 1))


@dataclass(frozen=True)
class Attention:
    weights: Array
    """(heads, d). Each row sums to one."""

    @property
    def excess(self) -> Array:
        """Over the uniform weight, as a share of it."""
        return self.weights.astype(np.float64) * self.weights.shape[1] - 1

    @property
    def top(self) -> Array:
        """(heads, TOP) slices, the most attended first."""
        return np.argsort(-self.weights, axis=1, kind="stable")[:, :TOP]

    @property
    def top_share(self) -> Array:
        return np.take_along_axis(self.weights, self.top, 1).sum(1)

    @property
    def from_uniform(self) -> Array:
        """For each head, the share of its weight that must move to make it uniform."""
        return np.abs(self.excess).mean(1) / 2


@torch.no_grad()
def layer_activations(
    network: nn.Module, person: Mapping[str, Array], patch: Image
) -> dict[str, LayerActivations]:
    """Every layer gets the base model's input, so that its update is seen apart from the others."""
    found: dict[str, LayerActivations] = {}

    def hook(name: str, layer: Factored, inputs: tuple[Tensor], outputs: Tensor) -> None:
        features = layer.base(inputs[0])[0]  # (d, rows, columns)
        mixing = torch.from_numpy(person[mixing_name(name)])
        plain = outputs[0] if layer.bias is None else outputs[0] - layer.bias[:, None, None]
        found[name] = LayerActivations(
            filters=layer.base.weight.detach().numpy(),
            slices=(layer.up.norm(dim=0)[:, None, None] * features.abs()).numpy(),
            output=plain.norm(dim=0).numpy(),
            update=torch.tensordot(layer.up @ mixing, features, 1).norm(dim=0).numpy(),
        )

    network = deepcopy(network)
    for name, layer in layers_of(network, Factored).items():
        layer.register_forward_hook(partial(hook, name))
    network(torch.from_numpy(patch[None]))
    return found
