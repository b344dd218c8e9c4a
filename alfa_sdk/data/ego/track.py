"""A recording's gaze, on its video's clock."""

import numpy as np

from alfa_runtime.arrays import Array

_FRAME_S = 1 / 30
_SACCADE = 40 / 1088
"""Ego4D's rule: a jump of more than this share of the frame, in 1/30 s, is a saccade."""


def in_frame(points: Array) -> Array:
    """Which of (..., 2) fractions lie from 0 to 1. NaN does not."""
    return np.asarray(((points >= 0) & (points <= 1)).all(-1))


class Track:
    def __init__(self, times_s: Array, points: Array, fixation: Array | None = None) -> None:
        """`points` are (n, 2) fractions from the top left; NaN, or outside the frame, is untracked.

        With no `fixation` flags from the tracker, a sample is one unless the gaze has just jumped.
        """
        order = np.argsort(times_s, kind="stable")[: np.isfinite(times_s).sum()]
        tracked = in_frame(points)
        self._times_s, self._points = (
            times_s[order],
            np.where(tracked[:, None], points, np.nan)[order],
        )
        gaps = np.diff(np.unique(self._times_s))
        period = float(np.median(gaps)) if len(gaps) else _FRAME_S
        self._reach_s = max(0.75 * period, _FRAME_S / 2)
        if fixation is None:
            back_s = max(period, _FRAME_S)
            jumps = np.linalg.norm(
                self._points - self._points[self._near(self._times_s - back_s)], axis=1
            )
            self._fixation = tracked[order] & ~(jumps > _SACCADE * back_s / _FRAME_S)
        else:
            self._fixation = (tracked & fixation)[order]

    def at(self, times_s: Array) -> tuple[Array, Array]:
        """The nearest samples' (n, 2) points, NaN if none is near; and which are fixations."""
        if not len(self._times_s):
            return np.full((len(times_s), 2), np.nan), np.zeros(len(times_s), bool)
        nearest = self._near(times_s)
        near = abs(self._times_s[nearest] - times_s) <= self._reach_s
        return np.where(near[:, None], self._points[nearest], np.nan), near & self._fixation[
            nearest
        ]

    def _near(self, times_s: Array) -> Array:
        after = self._times_s.searchsorted(times_s).clip(0, len(self._times_s) - 1)
        before = (after - 1).clip(0)
        closer = times_s - self._times_s[before] < self._times_s[after] - times_s
        return np.where(closer, before, after)
