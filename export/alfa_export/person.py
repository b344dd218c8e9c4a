"""Makes the person a part of the graph that can be swapped.

Each adapted weight becomes a few nodes that compute `left (I + M) right`, and quantise it if the
graph is int8. They depend on constants alone, so a runtime folds them as it loads and they cost
nothing a frame. Every M is external data, in one small file: another file is another person.
"""

import math
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper

from alfa_export.bundle import PERSON_FILE
from alfa_export.quantize.cpu import WEIGHT_LIMIT
from alfa_runtime.common.base import Array

_Node = tuple[str, list[str], str, dict[str, int]]
"""Its kind, inputs, output and attributes. Names that begin with / are local to one weight."""
_CONSTANTS: dict[str, Array] = {
    "/axis": np.array(1),
    "/axes": np.array([1]),
    "/limit": np.array(WEIGHT_LIMIT, np.float32),
    "/least": np.array(1e-6, np.float32),
}


@dataclass(frozen=True)
class AdaptedWeight:
    """A weight that depends on the person. It is `weight + left M right`."""

    name: str
    mixing: str
    """The name of the (d, d) matrix M."""
    left: Array
    """(outputs, d)."""
    right: Array
    """(d, inputs x kernel area)."""
    weight: Array | None = None
    """(outputs, inputs x kernel area). With None it is `left right`."""


def with_external_person(
    graph: onnx.ModelProto, weights: Sequence[AdaptedWeight], person: Mapping[str, Array]
) -> onnx.ModelProto:
    """A copy of `graph` that reads the tensors of `person`, in that order, from their file."""
    model = deepcopy(graph)
    tensors = {tensor.name: tensor for tensor in model.graph.initializer}
    nodes = []
    for adapted in weights:
        quantised = tensors.pop(f"{adapted.name}_scale", None) is not None
        stored = tensors.pop(f"{adapted.name}_quantized" if quantised else adapted.name)
        constants = {"/left": adapted.left, "/right": adapted.right, "/whole": adapted.weight}
        constants |= {"/shape": np.array(stored.dims), **_CONSTANTS}
        for kind, inputs, output, attributes in _weight(adapted, stored.dims, quantised):
            for name in inputs:
                if (value := constants.get(name)) is not None:
                    tensors[adapted.name + name] = numpy_helper.from_array(
                        value, adapted.name + name
                    )
            *inputs, output = (adapted.name + n if n[0] == "/" else n for n in (*inputs, output))
            nodes.append(helper.make_node(kind, inputs, [output], f"{output}/node", **attributes))  # type: ignore[arg-type]

    offset = 0
    for name, value in person.items():
        tensors[name] = _external(name, value, offset)
        offset += value.nbytes
    nodes += model.graph.node
    parts = model.graph.name, model.graph.input, model.graph.output, list(tensors.values())
    model.graph.CopyFrom(helper.make_graph(nodes, *parts))
    return model


def _weight(adapted: AdaptedWeight, shape: Sequence[int], quantised: bool) -> list[_Node]:
    """The nodes that stand in for what the trace, or the quantiser, had stored."""
    steps: list[_Node] = [("MatMul", ["/left", adapted.mixing], "/change", {})]
    if adapted.weight is None:
        steps += [
            ("Add", ["/left", "/change"], "/adapted", {}),
            ("MatMul", ["/adapted", "/right"], "/matrix", {}),
        ]
    else:
        steps += [
            ("MatMul", ["/change", "/right"], "/update", {}),
            ("Add", ["/whole", "/update"], "/matrix", {}),
        ]
    kind, layout = ("Reshape", ["/shape"]) if len(shape) > 2 else ("Transpose", [])
    if not quantised:
        return [*steps, (kind, ["/matrix", *layout], adapted.name, {})]
    return [
        *steps,
        *_rounding(f"{adapted.name}_scale", carried=math.prod(shape[2:]) > 1),
        (kind, ["/rounded", *layout], "/laid_out", {}),
        ("Cast", ["/laid_out"], f"{adapted.name}_quantized", {"to": onnx.TensorProto.INT8}),
    ]


def _rounding(scale: str, carried: bool) -> list[_Node]:
    """Each row of the matrix, as whole multiples of its own scale.

    In a kernel, each tap's rounding error is `carried` to the next. Neighbouring pixels are alike,
    so those errors then cancel.
    """
    steps: list[_Node] = [
        ("Abs", ["/matrix"], "/sizes", {}),
        ("ReduceMax", ["/sizes", "/axes"], "/largest", {}),
        ("Max", ["/largest", "/least"], "/range", {}),
        ("Div", ["/range", "/limit"], "/step", {}),
        ("Squeeze", ["/step", "/axes"], scale, {}),
        ("Div", ["/matrix", "/step"], "/units", {}),
    ]
    if not carried:
        return [*steps, ("Round", ["/units"], "/rounded", {})]
    return [
        *steps,
        ("CumSum", ["/units", "/axis"], "/sums", {}),
        ("CumSum", ["/units", "/axis"], "/sums_before", {"exclusive": 1}),
        ("Round", ["/sums"], "/whole_sums", {}),
        ("Round", ["/sums_before"], "/whole_sums_before", {}),
        ("Sub", ["/whole_sums", "/whole_sums_before"], "/rounded", {}),
    ]


def _external(name: str, value: Array, offset: int) -> onnx.TensorProto:
    tensor = numpy_helper.from_array(value, name)
    onnx.external_data_helper.set_external_data(tensor, PERSON_FILE, offset, value.nbytes)
    tensor.ClearField("raw_data")
    return tensor
