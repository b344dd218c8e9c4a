"""Makes the person a part of the graph that can be swapped.

Each adapted weight becomes a few nodes that compute `left (I + M) right`, and quantise it if the
graph is int8. They depend on constants alone, so a runtime folds them as it loads and they cost
nothing a frame. Every M is external data, in one small file: another file is another person.
"""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper

from alfa_export.quantise import WEIGHT_LIMIT
from alfa_runtime.arrays import Array


@dataclass(frozen=True)
class Slot:
    """A convolution's weight that depends on the person."""

    weight: str
    mixing: str
    """The name of the (d, d) matrix M."""
    left: Array
    """(outputs, d)."""
    right: Array
    """(d, inputs x kernel area)."""


def switchable(
    graph: onnx.ModelProto, slots: Sequence[Slot], person: Mapping[str, Array], file: str
) -> onnx.ModelProto:
    """A copy of `graph` that reads the tensors of `person`, in that order, from `file`."""
    model = deepcopy(graph)
    tensors = {tensor.name: tensor for tensor in model.graph.initializer}
    # A fp32 weight has its own name; an int8 one is found by the node that restores it.
    readers = {
        node.input[0]: node for node in model.graph.node if node.op_type == "DequantizeLinear"
    }
    nodes = []
    for slot in slots:
        reader = readers.get(f"{slot.weight}_quantized")
        stored = tensors.pop(reader.input[0] if reader else slot.weight)
        constants = {"left": slot.left, "right": slot.right, "shape": np.array(stored.dims)}
        steps: list[tuple[str, list[str], str, dict[str, int]]] = [
            ("MatMul", ["/left", slot.mixing], "/change", {}),
            ("Add", ["/left", "/change"], "/adapted", {}),
            ("MatMul", ["/adapted", "/right"], "/matrix", {}),
            ("Reshape", ["/matrix", "/shape"], slot.weight, {}),
        ]
        if reader:
            integers, scale, zero = reader.input
            del tensors[scale]
            constants |= {"axes": np.array([1]), "limit": np.array(WEIGHT_LIMIT, np.float32)}
            constants |= {"least": np.array(1e-6, np.float32)}
            steps += [
                ("Abs", ["/matrix"], "/sizes", {}),
                ("ReduceMax", ["/sizes", "/axes"], "/largest", {"keepdims": 0}),
                ("Max", ["/largest", "/least"], "/range", {}),
                ("Div", ["/range", "/limit"], scale, {}),
                ("QuantizeLinear", [slot.weight, scale, zero], integers, {"axis": 0}),
            ]
        for name, value in constants.items():
            tensors[f"{slot.weight}/{name}"] = numpy_helper.from_array(
                value, f"{slot.weight}/{name}"
            )
        for kind, inputs, output, attributes in steps:
            *inputs, output = (slot.weight + n if n[0] == "/" else n for n in (*inputs, output))
            nodes.append(helper.make_node(kind, inputs, [output], f"{output}/node", **attributes))  # type: ignore[arg-type]

    offset = 0
    for name, value in person.items():
        tensors[name] = _external(name, value, file, offset)
        offset += value.nbytes
    nodes += model.graph.node
    parts = model.graph.name, model.graph.input, model.graph.output, list(tensors.values())
    model.graph.CopyFrom(helper.make_graph(nodes, *parts))
    return model


def _external(name: str, value: Array, file: str, offset: int) -> onnx.TensorProto:
    tensor = numpy_helper.from_array(value, name)
    onnx.external_data_helper.set_external_data(tensor, file, offset, value.nbytes)
    tensor.ClearField("raw_data")
    return tensor
