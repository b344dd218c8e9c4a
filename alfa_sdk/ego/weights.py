"""The ego model's file, and a wearer's profile on it."""

import logging
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import torch

from alfa_runtime import Profile
from alfa_runtime.common.base import Array, PathLike
from alfa_runtime.ego.bundle import UNTRAINED
from alfa_runtime.ego.pace import PacedRunner
from alfa_runtime.formats.container import write_tensors
from alfa_sdk.adapter import factor, multiply_out
from alfa_sdk.ego.config import EgoConfig
from alfa_sdk.ego.network.step import EgoNet
from alfa_sdk.models.runners import TorchRunner
from alfa_sdk.models.weights import (
    load_weights,
    mixing_shapes,
    read_model_file,
    tensors_of,
    weights_hash,
    with_person,
)

_RANK = 64

_log = logging.getLogger(__name__)


def new_network(config: EgoConfig, seed: int = 0) -> EgoNet:
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        return EgoNet(config).eval()


def save_model(path: PathLike, network: EgoNet) -> None:
    tensors = {name: tensor.numpy() for name, tensor in network.state_dict().items()}
    write_tensors(path, "model", network.config, tensors)


def paced_runner(network: EgoNet) -> PacedRunner:
    """Stream a torch network as the runtime streams a bundle."""
    start = network.start()
    return PacedRunner(TorchRunner(network, start), start, network.config.interval_s)


@dataclass(frozen=True)
class EgoWeights:
    """A loaded ego model. `EgoModel` adds what can be done with it."""

    config: EgoConfig
    hash: str
    network: EgoNet
    """Copy it to change it."""

    @classmethod
    def load(cls, path: PathLike) -> Self:
        cure = "Make one with alfa import or alfa train ego."
        config, tensors = read_model_file(path, EgoConfig, cure)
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
        return multiply_out(with_person(self.factored, self.person(profile)))


def write_untrained(path: PathLike, config: EgoConfig, seed: int) -> int:
    """Save a model with random weights, and return how many parameters it has."""
    save_model(path, network := new_network(config, seed))
    return sum(parameter.numel() for parameter in network.parameters())
