"""A network as an ONNX graph, in the form for a CPU or for a GPU."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from alfa_export.bundle import PERSON_FILE
from alfa_export.person import AdaptedWeight, with_external_person
from alfa_export.quantize.cpu import gptq_weights, quantize_dynamic, quantize_static
from alfa_export.quantize.gpu import cast_to_fp16, quantize_symmetric
from alfa_export.trace import trace
from alfa_runtime.backends.onnx_runner import OnnxRunner
from alfa_runtime.backends.runner import PERSON, Precision, Runner, StateNames
from alfa_runtime.common.base import Array
from alfa_runtime.formats.bundle import person_bytes


@dataclass(frozen=True)
class Form(ABC):
    """A module of (picture, *state) to (*results, *next state), and how to export it."""

    module: nn.Module
    examples: Mapping[str, Array]
    """One of each of the module's inputs, by name, with no batch axis."""
    outputs: Sequence[str]
    person: Mapping[str, Array]
    """The profile's tensors, by name."""
    pictures: Array
    """Typical pictures, on which int8 is calibrated."""

    @property
    def inputs(self) -> Mapping[str, Array]:
        """An example of each of the graph's inputs."""
        return self.examples

    @abstractmethod
    def graph(self, precision: Precision) -> onnx.ModelProto: ...

    @abstractmethod
    def cpu_runner(self, graph: bytes, state: StateNames | None = None) -> Runner:
        """Runs one of its graphs with `person`, for the parity check."""

    def _calibrate(self, module: nn.Module) -> None:
        """Run the pictures through `module`: as a stream if it has state, and else in batches."""
        _, *state = _batched(self.examples).values()
        for batch in torch.from_numpy(self.pictures).split(1 if state else 16):
            outputs = module(batch, *state)
            state = outputs[len(outputs) - len(state) :]


@dataclass(frozen=True)
class CpuForm(Form):
    """The graph for a CPU. The person is multiplied into the weights once, as it loads."""

    adapted: Sequence[AdaptedWeight]
    gptq_layers: Sequence[str] = ()
    """With any, int8 is dynamic and these are rounded by GPTQ. With none, it is static."""
    fp32_tail: int = 1
    """How many of the last convolutions static int8 leaves in fp32."""

    def graph(self, precision: Precision) -> onnx.ModelProto:
        model = self._traced
        if precision == "int8" and self.gptq_layers:
            layers = {name: self.module.get_submodule(name) for name in self.gptq_layers}
            rounded = gptq_weights(layers, partial(self._calibrate, self.module))
            model = quantize_dynamic(model, rounded)
        elif precision == "int8":
            model = quantize_static(model, self.pictures, self.fp32_tail)
        return with_external_person(model, self.adapted, self.person)

    def cpu_runner(self, graph: bytes, state: StateNames | None = None) -> Runner:
        return OnnxRunner(graph, {PERSON_FILE: person_bytes(self.person.values())}, state)

    @cached_property
    def _traced(self) -> onnx.ModelProto:
        return trace(self.module, _batched(self.inputs), self.outputs)


@dataclass(frozen=True)
class GpuForm(Form):
    """The graph for a GPU. The person is its last input, so one engine serves everyone.

    The module has a buffer under the name of each of the person's tensors.
    """

    fp16_layers: Sequence[Sequence[str]]
    """Runs of consecutive layers."""
    int8_layers: Sequence[str]
    """Some of those."""

    @property
    def inputs(self) -> Mapping[str, Array]:
        flat = np.concatenate([each.ravel() for each in self.person.values()])
        return {**self.examples, PERSON: flat}

    def graph(self, precision: Precision) -> onnx.ModelProto:
        module = deepcopy(self.module)
        for name, value in self.person.items():
            module.get_buffer(name).copy_(torch.from_numpy(value))
        if precision == "int8":
            quantize_symmetric(module, self.int8_layers, self._calibrate)
        if precision != "fp32":
            cast_to_fp16(module, self.fp16_layers)
        return trace(_TakesPerson(module, self.person), _batched(self.inputs), self.outputs)

    def cpu_runner(self, graph: bytes, state: StateNames | None = None) -> Runner:
        runner = OnnxRunner(graph, None, state)
        runner.write(PERSON, self.inputs[PERSON])
        return runner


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
