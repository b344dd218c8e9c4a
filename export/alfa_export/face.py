"""The face bundle."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import onnx

from alfa_export.built import Built, described_graph, on_cpu, sheet
from alfa_export.folder import hashes, write_bundle
from alfa_export.forms import ForCpu, Form
from alfa_export.person import PERSON_FILE, described
from alfa_export.precision import first_that_passes
from alfa_export.quantise import quantise_static
from alfa_runtime.angles import error_deg
from alfa_runtime.arrays import Array
from alfa_runtime.backends.network import first_outputs
from alfa_runtime.backends.session import Session
from alfa_runtime.bundle import person_bytes
from alfa_runtime.face.bundle import LIMITS_DEG, landmark_parity
from alfa_runtime.face.landmarks import MEAN_FACE_MM
from alfa_runtime.face.normalise import Normalisation
from alfa_runtime.manifest import FaceManifest, Parity, Precision
from alfa_runtime.setup import Setup


@dataclass(frozen=True)
class FaceParts:
    form: Form
    """Of a (1, height, width, 3) uint8 patch to (1, 2) angles and, if it can, a closure."""
    person: dict[str, Array]
    normalisation: Normalisation
    model_hash: str
    licence: str
    probes: Array
    """Patches that int8 is not calibrated on. They are stored in the bundle."""
    expected: Array
    """The original model's (n, 2) answers to the probes."""
    landmarks: bytes
    """The landmark network's graph, in fp32."""
    crops: Array
    """(faces, 2, ...) inputs of the landmark network: one that fits the face, and a rough one."""
    setup: Setup | None


def export_face(parts: FaceParts, folder: Path, wanted: list[Precision]) -> FaceManifest:
    @cache
    def build(precision: Precision) -> Built:
        graph = parts.form.graph(precision).SerializeToString()
        apart = error_deg(first_outputs(on_cpu(parts.form, graph), parts.probes), parts.expected)
        return Built(precision, graph, Parity.of(apart, "deg", LIMITS_DEG[precision]))

    exact, chosen = first_that_passes(["fp32"], build), first_that_passes(wanted, build)
    contents = {built.file: built.graph for built in (exact, chosen)}
    contents[PERSON_FILE] = person_bytes(parts.person.values())
    in_int8 = chosen.precision == "int8" and isinstance(parts.form, ForCpu)
    landmarks = _landmarks(parts.landmarks, parts.crops, in_int8)
    contents |= {"landmarks.onnx": landmarks.graph, "probes.png": sheet(parts.probes)}
    pair, crop = np.zeros(2, np.float32), parts.crops[0, 0]
    outputs = dict(zip(parts.form.outputs, (pair, pair[:1]), strict=False))
    manifest = FaceManifest(
        kind="face",
        model_hash=parts.model_hash,
        licence=parts.licence,
        precision=chosen.precision,
        parity=chosen.parity,
        normalisation=parts.normalisation,
        mean_face_mm=MEAN_FACE_MM.tolist(),
        landmarks=described_graph(
            "landmarks.onnx",
            landmarks.precision,
            {"crop": crop},
            dict(zip(("landmarks", "flags"), Session(parts.landmarks)(crop), strict=True)),
        ),
        gaze=chosen.described(parts.form, outputs),
        gaze_fp32=exact.described(parts.form, outputs),
        person=described(parts.person),
        probes="probes.png",
        setup=parts.setup,
        sha256=hashes(contents),
    )
    write_bundle(folder, manifest, contents)
    return manifest


def _landmarks(exact: bytes, crops: Array, in_int8: bool) -> Built:
    """Half of the faces calibrate. The rest check, in crops that fit them, as a stream's do."""
    first, rest = np.array_split(crops, 2)
    samples, probes = np.concatenate(first), rest[:, 0]

    def build(precision: Precision) -> Built:
        graph = exact
        if precision == "int8":
            graph = quantise_static(onnx.load_from_string(exact), samples, 1).SerializeToString()
        return Built(precision, graph, landmark_parity(Session(graph), Session(exact), probes))

    return first_that_passes(["int8", "fp32"] if in_int8 else ["fp32"], build)
