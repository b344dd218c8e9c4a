"""Runs the ego graph on every frame, but advances its state only at the rate of training."""

from collections.abc import Iterable, Mapping

import numpy as np

from alfa_runtime.backends.runner import Runner
from alfa_runtime.common.base import Array, Image

State = dict[str, Array]

_EARLIEST = 0.94
"""The share of an interval after which a frame is on time: none falls exactly on it."""
_STALE_INTERVALS = 6
"""After a pause this long, the history says nothing of the next frame."""


class PacedRunner:
    def __init__(self, network: Runner, names: Iterable[str], interval_s: float) -> None:
        """`names` are the network's inputs that are state."""
        self.network, self.interval_s = network, interval_s
        self.start = {name: np.zeros_like(network.read(name)) for name in names}
        self.reset()

    @property
    def state(self) -> State:
        return {name: self.network.read(name) for name in self.start}

    def reset(self, state: Mapping[str, Array] | None = None) -> None:
        """Set the state, by default to zeros. The next frame always advances it."""
        self._write(state or self.start)
        self._advanced_s: float | None = None

    def switch(self, network: Runner) -> None:
        """Continue with another runner, from the same state."""
        state, self.network = self.state, network
        self._write(state)

    def __call__(self, view: Image, time_s: float | None) -> tuple[Array, Array]:
        """The heatmap and the point. A frame with no time is one interval after the last."""
        intervals = 1.0
        if time_s is not None and self._advanced_s is not None:
            intervals = (time_s - self._advanced_s) / self.interval_s
        if not 0 <= intervals < _STALE_INTERVALS:
            self.reset()
            intervals = 1.0
        heatmap, point = self.network(view)
        if intervals >= _EARLIEST:
            self.network.advance()
            self._advanced_s = time_s
        return heatmap, point

    def _write(self, state: Mapping[str, Array]) -> None:
        for name, like in self.start.items():
            self.network.write(name, np.asarray(state[name], like.dtype))
