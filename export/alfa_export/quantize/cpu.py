"""int8: calibrated for convolutions, and scaled as it runs for transformers."""

from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from onnx import numpy_helper
from onnxruntime import quantization

from alfa_export.trace import quietly
from alfa_runtime.common.base import Array

WEIGHT_LIMIT = 63
"""Weights take seven bits: with eight, sums saturate on x86 processors that lack VNNI."""
_HEADROOM = 1.5
"""A range is this many times the average sample's. The widest sample's would waste most steps."""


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
