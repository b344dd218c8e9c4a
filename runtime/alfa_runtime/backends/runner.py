"""The contract of a backend: it is given a `Graph`, and makes a `Runner` of it."""

from collections.abc import Mapping
from typing import Annotated, Literal, Protocol

import numpy as np
from pydantic import Field, StringConstraints

from alfa_runtime.common.base import Array, Record

PERSON = "person"
"""The input through which a graph that is made for a GPU takes the person."""


Precision = Literal["fp32", "fp16", "int8"]


FileName = Annotated[str, StringConstraints(pattern=r"^\w[\w.-]*$", max_length=60)]
"""A file in the bundle's own folder."""

StateNames = Mapping[str, str]
"""Each input that is state, and the output that replaces it."""


class TensorSpec(Record):
    """One tensor of a bundle."""

    name: str
    """Its name in the graph or the profile."""
    shape: tuple[int, ...]
    """Its fixed shape."""
    dtype: str
    """NumPy's name for its type."""
    unit: str
    """What its values mean, in words."""


class Graph(Record):
    """One ONNX graph of a bundle."""

    file: FileName
    """Its file's name in the bundle."""
    precision: Precision
    """Either "fp32", "fp16" or "int8"."""
    inputs: list[TensorSpec]
    """Its inputs, with the picture first."""
    outputs: list[TensorSpec]
    """Its outputs."""
    state: dict[str, str] = Field(default_factory=dict)
    """Each input that starts as zeros, and the output that replaces it."""

    @property
    def takes_person(self) -> bool:
        """Whether the profile's tensors are an input, as in a graph that is made for a GPU."""
        return any(each.name == PERSON for each in self.inputs)


class Runner(Protocol):
    """Runs a graph with a batch of one. Arrays have no batch axis, and are always copied.

    The first input is the picture. The others start as zeros and stay on the device, so that a GPU
    receives only the picture and returns only the results.
    """

    gpu_bytes: int | None
    """Its weights and working buffers on the GPU, where the backend tells."""

    def __call__(self, picture: Array) -> list[Array]:
        """Run the graph, and return the outputs that are not state."""

    def advance(self) -> None:
        """Replace the state by the last call's. Call it at most once after each call."""

    def read(self, name: str) -> Array:
        """A copy of an input that stays on the device, such as the state."""

    def write(self, name: str, value: Array) -> None:
        """Set such an input."""


def run_stream(network: Runner, pictures: Array) -> Array:
    """Run the pictures in order, advancing the state, and stack their first outputs."""
    outputs = []
    for picture in pictures:
        outputs.append(network(picture)[0])
        network.advance()
    return np.stack(outputs)
