"""The face bundle."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import torch

from alfa_export.folder import hashes, write_bundle
from alfa_export.person import PERSON_FILE, Slot, described, switchable
from alfa_export.precision import Built, first_that_passes
from alfa_export.quantise import quantise_static
from alfa_export.trace import trace
from alfa_runtime.arrays import Array
from alfa_runtime.backend import Network
from alfa_runtime.bundle import person_bytes
from alfa_runtime.face.bundle import parity_of
from alfa_runtime.face.finder import packaged_landmarks
from alfa_runtime.face.landmarks import CROP_PX, MEAN_FACE_MM
from alfa_runtime.face.normalise import Normalisation
from alfa_runtime.manifest import FaceManifest, Graph, Precision, TensorSpec

LIMITS_DEG: dict[Precision, float] = {"int8": 0.5, "fp32": 0.01}
"""How far, on average, a graph may be from its model."""

_PIXELS = "BGR from 0 to 255"


@dataclass(frozen=True)
class FaceParts:
    module: torch.nn.Module
    """(1, height, width, 3) uint8 to (1, 2) angles, with the person already in its weights."""
    slots: Sequence[Slot]
    person: dict[str, Array]
    normalisation: Normalisation
    model_hash: str
    licence: str
    calibration: Array
    probes: Array
    """Patches that int8 is not calibrated on. They are stored in the bundle."""
    expected: Array
    """The original model's (n, 2) answers to the probes."""


def export_face(parts: FaceParts, folder: Path, wanted: list[Precision]) -> FaceManifest:
    traced = trace(parts.module, {"patch": torch.from_numpy(parts.probes[:1])}, ["angles"])
    person = {PERSON_FILE: person_bytes(parts.person.values())}

    @cache
    def build(precision: Precision) -> Built:
        model = quantise_static(traced, parts.calibration) if precision == "int8" else traced
        graph = switchable(model, parts.slots, parts.person).SerializeToString()
        answers = Network(graph, person).each(parts.probes)
        return Built(precision, graph, parity_of(answers, parts.expected, LIMITS_DEG[precision]))

    exact, chosen = first_that_passes(["fp32"], build), first_that_passes(wanted, build)
    contents = person | {built.file: built.graph for built in (exact, chosen)}
    contents["landmarks.onnx"] = packaged_landmarks()
    contents["probes.png"] = cv2.imencode(".png", np.concatenate(parts.probes))[1].tobytes()
    manifest = _manifest(parts, chosen, exact, contents)
    write_bundle(folder, manifest, contents)
    return manifest


def _spec(name: str, shape: tuple[int, ...], unit: str) -> TensorSpec:
    return TensorSpec(
        name=name, shape=shape, dtype="uint8" if unit == _PIXELS else "float32", unit=unit
    )


def _manifest(
    parts: FaceParts, chosen: Built, exact: Built, contents: dict[str, bytes]
) -> FaceManifest:
    patch = _spec("patch", (1, *parts.probes.shape[1:]), _PIXELS)
    angles = _spec("angles", (1, 2), "pitch and yaw in the virtual camera's axes, radians")
    landmarks = Graph(
        file="landmarks.onnx",
        inputs=[_spec("crop", (1, CROP_PX, CROP_PX, 3), _PIXELS)],
        outputs=[
            _spec("landmarks", (1, len(MEAN_FACE_MM), 2), "x and y in the crop's pixels"),
            _spec("flags", (1, 2), "logits: a face is there; its eyes are shut"),
        ],
    )
    return FaceManifest(
        kind="face",
        model_hash=parts.model_hash,
        licence=parts.licence,
        precision=chosen.precision,
        parity=chosen.parity,
        normalisation=parts.normalisation,
        mean_face_mm=MEAN_FACE_MM.tolist(),
        landmarks=landmarks,
        gaze=Graph(file=chosen.file, inputs=[patch], outputs=[angles]),
        gaze_fp32=Graph(file=exact.file, inputs=[patch], outputs=[angles]),
        person=described(parts.person),
        probes="probes.png",
        sha256=hashes(contents),
    )
