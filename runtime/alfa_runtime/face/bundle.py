"""The networks of a face bundle."""

import logging
from collections.abc import Callable, Iterator
from functools import cache, partial
from importlib.resources import files
from pathlib import Path

import cv2
import numpy as np

from alfa_runtime.backends import open_runner
from alfa_runtime.backends.onnx_runner import OnnxBatchRunner
from alfa_runtime.backends.runner import PERSON, Graph, Precision, Runner, run_stream
from alfa_runtime.common.base import AlfaError, Array
from alfa_runtime.face.detect import FaceFinder
from alfa_runtime.face.fit.base import Mixings
from alfa_runtime.formats.bundle import Bundle, person_bytes, split_tensors
from alfa_runtime.formats.manifest import FaceManifest, Parity
from alfa_runtime.formats.profile import CORRECTION, READOUT, Profile, Report
from alfa_runtime.geometry.angles import error_deg
from alfa_runtime.geometry.head import CROP_PX

LIMITS_DEG: dict[Precision, float] = {"int8": 0.5, "fp16": 0.1, "fp32": 0.01}
"""How far, on average, a graph may be from its model."""

BUILT_IN = Path(str(files("alfa_runtime") / "assets" / "face"))
"""The embedded model's default export, with no profile."""
BUILT_IN_NAME = "embedded"
"""What stands for it on a command line."""

FEATURES = "features"
"""The gaze graph's last output."""

_LANDMARKS_LIMIT = 0.002

_log = logging.getLogger(__name__)


def landmark_parity(network: Runner, exact: Runner, crops: Array) -> Parity:
    apart = np.linalg.norm(run_stream(network, crops) - run_stream(exact, crops), axis=2)
    return Parity.of(apart / CROP_PX, "frame", _LANDMARKS_LIMIT)


def _angles(network: OnnxBatchRunner, patches: Array) -> Array:
    return np.array([angles for angles, *_ in network(patches)])


