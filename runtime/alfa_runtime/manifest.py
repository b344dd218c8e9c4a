"""`manifest.json`: all that a program in any language needs to drive a bundle."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, PositiveFloat, StringConstraints

from alfa_runtime.arrays import Array
from alfa_runtime.ego.view import View
from alfa_runtime.face.normalise import Normalisation
from alfa_runtime.records import Record
from alfa_runtime.setup import Setup

MANIFEST = "manifest.json"
PERSON = "person"
"""The input through which a graph that is made for a GPU takes the person."""

Kind = Literal["face", "ego"]
Precision = Literal["fp32", "fp16", "int8"]
Unit = Literal["deg", "frame"]
"""Degrees, or fractions of the frame."""
FileName = Annotated[str, StringConstraints(pattern=r"^\w[\w.-]*$", max_length=60)]
"""A file in the bundle's own folder."""

_NOT_FINITE = 180


class TensorSpec(Record):
    name: str
    shape: tuple[int, ...]
    dtype: str
    unit: str


class Graph(Record):
    file: FileName
    precision: Precision
    inputs: list[TensorSpec]
    outputs: list[TensorSpec]
    state: dict[str, str] = Field(default_factory=dict)
    """Each input that starts as zeros, and the output that replaces it."""

    @property
    def takes_person(self) -> bool:
        return any(each.name == PERSON for each in self.inputs)


class Person(Record):
    """A profile's tensors, end to end, little-endian: the gaze graphs' input or external data."""

    file: FileName
    tensors: list[TensorSpec]


class Parity(Record):
    """The graph's distance from the model it came from, over the probes."""

    unit: Unit
    mean: float
    max: float
    limit: float
    """The most that the mean may be."""

    @classmethod
    def of(cls, distances: Array, unit: Unit, limit: float) -> "Parity":
        """A distance that is not finite is as wrong as can be."""
        finite = np.nan_to_num(distances, nan=_NOT_FINITE, posinf=_NOT_FINITE)
        return cls(unit=unit, mean=finite.mean(), max=finite.max(), limit=limit)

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
    probes: FileName
    """Rendered pictures, one above the other, on which a backend or a profile is checked."""
    sha256: dict[FileName, str]

    @property
    def settings(self) -> dict[str, Any]:
        """Of its model: those that a profile must share, beside the hash."""
        return {}

    @property
    def graphs(self) -> list[Graph]:
        fields = dict(self).values()
        return list({each.file: each for each in fields if isinstance(each, Graph)}.values())


class FaceManifest(Manifest):
    normalisation: Normalisation
    mean_face_mm: list[tuple[float, float, float]]
    landmarks: Graph
    gaze_fp32: Graph
    """The reference for a switch of profile. In an fp32 bundle it is `gaze` itself."""
    setup: Setup | None = None
    """Of the profile that it was exported with."""


class EgoManifest(Manifest):
    trained: bool
    view: View
    interval_s: PositiveFloat
    """How often the state is replaced. The frames between use the state as it stands."""
    heatmaps: FileName
    """The graph's answers to a stream of the probes, as little-endian float32."""
    model: dict[str, Any]
    """The model's config, from which a benchmark builds its baseline."""

    @property
    def settings(self) -> dict[str, Any]:
        return self.model
