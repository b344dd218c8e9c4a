"""int8: calibrated for convolutions, and scaled as it runs for transformers."""

from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx
from onnxruntime import quantization

from alfa_export.trace import quietly
from alfa_runtime.arrays import Array

WEIGHT_LIMIT = 63
"""Weights take seven bits: with eight, sums saturate on x86 processors that lack VNNI."""


class _Samples(quantization.CalibrationDataReader):
    def __init__(self, name: str, samples: Array) -> None:
        self._feeds = ({name: sample[None]} for sample in samples)

    def get_next(self) -> dict[str, Array] | None:
        return next(self._feeds, None)


def quantise_static(graph: onnx.ModelProto, samples: Array) -> onnx.ModelProto:
    """Quantise from the first convolution to the last one's activation; the rest stays fp32."""
    nodes = list(graph.graph.node)
    convolutions = [index for index, node in enumerate(nodes) if node.op_type == "Conv"]
    end = next(
        index for index in range(convolutions[-1], len(nodes)) if nodes[index].op_type == "Relu"
    )
    with TemporaryDirectory() as scratch, quietly():
        path = Path(scratch, "int8.onnx")
        quantization.quantize_static(
            deepcopy(graph),
            path,
            _Samples(graph.graph.input[0].name, samples),
            nodes_to_quantize=[node.name for node in nodes[convolutions[0] : end + 1]],
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
            per_channel=True,
            reduce_range=True,
            # A quantised bias shares its weight's scale, which changes with the person.
            extra_options={"QuantizeBias": False},
        )
        return onnx.load(path)


def quantise_dynamic(graph: onnx.ModelProto) -> onnx.ModelProto:
    """Quantise each product with a weight. Attention, norms and convolutions stay fp32."""
    weights = {each.name for each in graph.graph.initializer if each.name.endswith(".weight")}
    products = [node.name for node in graph.graph.node if weights.intersection(node.input)]
    with TemporaryDirectory() as scratch, quietly():
        path = Path(scratch, "int8.onnx")
        quantization.quantize_dynamic(
            deepcopy(graph), path, ["MatMul"], per_channel=True, reduce_range=True,
            nodes_to_quantize=products,
        )  # fmt: skip
        return onnx.load(path)
