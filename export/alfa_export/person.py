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

from alfa_export.quantise import WEIGHT_LIMIT
from alfa_runtime.arrays import Array
from alfa_runtime.manifest import Person, TensorSpec
from alfa_runtime.profile import CORRECTION

PERSON_FILE = "person.bin"

_Node = tuple[str, list[str], str, dict[str, int]]
"""Its kind, inputs, output and attributes. Names that begin with / belong to the slot."""
_CONSTANTS: dict[str, Array] = {
    "/axis": np.array(1),
    "/axes": np.array([1]),
    "/limit": np.array(WEIGHT_LIMIT, np.float32),
    "/least": np.array(1e-6, np.float32),
}


@dataclass(frozen=True)
class Slot:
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


def described(person: Mapping[str, Array]) -> Person:
    tensors = [
        TensorSpec(
            name=name,
            shape=value.shape,
            dtype="float32",
            unit="C in y + C [y, 1]" if name == CORRECTION else "M in U (I + M) V",
        )
        for name, value in person.items()
    ]
    return Person(file=PERSON_FILE, tensors=tensors)


def switchable(
    graph: onnx.ModelProto, slots: Sequence[Slot], person: Mapping[str, Array]
) -> onnx.ModelProto:
    """A copy of `graph` that reads the tensors of `person`, in that order, from their file."""
    model = deepcopy(graph)
    tensors = {tensor.name: tensor for tensor in model.graph.initializer}
    nodes = []
    for slot in slots:
        quantised = tensors.pop(f"{slot.name}_scale", None) is not None
        stored = tensors.pop(f"{slot.name}_quantized" if quantised else slot.name)
        constants = {"/left": slot.left, "/right": slot.right, "/whole": slot.weight}
        constants |= {"/shape": np.array(stored.dims), **_CONSTANTS}
        for kind, inputs, output, attributes in _weight(slot, stored.dims, quantised):
            for name in inputs:
                if (value := constants.get(name)) is not None:
                    tensors[slot.name + name] = numpy_helper.from_array(value, slot.name + name)
            *inputs, output = (slot.name + n if n[0] == "/" else n for n in (*inputs, output))
            nodes.append(helper.make_node(kind, inputs, [output], f"{output}/node", **attributes))  # type: ignore[arg-type]

    offset = 0
    for name, value in person.items():
        tensors[name] = _external(name, value, offset)
        offset += value.nbytes
    nodes += model.graph.node
    parts = model.graph.name, model.graph.input, model.graph.output, list(tensors.values())
    model.graph.CopyFrom(helper.make_graph(nodes, *parts))
    return model


def _weight(slot: Slot, shape: Sequence[int], quantised: bool) -> list[_Node]:
    """The nodes that stand in for what the trace, or the quantiser, had stored."""
    steps: list[_Node] = [("MatMul", ["/left", slot.mixing], "/change", {})]
    if slot.weight is None:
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
        return [*steps, (kind, ["/matrix", *layout], slot.name, {})]
    return [
        *steps,
        *_rounding(f"{slot.name}_scale", carried=math.prod(shape[2:]) > 1),
        (kind, ["/rounded", *layout], "/laid_out", {}),
        ("Cast", ["/laid_out"], f"{slot.name}_quantized", {"to": onnx.TensorProto.INT8}),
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
