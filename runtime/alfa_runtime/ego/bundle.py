"""The step of an ego bundle."""

import logging

import numpy as np

from alfa_runtime.backends.runner import Runner, run_stream
from alfa_runtime.common.base import Array
from alfa_runtime.ego.pace import PacedRunner
from alfa_runtime.formats.bundle import Bundle
from alfa_runtime.formats.manifest import EgoManifest, Parity
from alfa_runtime.formats.profile import Profile

UNTRAINED = "%s is untrained: its weights are random, and its outputs mean nothing."

_log = logging.getLogger(__name__)


def earth_movers_distance(heatmaps: Array, reference: Array) -> Array:
    """How far the mass of (n, 64, 64) heatmaps is from the references', in fractions of a side.

    The predicted point is a poor measure: between two equal peaks it jumps at the least rounding.
    """
    change = heatmaps.astype(np.float64) - reference
    return np.hypot(*(abs(change.sum(axis).cumsum(1)).mean(1) for axis in (1, 2)))


class EgoBundle(Bundle[EgoManifest]):
    KIND, MANIFEST_TYPE = "ego", EgoManifest

    def gaze_runner(self) -> Runner:
        return self.step()

    def check_backend(self) -> None:
        self.paced_runner()

    def warn_if_untrained(self) -> None:
        if not self.manifest.trained:
            _log.warning(UNTRAINED, self.folder)

    def step(self, profile: Profile | None = None) -> Runner:
        """The graph with the exported wearer or with `profile`. A switch needs no int8 check."""
        return self.network(self.manifest.gaze, self.backend, profile)

    def paced_runner(self, profile: Profile | None = None) -> PacedRunner:
        if self.backend != "cpu":
            self.require(self.parity(), self.manifest.gaze)
        return self._paced_runner(profile)

    def parity(self) -> Parity:
        """Compare this backend's heatmaps with those that were stored at export."""
        heatmaps = run_stream(self._paced_runner(None).network, self.probes())
        expected = np.frombuffer(self.read(self.manifest.heatmaps), "<f4").reshape(heatmaps.shape)
        return Parity.of(
            earth_movers_distance(heatmaps, expected), "frame", self.manifest.parity.limit
        )

    def _paced_runner(self, profile: Profile | None) -> PacedRunner:
        return PacedRunner(self.step(profile), self.manifest.gaze.state, self.manifest.interval_s)
