"""A model file's tensors, in a network."""

import hashlib
from collections.abc import Mapping

import torch
from torch import nn

from alfa_runtime.arrays import Array
from alfa_runtime.errors import AlfaError
from alfa_runtime.files import PathLike


def load_weights(network: nn.Module, tensors: Mapping[str, Array], path: PathLike) -> None:
    try:
        network.load_state_dict({name: torch.from_numpy(each) for name, each in tensors.items()})
    except RuntimeError as error:
        raise AlfaError(
            f"{path} is damaged: its layers do not fit its config. Make the model again."
        ) from error


def weights_hash(network: nn.Module, preamble: bytes = b"") -> str:
    """What ties a profile to its base model."""
    digest = hashlib.sha256(preamble)
    for _, tensor in sorted(network.state_dict().items()):
        digest.update(tensor.numpy().tobytes())
    return digest.hexdigest()
