"""The ego bundle."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from alfa_export.built import Built, on_cpu, sheet
from alfa_export.folder import hashes, write_bundle
from alfa_export.forms import Form
from alfa_export.person import PERSON_FILE, described
from alfa_export.precision import first_that_passes
from alfa_runtime.arrays import Array, Image
from alfa_runtime.backends.network import first_outputs
from alfa_runtime.bundle import person_bytes
from alfa_runtime.ego.bundle import moved
from alfa_runtime.ego.pace import Paced, State
from alfa_runtime.ego.view import View
from alfa_runtime.manifest import EgoManifest, Parity, Precision

LIMITS: dict[Precision, float] = {"int8": 0.01, "fp16": 0.003, "fp32": 0.001}
"""How far, on average, a graph's heatmap may be from its model's, in fractions of the frame."""

_ANYWHERE = 2.0


@dataclass(frozen=True)
class Probe:
    """One step of the original model."""

    view: Image
    state: State
    heatmap: Array


@dataclass(frozen=True)
class EgoParts:
    form: Form
    """Of (frame, *state) to (heatmap, point, *next state)."""
    person: dict[str, Array]
    probes: Sequence[Probe]
    stored: Array
    """A few views that are no one's own, on which a GPU will be checked."""
    facts: dict[str, Any]
    """The manifest's fields that come from the model."""
    view: View
    trained: bool


def carried_as(state: Iterable[str]) -> dict[str, str]:
    return {name: f"next_{name}" for name in state}


def export_ego(parts: EgoParts, folder: Path, wanted: list[Precision]) -> EgoManifest:
    first, answers = parts.probes[0], {}
    carried = carried_as(first.state)

    def build(precision: Precision) -> Built:
        graph = parts.form.graph(precision).SerializeToString()
        stream, heatmaps = Paced(on_cpu(parts.form, graph, carried), carried, 1), []
        answers[precision] = first_outputs(stream.network, parts.stored)
        for probe in parts.probes:
            stream.reset(probe.state)
            heatmaps.append(stream(probe.view, None)[0])
        apart = moved(np.stack(heatmaps), np.stack([probe.heatmap for probe in parts.probes]))
        limit = LIMITS[precision] if parts.trained else _ANYWHERE
        return Built(precision, graph, Parity.of(apart, "frame", limit))

    built = first_that_passes(wanted, build)
    contents = {
        built.file: built.graph,
        PERSON_FILE: person_bytes(parts.person.values()),
        "probes.png": sheet(parts.stored),
        "heatmaps.bin": answers[built.precision].astype("<f4").tobytes(),
    }
    outputs = {"heatmap": first.heatmap, "point": np.zeros(2, np.float32)}
    outputs |= {carried[name]: value for name, value in first.state.items()}
    manifest = EgoManifest(
        kind="ego",
        precision=built.precision,
        parity=built.parity,
        gaze=built.described(parts.form, outputs).model_copy(update={"state": carried}),
        person=described(parts.person),
        probes="probes.png",
        heatmaps="heatmaps.bin",
        sha256=hashes(contents),
        trained=parts.trained,
        view=parts.view,
        **parts.facts,
    )
    write_bundle(folder, manifest, contents)
    return manifest
