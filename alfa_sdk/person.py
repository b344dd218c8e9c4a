"""Between a factored network's matrices M and a profile's tensors, for either model."""

from collections.abc import Mapping
from copy import deepcopy

import numpy as np
import torch
from torch import nn

from alfa_runtime.arrays import Array
from alfa_runtime.profile import Profile, mixing_name
from alfa_sdk.adapter import Factored, mix, mixings
from alfa_sdk.adapter.factored import layers_of

Shapes = dict[str, tuple[int, int]]


def mixing_shapes(network: nn.Module) -> Shapes:
    layers = layers_of(network, Factored)
    return {mixing_name(name): (layer.rank, layer.rank) for name, layer in layers.items()}


def tensors_of(
    profile: Profile | None,
    model_hash: str,
    shapes: Shapes,
    settings: Mapping[str, object] | None = None,
) -> dict[str, Array]:
    """A profile's tensors, checked against the model; with None, zeros: no change."""
    if profile:
        return profile.tensors_for(model_hash, shapes, settings or {})
    return {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}


def learned_by(adapted: nn.Module) -> dict[str, Array]:
    return {mixing_name(name): each.cpu().numpy() for name, each in mixings(adapted).items()}


def mixed_with[Model: nn.Module](network: Model, person: Mapping[str, Array]) -> Model:
    """A copy of `network`, with the person merged in."""
    layers = layers_of(network, Factored)
    return mix(deepcopy(network), {n: torch.from_numpy(person[mixing_name(n)]) for n in layers})
