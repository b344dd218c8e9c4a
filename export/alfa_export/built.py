"""A gaze graph in one precision: running it on the CPU, and describing it."""

from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from alfa_export.forms import Form
from alfa_export.person import PERSON_FILE
from alfa_runtime.arrays import Array
from alfa_runtime.backends.network import Carried
from alfa_runtime.backends.session import Session
from alfa_runtime.bundle import person_bytes
from alfa_runtime.manifest import PERSON, Graph, Parity, Precision, TensorSpec

_UNITS = {
    "patch": "BGR from 0 to 255",
    "crop": "BGR from 0 to 255",
    "frame": "BGR from 0 to 255",
    PERSON: f"the content of {PERSON_FILE}",
    "angles": "pitch and yaw in the virtual camera's axes, radians",
    "closure": "how far a blink has gone, from 0 to 1",
    "landmarks": "x and y in the crop's pixels",
    "flags": "logits: a face is there; its eyes are shut; if there is a third, they are covered",
    "heatmap": "probability; cell (r, c) is the point (c / 64, r / 64)",
    "point": "x and y, as fractions of the view from its top left",
}


@dataclass(frozen=True)
class Built:
    precision: Precision
    graph: bytes
    parity: Parity

    @property
    def file(self) -> str:
        return f"gaze.{self.precision}.onnx"

    def described(self, form: Form, outputs: Mapping[str, Array]) -> Graph:
        return described_graph(self.file, self.precision, form.inputs, outputs)


def described_graph(
    file: str, precision: Precision, inputs: Mapping[str, Array], outputs: Mapping[str, Array]
) -> Graph:
    """From an example of each tensor, with no batch axis."""
    return Graph(file=file, precision=precision, inputs=_specs(inputs), outputs=_specs(outputs))


def on_cpu(form: Form, graph: bytes, carried: Carried | None = None) -> Session:
    if PERSON not in form.inputs:
        return Session(graph, {PERSON_FILE: person_bytes(form.person.values())}, carried)
    session = Session(graph, None, carried)
    session.write(PERSON, form.inputs[PERSON])
    return session


def sheet(pictures: Array) -> bytes:
    """A PNG of them, one above the other."""
    return cv2.imencode(".png", np.concatenate(pictures))[1].tobytes()


def _specs(tensors: Mapping[str, Array]) -> list[TensorSpec]:
    return [
        TensorSpec(
            name=name, shape=(1, *each.shape), dtype=each.dtype.name, unit=_UNITS.get(name, "state")
        )
        for name, each in tensors.items()
    ]
