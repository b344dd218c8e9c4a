"""The face bundle."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch

from alfa_export.folder import others_in, write_bundle
from alfa_export.person import Slot, switchable
from alfa_export.quantise import quantise
from alfa_export.trace import trace
from alfa_runtime.arrays import Array
from alfa_runtime.backend import Network
from alfa_runtime.bundle import parity_of, person_bytes
from alfa_runtime.errors import AlfaError
from alfa_runtime.face.finder import packaged_landmarks
from alfa_runtime.face.landmarks import CROP_PX, MEAN_FACE_MM
from alfa_runtime.face.normalise import Normalisation
from alfa_runtime.manifest import Graph, Manifest, Parity, Person, Precision, TensorSpec
from alfa_runtime.profile import CORRECTION

LIMITS_DEG: dict[Precision, float] = {"int8": 0.5, "fp32": 0.01}
"""How far, on average, a graph may be from its model. The fastest comes first."""

_PERSON = "person.bin"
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


def export_face(parts: FaceParts, folder: Path, precision: str | None = None) -> Manifest:
    """Write a bundle in `precision` or, with None, in the fastest that passes the parity check."""
    wanted = [each for each in LIMITS_DEG if precision in (each, None)]
    if not wanted:
        raise AlfaError(f"there is no precision called {precision}. Use {' or '.join(LIMITS_DEG)}.")
    others_in(folder)
    traced = trace(parts.module, torch.from_numpy(parts.probes[:1]), "patch", ["angles"])
    person = {_PERSON: person_bytes(parts.person.values())}

    def build(precision: Precision) -> tuple[bytes, Parity]:
        model = quantise(traced, parts.calibration) if precision == "int8" else traced
        graph = switchable(model, parts.slots, parts.person, _PERSON).SerializeToString()
        answers = Network(graph, person).each(parts.probes)
        return graph, parity_of(answers, parts.expected, LIMITS_DEG[precision])

    built: dict[Precision, tuple[bytes, Parity]] = {each: build(each) for each in {"fp32", *wanted}}
    chosen = next((each for each in wanted if built[each][1].passed), wanted[-1])
    for each in ("fp32", chosen):
        if not (parity := built[each][1]).passed:
            cure = "Export in fp32." if each == "int8" else "The model's weights may be damaged."
            raise AlfaError(
                f"the {each} graph is {parity.mean_deg:.2f} deg from its model, and may be "
                f"{parity.limit_deg}. {cure}"
            )

    contents = person | {_gaze_file(each): built[each][0] for each in ("fp32", chosen)}
    contents["landmarks.onnx"] = packaged_landmarks()
    contents["probes.png"] = cv2.imencode(".png", np.concatenate(parts.probes))[1].tobytes()
    manifest = _manifest(parts, chosen, built[chosen][1], contents)
    write_bundle(folder, manifest, contents)
    return manifest


def _gaze_file(precision: Precision) -> str:
    return f"gaze.{precision}.onnx"


def _spec(name: str, shape: tuple[int, ...], unit: str) -> TensorSpec:
    return TensorSpec(
        name=name, shape=shape, dtype="uint8" if unit == _PIXELS else "float32", unit=unit
    )


def _manifest(
    parts: FaceParts, precision: Precision, parity: Parity, contents: dict[str, bytes]
) -> Manifest:
    def gaze(precision: Precision) -> Graph:
        return Graph(
            file=_gaze_file(precision),
            inputs=[_spec("patch", (1, *parts.probes.shape[1:]), _PIXELS)],
            outputs=[
                _spec("angles", (1, 2), "pitch and yaw in the virtual camera's axes, radians")
            ],
        )

    landmarks = Graph(
        file="landmarks.onnx",
        inputs=[_spec("crop", (1, CROP_PX, CROP_PX, 3), _PIXELS)],
        outputs=[
            _spec("landmarks", (1, len(MEAN_FACE_MM), 2), "x and y in the crop's pixels"),
            _spec("flags", (1, 2), "logits: a face is there; its eyes are shut"),
        ],
    )
    person = [
        _spec(name, value.shape, "C in y + C [y, 1]" if name == CORRECTION else "M in U (I + M) V")
        for name, value in parts.person.items()
    ]
    return Manifest(
        model_hash=parts.model_hash,
        licence=parts.licence,
        precision=precision,
        parity=parity,
        normalisation=parts.normalisation,
        mean_face_mm=MEAN_FACE_MM.tolist(),
        landmarks=landmarks,
        gaze=gaze(precision),
        gaze_fp32=gaze("fp32"),
        person=Person(file=_PERSON, tensors=person),
        probes="probes.png",
        sha256={name: hashlib.sha256(content).hexdigest() for name, content in contents.items()},
    )
