"""A network's weights: reading and hashing them, and merging a profile into them."""

import hashlib
from collections.abc import Mapping
from copy import deepcopy

import numpy as np
import torch
from torch import nn

from alfa_runtime.common.base import AlfaError, Array, PathLike, Record
from alfa_runtime.formats.container import read_tensors
from alfa_runtime.formats.manifest import Kind
from alfa_runtime.formats.profile import Profile, mixing_name
from alfa_sdk.adapter import Factored, mix, mixings
from alfa_sdk.adapter.factored import layers_of

Shapes = dict[str, tuple[int, int]]


class _Header(Record):
    kind: Kind


def model_kind(path: PathLike) -> Kind:
    cure = "Make one with alfa train or alfa import, or leave it out to use the embedded model."
    return read_tensors(path, "model", _Header, cure, header_only=True)[0].kind


def read_model_file[Config: Record](
    path: PathLike, config: type[Config], cure: str
) -> tuple[Config, dict[str, Array]]:
    """The config and the tensors. A model of another kind than `config` is refused."""
    if (kind := model_kind(path)) != (wanted := config.model_fields["kind"].default):
        named = {"face": "a face", "ego": "an ego"}
        raise AlfaError(
            f"{path} is {named[kind]} model, and this needs {named[wanted]} one. {cure}"
        )
    return read_tensors(path, "model", config, cure)


def load_weights(network: nn.Module, tensors: Mapping[str, Array], path: PathLike) -> None:
    try:
        network.load_state_dict({name: torch.from_numpy(each) for name, each in tensors.items()})
    except RuntimeError as error:
        raise AlfaError(
            f"{path} is damaged: its layers do not fit its config. Make the model again."
        ) from error


def weights_hash(network: nn.Module, preamble: bytes = b"") -> str:
    """The SHA-256 of a network's weights, which ties a profile to its base model."""
    digest = hashlib.sha256(preamble)
    for _, tensor in sorted(network.state_dict().items()):
        digest.update(tensor.numpy().tobytes())
    return digest.hexdigest()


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


def mixing_tensors(adapted: nn.Module) -> dict[str, Array]:
    return {mixing_name(name): each.cpu().numpy() for name, each in mixings(adapted).items()}


def with_person[Module: nn.Module](network: Module, person: Mapping[str, Array]) -> Module:
    """A copy of `network`, with the person merged in."""
    layers = layers_of(network, Factored)
    return mix(deepcopy(network), {n: torch.from_numpy(person[mixing_name(n)]) for n in layers})
