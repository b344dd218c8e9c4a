"""The two forms of a gaze graph, which differ in how they take a person and in their int8."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from alfa_export.casts import halve, quantise_symmetric
from alfa_export.person import Slot, switchable
from alfa_export.trace import trace
from alfa_runtime.arrays import Array
from alfa_runtime.manifest import PERSON, Precision


@dataclass(frozen=True)
class ForCpu:
    """The person is multiplied into the weights as the graph loads, and costs nothing a frame."""

    module: nn.Module
    """With the person already in its weights."""
    inputs: Mapping[str, Array]
    """An example of each, with no batch axis."""
    outputs: Sequence[str]
    person: Mapping[str, Array]
    slots: Sequence[Slot]
    quantise: Callable[[onnx.ModelProto], onnx.ModelProto]

    def graph(self, precision: Precision) -> onnx.ModelProto:
        model = self.quantise(self._traced) if precision == "int8" else self._traced
        return switchable(model, self.slots, self.person)

    @cached_property
    def _traced(self) -> onnx.ModelProto:
        return trace(self.module, _batched(self.inputs), self.outputs)


@dataclass(frozen=True)
class ForGpu:
    """The person is the last input, so that one engine serves everyone without a refit."""

    module: nn.Module
    """It has a buffer for each of the person's tensors."""
    own_inputs: Mapping[str, Array]
    outputs: Sequence[str]
    person: Mapping[str, Array]
    """By the names of those buffers."""
    half: Sequence[Sequence[str]]
    """Runs of layers that take fp16."""
    integer: Sequence[str]
    """The layers among them that take int8."""
    calibrate: Callable[[nn.Module], object]
    """Runs a copy of the module on usual pictures."""

    @property
    def inputs(self) -> Mapping[str, Array]:
        flat = np.concatenate([each.ravel() for each in self.person.values()])
        return {**self.own_inputs, PERSON: flat}

    def graph(self, precision: Precision) -> onnx.ModelProto:
        module = deepcopy(self.module)
        for name, value in self.person.items():
            module.get_buffer(name).copy_(torch.from_numpy(value))
        if precision == "int8":
            quantise_symmetric(module, self.integer, self.calibrate)
        if precision != "fp32":
            halve(module, self.half)
        return trace(_TakesPerson(module, self.person), _batched(self.inputs), self.outputs)


Form = ForCpu | ForGpu


class _TakesPerson(nn.Module):
    def __init__(self, module: nn.Module, person: Mapping[str, Array]) -> None:
        super().__init__()
        self.module, self._shapes = module, {name: each.shape for name, each in person.items()}
        self._sizes = [each.size for each in person.values()]

    def forward(self, *inputs: Tensor) -> Tensor | tuple[Tensor, ...]:
        pieces = zip(self._shapes.items(), inputs[-1][0].split(self._sizes), strict=True)
        buffers = {name: piece.view(shape) for (name, shape), piece in pieces}
        return torch.func.functional_call(self.module, buffers, inputs[:-1])


def _batched(inputs: Mapping[str, Array]) -> dict[str, Tensor]:
    return {name: torch.from_numpy(value[None]) for name, value in inputs.items()}
