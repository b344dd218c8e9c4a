"""Runs the step on every frame, and moves its state on at the pace that it was trained at."""

from collections.abc import Callable, Mapping

import numpy as np

from alfa_runtime.arrays import Array, Image

State = dict[str, Array]
Step = Callable[[Image, State], tuple[Array, Array, State]]
"""A view and a state to a heatmap, a point and the next state. None has a batch axis."""

_EARLIEST = 0.94
"""The share of an interval after which a frame is on time: none falls exactly on it."""
_STALE_INTERVALS = 6
"""After a pause this long, the history says nothing of the next frame."""


class Paced:
    def __init__(self, step: Step, start: Mapping[str, Array], interval_s: float) -> None:
        self.step = step
        self._start, self.interval_s = start, interval_s
        self.reset()

    def reset(self, state: Mapping[str, Array] | None = None) -> None:
        """The next frame uses `state`, or the one at the start, and moves it on."""
        self.state = {name: np.array((state or self._start)[name]) for name in self._start}
        self._moved_s: float | None = None

    def __call__(self, view: Image, time_s: float | None) -> tuple[Array, Array]:
        """The heatmap and the point. A frame with no time is one interval after the last."""
        intervals = 1.0
        if time_s is not None and self._moved_s is not None:
            intervals = (time_s - self._moved_s) / self.interval_s
        if not 0 <= intervals < _STALE_INTERVALS:
            self.reset()
            intervals = 1.0
        heatmap, point, following = self.step(view, self.state)
        if intervals >= _EARLIEST:
            self.state, self._moved_s = following, time_s
        return heatmap, point
