"""The ego bundle."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from alfa_export.folder import hashes, write_bundle
from alfa_export.person import PERSON_FILE, Slot, described, switchable
from alfa_export.precision import Built, first_that_passes
from alfa_export.quantise import quantise_dynamic
from alfa_export.trace import trace
from alfa_runtime.arrays import Array, Image
from alfa_runtime.backend import Network
from alfa_runtime.bundle import person_bytes
from alfa_runtime.ego.bundle import step_of
from alfa_runtime.ego.pace import State
from alfa_runtime.ego.view import View
from alfa_runtime.manifest import EgoManifest, Graph, Parity, Precision, TensorSpec

LIMITS: dict[Precision, float] = {"int8": 0.01, "fp32": 0.001}
"""How far, on average, a graph's heatmap may be from its model's, in fractions of the frame."""

_ANYWHERE, _NOT_FINITE = 2.0, 99.0
_UNITS = {
    "frame": "BGR from 0 to 255",
    "heatmap": "probability; cell (r, c) is the point (c / 64, r / 64)",
    "point": "x and y, as fractions of the view from its top left",
}


@dataclass(frozen=True)
class Probe:
    """One step of the original model."""

    view: Image
    state: State
    heatmap: Array


@dataclass(frozen=True)
class EgoParts:
    module: torch.nn.Module
    """(frame, *state) to (heatmap, point, *next state)."""
    slots: Sequence[Slot]
    person: dict[str, Array]
    rounded: Callable[[], dict[str, Array]]
    """Calibrates, and returns those int8 tensors that are not plainly rounded."""
    probes: Sequence[Probe]
    facts: dict[str, Any]
    """The manifest's fields that come from the model."""
    view: View
    trained: bool


def export_ego(parts: EgoParts, folder: Path, wanted: list[Precision]) -> EgoManifest:
    first = parts.probes[0]
    inputs = {"frame": first.view, **first.state}
    carried = {name: f"next_{name}" for name in first.state}
    examples = {name: torch.from_numpy(value[None]) for name, value in inputs.items()}
    traced = trace(parts.module, examples, ["heatmap", "point", *carried.values()])
    person = {PERSON_FILE: person_bytes(parts.person.values())}

    def build(precision: Precision) -> Built:
        model = quantise_dynamic(traced, parts.rounded()) if precision == "int8" else traced
        graph = switchable(model, parts.slots, parts.person).SerializeToString()
        step = step_of(Network(graph, person))
        moved = [_moved(step(each.view, each.state)[0], each.heatmap) for each in parts.probes]
        errors = np.nan_to_num(moved, nan=_NOT_FINITE)
        limit = LIMITS[precision] if parts.trained else _ANYWHERE
        parity = Parity(unit="frame", mean=errors.mean(), max=errors.max(), limit=limit)
        return Built(precision, graph, parity)

    built = first_that_passes(wanted, build)
    contents = person | {built.file: built.graph}
    outputs = {"heatmap": first.heatmap, "point": np.zeros(2, np.float32)}
    outputs |= {carried[name]: value for name, value in first.state.items()}
    manifest = EgoManifest(
        kind="ego",
        precision=built.precision,
        parity=built.parity,
        gaze=Graph(file=built.file, inputs=_specs(inputs), outputs=_specs(outputs)),
        person=described(parts.person),
        sha256=hashes(contents),
        trained=parts.trained,
        view=parts.view,
        state=carried,
        **parts.facts,
    )
    write_bundle(folder, manifest, contents)
    return manifest


def _moved(heatmap: Array, reference: Array) -> float:
    """How far the mass has moved along x and y: the earth mover's distance, over the map's side.

    The point would be no measure: between two equal peaks it jumps at the least rounding.
    """
    change = heatmap.astype(np.float64) - reference
    return float(np.hypot(*(abs(change.sum(axis).cumsum()).mean() for axis in (0, 1))))


def _specs(tensors: dict[str, Array]) -> list[TensorSpec]:
    return [
        TensorSpec(
            name=name, shape=(1, *each.shape), dtype=each.dtype.name, unit=_UNITS.get(name, "state")
        )
        for name, each in tensors.items()
    ]
