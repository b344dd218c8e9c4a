"""Writes an ONNX graph node by node, and lets it read its weights from another graph's file."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper

from alfa_runtime.common.base import Array

OPSET, _IR_VERSION = 20, 10
_LEAST_SHARED_BYTES = 1024


class GraphWriter:
    """A tensor is known by its name. Any other input of a node becomes a constant."""

    def __init__(self, inputs: Mapping[str, Array]) -> None:
        """`inputs` has an example of each of the graph's, with its batch axis."""
        self._inputs, self._nodes = list(inputs), list[onnx.NodeProto]()
        self._constants: dict[str, onnx.TensorProto] = {}
        self._types = {name: _type_of(example) for name, example in inputs.items()}

    def __call__(self, kind: str, *inputs: str | ArrayLike, **attributes: Any) -> str:
        """Add a node, and return its output."""
        return self.several(kind, 1, *inputs, **attributes)[0]

    def several(
        self, kind: str, count: int, *inputs: str | ArrayLike, **attributes: Any
    ) -> list[str]:
        """Add a node that has `count` outputs."""
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        outputs = [f"{kind}_{len(self._nodes)}_{number}" for number in range(count)]
        self._nodes.append(node := helper.make_node(kind, names, outputs, **attributes))
        known = {name: self._constants[name] for name in names if name in self._constants}
        self._types |= onnx.shape_inference.infer_node_outputs(
            onnx.defs.get_schema(kind, OPSET), node, {n: self._types[n] for n in names}, known
        )
        return outputs

    def constant(self, value: ArrayLike) -> str:
        name, array = f"constant_{len(self._constants)}", np.asarray(value)
        self._constants[name], self._types[name] = (
            numpy_helper.from_array(array, name),
            _type_of(array),
        )
        return name

    def shape(self, tensor: str) -> list[int]:
        return [axis.dim_value for axis in self._types[tensor].tensor_type.shape.dim]

    def model(self, outputs: Mapping[str, str]) -> onnx.ModelProto:
        """The graph that gives those tensors under those names, less the nodes they do not need."""
        needed = set(outputs.values())
        nodes = [helper.make_node("Identity", [tensor], [n]) for n, tensor in outputs.items()]
        for node in reversed(self._nodes):
            if needed.intersection(node.output):
                nodes.append(node)
                needed.update(node.input)
        graph = helper.make_graph(
            nodes[::-1],
            "graph",
            [helper.make_value_info(name, self._types[name]) for name in self._inputs],
            [helper.make_value_info(name, self._types[each]) for name, each in outputs.items()],
            [tensor for name, tensor in self._constants.items() if name in needed],
        )
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)


def share_weights(model: onnx.ModelProto, file: str, content: bytes) -> None:
    """Make each weight whose bytes are in `content` external data in that `file`, in place."""
    for tensor in model.graph.initializer:
        size = len(data := tensor.raw_data)
        if size >= _LEAST_SHARED_BYTES and (offset := content.find(data)) >= 0:
            onnx.external_data_helper.set_external_data(tensor, file, offset, size)
            tensor.ClearField("raw_data")


def _type_of(array: Array) -> onnx.TypeProto:
    shape: Sequence[int] = array.shape
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(array.dtype), shape)
