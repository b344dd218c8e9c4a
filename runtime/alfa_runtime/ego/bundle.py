"""The step of an ego bundle."""

import logging

import numpy as np

from alfa_runtime.arrays import Array
from alfa_runtime.backends.network import Network, first_outputs
from alfa_runtime.bundle import Bundle
from alfa_runtime.ego.pace import Paced
from alfa_runtime.files import PathLike
from alfa_runtime.manifest import EgoManifest, Parity
from alfa_runtime.profile import Profile

UNTRAINED = "%s is untrained: its weights are random, and its answers mean nothing."

_log = logging.getLogger(__name__)


def moved(heatmaps: Array, reference: Array) -> Array:
    """How far the mass of each of (n, 64, 64) heatmaps has moved along x and y: the earth mover's
    distance, over the map's side.

    The point would be no measure: between two equal peaks it jumps at the least rounding.
    """
    change = heatmaps.astype(np.float64) - reference
    return np.hypot(*(abs(change.sum(axis).cumsum(1)).mean(1) for axis in (1, 2)))


class EgoBundle(Bundle[EgoManifest]):
    def __init__(self, folder: PathLike, backend: str = "cpu") -> None:
        super().__init__(folder, "ego", EgoManifest, backend)

    def announce(self) -> None:
        if not self.manifest.trained:
            _log.warning(UNTRAINED, self.folder)

    def step(self, profile: Profile | None = None) -> Network:
        """As exported or for another wearer, who changes no calibrated range."""
        return self.network(self.manifest.gaze, self.backend, profile)

    def paced(self, profile: Profile | None = None) -> Paced:
        if self.backend != "cpu":
            self.require(self.parity(), self.manifest.gaze)
        return self._paced(profile)

    def parity(self) -> Parity:
        """This backend against the answers that the graph gave when it was exported."""
        heatmaps = first_outputs(self._paced(None).network, self.probes())
        expected = np.frombuffer(self.read(self.manifest.heatmaps), "<f4").reshape(heatmaps.shape)
        return Parity.of(moved(heatmaps, expected), "frame", self.manifest.parity.limit)

    def _paced(self, profile: Profile | None) -> Paced:
        return Paced(self.step(profile), self.manifest.gaze.state, self.manifest.interval_s)
