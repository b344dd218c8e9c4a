"""The ego model's file, and a wearer's profile on it."""

import logging
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from alfa_runtime.arrays import Array, Image
from alfa_runtime.ego.bundle import UNTRAINED
from alfa_runtime.ego.pace import Paced, State
from alfa_runtime.files import PathLike
from alfa_runtime.profile import Profile, mixing_name
from alfa_runtime.tensor_file import read_tensors, write_tensors
from alfa_sdk.adapter import Factored, factor, mix, multiply_out
from alfa_sdk.adapter.factored import layers_of
from alfa_sdk.ego.config import EgoConfig
from alfa_sdk.ego.network import EgoNet
from alfa_sdk.weights import load_weights, weights_hash

_RANK = 64

_log = logging.getLogger(__name__)


def new_network(config: EgoConfig, seed: int = 0) -> EgoNet:
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        return EgoNet(config).eval()


def save_model(path: PathLike, network: EgoNet) -> None:
    tensors = {name: tensor.numpy() for name, tensor in network.state_dict().items()}
    write_tensors(path, "model", network.config, tensors)


def paced(network: EgoNet) -> Paced:
    """A torch network, streamed by the runtime's own rules."""

    @torch.no_grad()
    def step(view: Image, state: State) -> tuple[Array, Array, State]:
        outputs = network(*(torch.from_numpy(each[None]) for each in (view, *state.values())))
        heatmap, point, *following = (output[0].numpy() for output in outputs)
        return heatmap, point, dict(zip(state, following, strict=True))

    return Paced(step, network.start(), network.config.interval_s)


@dataclass(frozen=True)
class EgoModel:
    config: EgoConfig
    hash: str
    network: EgoNet
    """Copy it to change it."""

    @classmethod
    def load(cls, path: PathLike) -> "EgoModel":
        cure = "Make one with alfa import or alfa train ego."
        config, tensors = read_tensors(path, "model", EgoConfig, cure)
        network = new_network(config).requires_grad_(False)
        load_weights(network, tensors, path)
        if not config.trained:
            _log.warning(UNTRAINED, path)
        return cls(config, weights_hash(network), network)

    @cached_property
    def factored(self) -> EgoNet:
        """The same network, with the decoder's leading rank slices laid out for Alfa."""
        network = deepcopy(self.network)
        return factor(network, _RANK, lambda name, _: name.startswith("layers."), keep_rest=True)

    def person(self, profile: Profile | None = None) -> dict[str, Array]:
        """A profile's tensors, checked against this model; with None, zeros: no change."""
        layers = layers_of(self.factored, Factored)
        shapes = {mixing_name(name): (layer.rank, layer.rank) for name, layer in layers.items()}
        if profile:
            return profile.tensors_for(self.hash, shapes)
        return {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}

    def personalised(self, profile: Profile | None = None) -> EgoNet:
        if profile is None:
            return self.network
        person, layers = self.person(profile), layers_of(self.factored, Factored)
        mixings = {name: torch.from_numpy(person[mixing_name(name)]) for name in layers}
        return multiply_out(mix(deepcopy(self.factored), mixings))
