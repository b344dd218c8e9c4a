"""`manifest.json`: all that a program in any language needs to drive a bundle."""

from typing import Annotated, Any, Literal

from pydantic import PositiveFloat, StringConstraints

from alfa_runtime.ego.view import View
from alfa_runtime.face.normalise import Normalisation
from alfa_runtime.records import Record

MANIFEST = "manifest.json"

Kind = Literal["face", "ego"]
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

    unit: Literal["deg", "frame"]
    """Degrees, or fractions of the frame."""
    mean: float
    max: float
    limit: float
    """The most that the mean may be."""

    @property
    def passed(self) -> bool:
        return self.mean <= self.limit

    def words(self, distance: float) -> str:
        return f"{distance:.2f} deg" if self.unit == "deg" else f"{distance:.2%} of the frame"


class Manifest(Record):
    """What every bundle states."""

    format_version: Literal[1] = 1
    kind: Kind
    model_hash: str
    licence: str
    precision: Precision
    parity: Parity
    gaze: Graph
    person: Person
    sha256: dict[FileName, str]


class FaceManifest(Manifest):
    normalisation: Normalisation
    mean_face_mm: list[tuple[float, float, float]]
    landmarks: Graph
    gaze_fp32: Graph
    """The reference for a switch of profile. In an fp32 bundle it is `gaze` itself."""
    probes: FileName
    """Rendered patches, one above the other."""


class EgoManifest(Manifest):
    trained: bool
    view: View
    state: dict[str, str]
    """Each input that starts as zeros, and the output that replaces it."""
    interval_s: PositiveFloat
    """How often it is replaced. The frames between use the state as it stands."""
    encoder: dict[str, Any]
    """The encoder's shape, which a benchmark gives its baseline too."""
