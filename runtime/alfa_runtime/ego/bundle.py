"""The step of an ego bundle."""

import logging
from collections.abc import Callable

import numpy as np

from alfa_runtime.arrays import Array, Image
from alfa_runtime.backend import Network
from alfa_runtime.bundle import Bundle
from alfa_runtime.ego.pace import Paced, State, Step
from alfa_runtime.files import PathLike
from alfa_runtime.manifest import EgoManifest
from alfa_runtime.profile import Profile

UNTRAINED = "%s is untrained: its weights are random, and its answers mean nothing."

_log = logging.getLogger(__name__)


def step_of(network: Callable[..., list[Array]]) -> Step:
    """The network's inputs are the frame and the state; its outputs keep that order."""

    def step(view: Image, state: State) -> tuple[Array, Array, State]:
        heatmap, point, *following = network(view, *state.values())
        return heatmap, point, dict(zip(state, following, strict=True))

    return step


class EgoBundle(Bundle[EgoManifest]):
    def __init__(self, folder: PathLike) -> None:
        super().__init__(folder, "ego", EgoManifest)

    def announce(self) -> None:
        if not self.manifest.trained:
            _log.warning(UNTRAINED, self.folder)

    def step(self, profile: Profile | None = None) -> Step:
        """As exported or for another wearer. int8 here has no calibrated ranges to outgrow."""
        person = self.person(profile)
        return step_of(Network(self.read(self.manifest.gaze.file), person))

    def paced(self, profile: Profile | None = None) -> Paced:
        return Paced(self.step(profile), self.start(), self.manifest.interval_s)

    def start(self) -> State:
        return {
            tensor.name: np.zeros(tensor.shape[1:], tensor.dtype)
            for tensor in self.manifest.gaze.inputs
            if tensor.name in self.manifest.state
        }
