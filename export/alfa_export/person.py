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
from alfa_runtime.manifest import Person, TensorSpec
from alfa_runtime.profile import CORRECTION

PERSON_FILE = "person.bin"

_Node = tuple[str, list[str], str, dict[str, int]]
"""Its kind, inputs, output and attributes. Names that begin with / belong to the slot."""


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
    """A MatMul's (outputs, inputs) weight. With None it is a convolution's, and `left right`."""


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
        constants, steps = _weight(slot, stored.dims, quantised)
        for name, value in constants.items():
            tensors[slot.name + name] = numpy_helper.from_array(value, slot.name + name)
        for kind, inputs, output, attributes in steps:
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


def _weight(
    slot: Slot, shape: Sequence[int], quantised: bool
) -> tuple[dict[str, Array], list[_Node]]:
    """The constants and nodes that stand in for what the trace, or the quantiser, had stored."""
    constants = {"/left": slot.left, "/right": slot.right}
    steps: list[_Node] = [("MatMul", ["/left", slot.mixing], "/change", {})]
    if slot.weight is None:
        constants["/shape"] = np.array(shape)
        steps += [
            ("Add", ["/left", "/change"], "/adapted", {}),
            ("MatMul", ["/adapted", "/right"], "/matrix", {}),
            ("Reshape", ["/matrix", "/shape"], slot.name, {}),
        ]
    else:
        constants["/whole"] = slot.weight
        steps += [
            ("MatMul", ["/change", "/right"], "/update", {}),
            ("Add", ["/whole", "/update"], "/matrix", {}),
            ("Transpose", ["/matrix"], slot.name, {}),
        ]
    if quantised:
        integers, scale, zero = (f"{slot.name}_{n}" for n in ("quantized", "scale", "zero_point"))
        outputs_axis = {"axis": 0 if slot.weight is None else 1}
        constants |= {"/axes": np.array([1]), "/limit": np.array(WEIGHT_LIMIT, np.float32)}
        constants["/least"] = np.array(1e-6, np.float32)
        steps += [
            ("Abs", ["/matrix"], "/sizes", {}),
            ("ReduceMax", ["/sizes", "/axes"], "/largest", {"keepdims": 0}),
            ("Max", ["/largest", "/least"], "/range", {}),
            ("Div", ["/range", "/limit"], scale, {}),
            ("QuantizeLinear", [slot.name, scale, zero], integers, outputs_axis),
        ]
    return constants, steps


def _external(name: str, value: Array, offset: int) -> onnx.TensorProto:
    tensor = numpy_helper.from_array(value, name)
    onnx.external_data_helper.set_external_data(tensor, PERSON_FILE, offset, value.nbytes)
    tensor.ClearField("raw_data")
    return tensor
