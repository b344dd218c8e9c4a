"""`manifest.json`: all that a program in any language needs to drive a bundle."""

from typing import Annotated, Literal

from pydantic import StringConstraints

from alfa_runtime.face.normalise import Normalisation
from alfa_runtime.records import Record

MANIFEST = "manifest.json"

Precision = Literal["fp32", "int8"]
FileName = Annotated[str, StringConstraints(pattern=r"^\w[\w.-]*$")]
"""A file in the bundle's own folder."""


class TensorSpec(Record):
    name: str
    shape: tuple[int, ...]
    dtype: str
    unit: str


class Graph(Record):
    file: FileName
    inputs: list[TensorSpec]
    outputs: list[TensorSpec]


class Person(Record):
    """The gaze graphs' external data: a profile's tensors, end to end, little-endian."""

    file: FileName
    tensors: list[TensorSpec]


class Parity(Record):
    """The graph's distance from the model it came from, over the probes."""

    mean_deg: float
    max_deg: float
    limit_deg: float
    """The most that the mean may be."""

    @property
    def passed(self) -> bool:
        return self.mean_deg <= self.limit_deg


class Manifest(Record):
    format_version: Literal[1] = 1
    kind: Literal["face"] = "face"
    model_hash: str
    licence: str
    precision: Precision
    parity: Parity
    normalisation: Normalisation
    mean_face_mm: list[tuple[float, float, float]]
    landmarks: Graph
    gaze: Graph
    gaze_fp32: Graph
    """The reference for a switch of profile. In an fp32 bundle it is `gaze` itself."""
    person: Person
    probes: FileName
    """Rendered patches, one above the other."""
    sha256: dict[FileName, str]
