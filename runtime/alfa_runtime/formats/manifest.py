"""`manifest.json`: all that a program in any language needs to drive a bundle."""

from typing import Any, Literal

import numpy as np
from pydantic import PositiveFloat

from alfa_runtime.backends.runner import FileName, Graph, Precision, TensorSpec
from alfa_runtime.common.base import Array, Record
from alfa_runtime.formats.profile import Setup
from alfa_runtime.geometry.normalise import Normalisation
from alfa_runtime.geometry.warp import View

MANIFEST = "manifest.json"

Kind = Literal["face", "ego"]
Unit = Literal["deg", "frame"]
"""Degrees, or fractions of the frame."""

_NOT_FINITE = 180


class PersonFile(Record):
    """The file of a bundle that holds a profile's tensors, end to end, as little-endian float32."""

    file: FileName
    """Its name in the bundle."""
    tensors: list[TensorSpec]
    """The tensors, in the file's order."""


class Parity(Record):
    """How far an exported graph's outputs are from its model's, over the probe pictures."""

    unit: Unit
    """Either "deg" for degrees, or "frame" for fractions of the frame."""
    mean: float
    """The mean distance."""
    max: float
    """The largest distance."""
    limit: float
    """The most that the mean may be."""

    @classmethod
    def of(cls, distances: Array, unit: Unit, limit: float) -> "Parity":
        """Summarise `distances` in `unit` against `limit`. One that is not finite fails."""
        finite = np.nan_to_num(distances, nan=_NOT_FINITE, posinf=_NOT_FINITE)
        return cls(unit=unit, mean=finite.mean(), max=finite.max(), limit=limit)

    @property
    def passed(self) -> bool:
        """Whether the mean is within the limit."""
        return self.mean <= self.limit

    def words(self, distance: float) -> str:
        """A `distance` as text, with its unit."""
        return f"{distance:.2f} deg" if self.unit == "deg" else f"{distance:.2%} of the frame"


class Manifest(Record):
    """A bundle's `manifest.json`, with the fields that face and ego bundles share."""

    format_version: Literal[1] = 1
    """The version of the bundle format."""
    kind: Kind
    """Either "face" or "ego"."""
    model_hash: str
    """Identifies the base model. A profile fits only the model with its hash."""
    licence: str
    """The terms of the model's weights."""
    precision: Precision
    """Either "fp32", "fp16" or "int8"."""
    parity: Parity
    """The result of the export's check."""
    gaze: Graph
    """The gaze network."""
    person: PersonFile
    """The profile that it was exported with, or zeros."""
    probes: FileName
    """A PNG of rendered pictures, on which a backend or a profile is checked."""
    sha256: dict[FileName, str]
    """The checksum of each file."""

    @property
    def settings(self) -> dict[str, Any]:
        """The model's settings that a profile must share, beside the hash."""
        return {}

    @property
    def graphs(self) -> list[Graph]:
        """Every graph that a stream may run, once each."""
        fields = (each for name, each in self if name != "jacobian")
        return list({each.file: each for each in fields if isinstance(each, Graph)}.values())


class FaceManifest(Manifest):
    normalisation: Normalisation
    mean_face_mm: list[tuple[float, float, float]]
    landmarks: Graph
    gaze_fp32: Graph
    """The reference for a switch of profile. In an fp32 bundle it is `gaze` itself."""
    jacobian: Graph | None = None
    """What a fit runs, always on the CPU. A bundle from version 0.1.0 has none."""
    setup: Setup | None = None
    """Of the profile that it was exported with."""


class EgoManifest(Manifest):
    trained: bool
    view: View
    interval_s: PositiveFloat
    """How often the state is replaced. The frames between use the state as it stands."""
    heatmaps: FileName
    """The graph's outputs to a stream of the probes, as little-endian float32."""
    model: dict[str, Any]
    """The model's config, from which a benchmark builds its baseline."""

    @property
    def settings(self) -> dict[str, Any]:
        return self.model
