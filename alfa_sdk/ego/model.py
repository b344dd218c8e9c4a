"""The ego model's file, and a wearer's profile on it."""

import logging
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property

import torch

from alfa_runtime.arrays import Array
from alfa_runtime.ego.bundle import UNTRAINED
from alfa_runtime.ego.pace import Paced
from alfa_runtime.files import PathLike
from alfa_runtime.profile import Profile
from alfa_runtime.tensor_file import read_tensors, write_tensors
from alfa_sdk.adapter import factor, multiply_out
from alfa_sdk.devices import Eager
from alfa_sdk.ego.config import EgoConfig
from alfa_sdk.ego.network import EgoNet
from alfa_sdk.person import mixed_with, mixing_shapes, tensors_of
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
    start = network.start()
    return Paced(Eager(network, start), start, network.config.interval_s)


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
        return tensors_of(profile, self.hash, mixing_shapes(self.factored), self.config.settings)

    def personalised(self, profile: Profile | None = None) -> EgoNet:
        if profile is None:
            return self.network
        return multiply_out(mixed_with(self.factored, self.person(profile)))