class FaceBundle(Bundle[FaceManifest]):
    KIND, MANIFEST_TYPE = "face", FaceManifest

    def gaze_runner(self) -> Runner:
        return self.gaze()[0]

    def check_backend(self) -> None:
        self.landmarks(), self.gaze()

    def graph_for(self, backend: str) -> Graph:
        """The gaze graph for a backend. CUDA has no int8, so it gets the fp32 one."""
        manifest = self.manifest
        in_fp32 = backend == "cuda" and manifest.precision == "int8"
        return manifest.gaze_fp32 if in_fp32 else manifest.gaze

    def landmarks(self) -> Runner:
        """The landmark network. Its int8 form is made for the CPU, and always runs there."""
        graph = self.manifest.landmarks
        backend = "cpu" if graph.precision == "int8" else self.backend
        network = self.load(graph, backend, {})
        if backend != "cpu":
            crops = np.stack([cv2.resize(each, (CROP_PX, CROP_PX)) for each in self.probes()[:4]])
            self.require(landmark_parity(network, self.load(graph, "cpu", {}), crops), graph)
        return network

    def exported_profile(self) -> Profile:
        """The person that it was exported with, or zeros."""
        manifest, flat = self.manifest, np.frombuffer(self._person(None), "<f4")
        tensors = split_tensors(flat.copy(), {t.name: t.shape for t in manifest.person.tensors})
        kept = bool(flat.any())
        report = Report(
            photos=0, dots=0, kept=kept, measure="", unit="deg", before=0, after=0, seconds=0,
            reason="it is the bundle's own profile" if kept else "nothing has been learned yet",
        )  # fmt: skip
        return Profile(tensors, manifest.model_hash, report, setup=manifest.setup)

    def jacobian_graph(self) -> Graph:
        """Raises AlfaError for a bundle that can neither fit nor learn."""
        if not self.manifest.jacobian:
            raise AlfaError(
                f"{self.folder} is from an earlier release, and cannot personalise. Export it "
                "again (alfa export), or open FaceGaze with no bundle."
            )
        return self.manifest.jacobian

    def batch_runner(self, graph: Graph, person: bytes) -> OnnxBatchRunner:
        """A gaze graph on the CPU, for the person whose file would hold those bytes."""
        inputs = {PERSON: np.frombuffer(person, "<f4")} if graph.takes_person else {}
        external = {} if inputs else {self.manifest.person.file: person}
        return OnnxBatchRunner(self.read_graph(graph, external), external, inputs)

    def base_gaze(self) -> Callable[[], Runner]:
        """A function that opens the base model's gaze network, once, when first called.

        The graph is read now: the folder may be gone or replaced by then.
        """
        graph, nobody = self.graph_for(self.backend), bytes(len(self._person(None)))
        external = {} if graph.takes_person else {self.manifest.person.file: nobody}
        content = self.read(graph.file)
        return cache(partial(open_runner, self.backend, self.folder, graph, content, external))

    def gaze(self, profile: Profile | None = None) -> tuple[Runner, Precision]:
        """The gaze network as exported or, given a profile, for that person instead.

        The export's check is repeated on a GPU, and for another person in int8, whose activations
        can outgrow the calibrated ranges.
        """
        graph, exact = self.graph_for(self.backend), self.manifest.gaze_fp32
        if self.backend == "cpu" and (profile is None or graph.precision != "int8"):
            return self.network(graph, "cpu", profile), graph.precision
        probes, person = self.probes(), self._person(profile)
        expected = _angles(self.batch_runner(exact, person), probes)
        network = self.network(graph, self.backend, profile)
        apart = error_deg(run_stream(network, probes), expected)
        parity = Parity.of(apart, "deg", LIMITS_DEG[graph.precision])
        if parity.passed or profile is None or graph == exact:
            self.require(parity, graph)
            return network, graph.precision
        _log.warning(
            "%s is %s off in %s, so it runs in fp32. Export with it to calibrate for it.",
            profile.name, parity.words(parity.mean), graph.precision,
        )  # fmt: skip
        return self.network(exact, self.backend, profile), "fp32"


class BundleNetwork:
    """A bundle as a fit's `BaseNetwork`: on the CPU, and apart from the stream's graphs.

    With no person it is the graph that streams, which is small and quick. With one it is fp32.
    """

    def __init__(self, bundle: FaceBundle) -> None:
        manifest, self._bundle, self._jacobian = bundle.manifest, bundle, bundle.jacobian_graph()
        self.hash, self.view = manifest.model_hash, manifest.normalisation
        self.finder = FaceFinder(bundle.load(manifest.landmarks, "cpu", {}))
        self._zeros = {t.name: np.zeros(t.shape, np.float32) for t in manifest.person.tensors}
        self._base = self._runner(manifest.gaze, {})

    def zero_mixings(self) -> dict[str, Array]:
        return {n: each.copy() for n, each in self._zeros.items() if n not in (CORRECTION, READOUT)}

    def predict(self, patches: Array, person: Mixings | None = None) -> Array:
        exact = self._bundle.manifest.gaze_fp32
        return _angles(self._runner(exact, person) if person else self._base, patches)

    def closures(self, patches: Array) -> Array | None:
        if self._bundle.manifest.gaze_fp32.outputs[1].name == FEATURES:
            return None
        return np.array([closure.item() for _, closure, _ in self._base(patches)])

    def jacobians(self, patches: Array) -> Iterator[list[Array]]:
        weights = self._bundle.manifest.gaze_fp32.file
        external = {weights: self._bundle.read(weights)}
        return OnnxBatchRunner(self._bundle.read_graph(self._jacobian, external), external)(patches)

    def _runner(self, graph: Graph, person: Mixings) -> OnnxBatchRunner:
        return self._bundle.batch_runner(graph, person_bytes((self._zeros | dict(person)).values()))
