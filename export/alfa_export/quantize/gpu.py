"""fp16 and int8 as TensorRT takes them: written into the graph, as casts and Q/DQ pairs."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from alfa_export.hooks import largest_channels

_LIMIT = 127


def cast_to_fp16(model: nn.Module, runs: Sequence[Sequence[str]]) -> None:
    """In place, make each run of layers take fp16 at its first and give fp32 at its last."""
    for names in runs:
        layers = [model.get_submodule(name).half() for name in names]
        layers[0].register_forward_pre_hook(lambda _, inputs: tuple(x.half() for x in inputs))
        layers[-1].register_forward_hook(lambda _, inputs, output: output.float())


@torch.no_grad()
def quantize_symmetric(
    model: nn.Module, names: Sequence[str], calibrate: Callable[[nn.Module], object]
) -> None:
    """In place, give each named layer int8 inputs and weights. It can then only be traced."""
    layers = {name: model.get_submodule(name) for name in names}
    ranges = largest_channels(list(layers.values()), lambda: calibrate(model), of_input=True)
    for name, layer in layers.items():
        assert isinstance(layer, nn.Conv2d | nn.Linear)
        model.set_submodule(name, _Int8(layer, ranges[layer]))


class _Int8(nn.Module):
    """An input has one scale for all its channels, which differ manyfold in a transformer. So half
    of each channel's size is first moved into the weights (SmoothQuant; Xiao et al., 2023)."""

    gain: Tensor
    step: Tensor
    weight: Tensor
    weight_step: Tensor

    def __init__(self, layer: nn.Conv2d | nn.Linear, ranges: Tensor) -> None:
        super().__init__()
        weight, kernel = layer.weight, (1,) * (layer.weight.ndim - 2)
        ranges = ranges.clamp(min=1e-2 * float(ranges.mean()) + 1e-6)
        columns = weight.transpose(0, 1).flatten(1).abs().amax(1)
        gain = (columns.clamp(min=1e-2 * float(columns.mean()) + 1e-9) / ranges).sqrt()
        gain = (gain / gain.median()).view(-1, *kernel)
        weight = weight / gain
        # A scale must not round to zero in fp16.
        weight_step = (weight.flatten(1).abs().amax(1) / _LIMIT).clamp(min=1e-6).half().float()
        whole = (weight / weight_step.view(-1, 1, *kernel)).round().clamp(-_LIMIT, _LIMIT)
        self.register_buffer("gain", gain)
        self.register_buffer("step", (ranges * gain.flatten()).max() / _LIMIT)
        self.register_buffer("weight", whole.to(torch.int8))
        self.register_buffer("weight_step", weight_step)
        self.register_buffer("zero", torch.zeros((), dtype=torch.int8))
        self.layer = layer

    def forward(self, inputs: Tensor) -> Tensor:
        def node(kind: str, dtype: torch.dtype, *tensors: Tensor, **attributes: Any) -> Tensor:
            return torch.onnx.ops.symbolic(
                kind, tensors, attributes, dtype=dtype, shape=tensors[0].shape
            )

        zero = self.get_buffer("zero")
        whole = node("QuantizeLinear", torch.int8, inputs * self.gain, self.step, zero)
        rounded = node("DequantizeLinear", inputs.dtype, whole, self.step, zero)
        weight = node("DequantizeLinear", inputs.dtype, self.weight, self.weight_step, axis=0)
        return torch.func.functional_call(self.layer, {"weight": weight}, rounded)
