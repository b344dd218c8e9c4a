"""What every backend makes of a graph."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np

from alfa_runtime.arrays import Array

Carried = Mapping[str, str]
"""Each input that is state, and the output that replaces it."""


class Network(Protocol):
    """A graph with a batch of one. No array here has the batch axis, and none is shared.

    The first input is the picture. The others start as zeros, and stay where the graph runs, so
    that on a GPU only the picture goes up and only the answers come down.
    """

    gpu_bytes: int | None
    """Its weights and working buffers on the GPU, where the backend tells."""

    def __call__(self, picture: Array) -> list[Array]:
        """The outputs that are not state, once they are ready."""

    def advance(self) -> None:
        """Replace the state by what the last call made. At most once after each call."""

    def read(self, name: str) -> Array:
        """One of the inputs that stay."""

    def write(self, name: str, value: Array) -> None: ...


def first_outputs(network: Network, pictures: Array) -> Array:
    """The first output for each of a stream of pictures, stacked."""
    outputs = []
    for picture in pictures:
        outputs.append(network(picture)[0])
        network.advance()
    return np.stack(outputs)
