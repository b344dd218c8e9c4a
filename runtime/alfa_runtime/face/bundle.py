"""The networks of a face bundle."""

import logging
from collections.abc import Callable
from functools import cache, partial

import cv2
import numpy as np

from alfa_runtime.backends import open_runner
from alfa_runtime.backends.runner import Graph, Precision, Runner, run_stream
from alfa_runtime.common.base import Array
from alfa_runtime.formats.bundle import Bundle
from alfa_runtime.formats.manifest import FaceManifest, Parity
from alfa_runtime.formats.profile import Profile
from alfa_runtime.geometry.angles import error_deg
from alfa_runtime.geometry.head import CROP_PX

LIMITS_DEG: dict[Precision, float] = {"int8": 0.5, "fp16": 0.1, "fp32": 0.01}
"""How far, on average, a graph may be from its model."""

_LANDMARKS_LIMIT = 0.002

_log = logging.getLogger(__name__)


def landmark_parity(network: Runner, exact: Runner, crops: Array) -> Parity:
    apart = np.linalg.norm(run_stream(network, crops) - run_stream(exact, crops), axis=2)
    return Parity.of(apart / CROP_PX, "frame", _LANDMARKS_LIMIT)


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

    def is_personal(self, profile: Profile | None = None) -> bool:
        """Whether the person, as exported or as given, changes the base model at all."""
        return bool(np.frombuffer(self._person(profile), "<f4").any())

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
        network = self.network(graph, self.backend, profile)
        if self.backend == "cpu" and (profile is None or graph.precision != "int8"):
            return network, graph.precision
        probes = self.probes()
        expected = run_stream(self.network(exact, "cpu", profile), probes)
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
