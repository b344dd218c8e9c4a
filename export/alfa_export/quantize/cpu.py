"""int8 for the CPU: static for convolutions, and dynamic for transformers."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from onnxruntime import quantization
from torch import Tensor, nn

from alfa_export.hooks import forward_hooks
from alfa_export.quantize.products import Product
from alfa_export.trace import quietly
from alfa_runtime.common.base import Array

WEIGHT_LIMIT = 63
"""Weights take seven bits: with eight, sums saturate on x86 processors that lack VNNI."""
_HEADROOM = 1.5
"""A range is this many times the average sample's. The widest sample's would waste most steps."""

_DAMPING = 0.05
_BLOCK = 64


class _Samples(quantization.CalibrationDataReader):
    def __init__(self, name: str, samples: Array) -> None:
        self._feeds = ({name: sample[None]} for sample in samples)

    def get_next(self) -> dict[str, Array] | None:
        return next(self._feeds, None)


def quantize_static(graph: onnx.ModelProto, samples: Array, exact: int) -> onnx.ModelProto:
    """Quantise from the first convolution on. The last few stay `exact`, since nothing after them
    would average their rounding away."""
    nodes = list(graph.graph.node)
    convolutions = [index for index, node in enumerate(nodes) if node.op_type == "Conv"]
    with TemporaryDirectory() as scratch, quietly():
        path = Path(scratch, "int8.onnx")
        quantization.quantize_static(
            deepcopy(graph),
            path,
            _Samples(graph.graph.input[0].name, samples),
            nodes_to_quantize=[node.name for node in nodes[convolutions[0] : convolutions[-exact]]],
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
            per_channel=True,
            reduce_range=True,
            # A quantised bias shares its weight's scale, which changes with the person.
            extra_options={"QuantizeBias": False, "CalibMovingAverage": True},
        )
        model = onnx.load(path)
    scales = {node.input[1] for node in model.graph.node if node.op_type == "QuantizeLinear"}
    for tensor in model.graph.initializer:
        if tensor.name in scales:
            wider = numpy_helper.to_array(tensor) * np.float32(_HEADROOM)
            tensor.CopyFrom(numpy_helper.from_array(np.asarray(wider), tensor.name))
    return model


def quantize_dynamic(graph: onnx.ModelProto, rounded: Mapping[str, Array]) -> onnx.ModelProto:
    """Quantise each product with a weight. Attention, norms and convolutions stay fp32.

    `rounded` holds tensors that take the place of the quantiser's own.
    """
    weights = {each.name for each in graph.graph.initializer if each.name.endswith(".weight")}
    products = [node.name for node in graph.graph.node if weights.intersection(node.input)]
    with TemporaryDirectory() as scratch, quietly():
        path = Path(scratch, "int8.onnx")
        quantization.quantize_dynamic(
            deepcopy(graph), path, ["MatMul"], per_channel=True, reduce_range=True,
            nodes_to_quantize=products,
        )  # fmt: skip
        model = onnx.load(path)
    tensors = {tensor.name: tensor for tensor in model.graph.initializer}
    for name, value in rounded.items():
        tensors[name].CopyFrom(numpy_helper.from_array(value, name))
    return model


@torch.no_grad()
def gptq_weights(layers: Mapping[str, nn.Module], run: Callable[[], object]) -> dict[str, Array]:
    """Round these layers to int8 by GPTQ (Frantar et al., 2022), for the inputs they see in `run`.

    Each rounding error is compensated by the weights not yet rounded. Plain rounding leaves a
    DINOv2 model further from fp32. Returns the int8 graph's tensors.
    """
    grams: dict[nn.Module, Tensor] = {}

    def hook(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        rows = inputs[0].flatten(0, -2)
        grams[layer] = grams.get(layer, 0) + rows.T @ rows

    with forward_hooks(layers.values(), hook):
        run()
    tensors = {}
    for name, layer in layers.items():
        assert isinstance(layer, Product)
        scale = layer.weight.abs().amax(0).clamp(min=1e-6) / WEIGHT_LIMIT
        tensors[f"{name}.weight_scale"] = scale.numpy()
        tensors[f"{name}.weight_quantized"] = _round(layer.weight / scale, grams[layer]).numpy()
    return tensors


def _round(units: Tensor, gram: Tensor) -> Tensor:
    """GPTQ for one layer: (inputs, outputs) weights in steps, and the inputs' Gram matrix."""
    damped = gram.double() + torch.eye(len(gram)) * (_DAMPING * gram.diag().mean() + 1e-9)
    spread = torch.linalg.cholesky(
        torch.cholesky_inverse(torch.linalg.cholesky(damped)), upper=True
    ).float()
    spread /= spread.diagonal()[:, None].clone()
    # Rows beyond a block take its errors in one product, which is far quicker than one by one.
    for first in range(0, len(units), _BLOCK):
        end, block = first + _BLOCK, units[first : first + _BLOCK]
        near, errors = spread[first:end, first:end], torch.empty_like(block)
        for row in range(len(block)):
            whole = block[row].round().clamp(-WEIGHT_LIMIT, WEIGHT_LIMIT)
            errors[row] = whole - block[row]
            block[row + 1 :].addr_(near[row, row + 1 :], errors[row])
            block[row] = whole
        units[end:].addmm_(spread[first:end, end:].T, errors)
    return units.to(torch.int8)
