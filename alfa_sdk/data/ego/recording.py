"""One video with its gaze, whatever format it came in."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from alfa_runtime.common.base import AlfaError, Array, Image
from alfa_runtime.geometry.warp import View
from alfa_runtime.sources import open_video
from alfa_runtime.sources.video import VideoFacts, video_facts

_FRAME_S = 1 / 30
_SACCADE = 40 / 1088
"""Ego4D's rule: a jump of more than this share of the frame, in 1/30 s, is a saccade."""


def in_frame(points: Array) -> Array:
    """Which of (..., 2) fractions lie from 0 to 1. NaN does not."""
    return np.asarray(((points >= 0) & (points <= 1)).all(-1))


class Track:
    """A recording's gaze, on its video's clock."""

    def __init__(self, times_s: Array, points: Array, fixation: Array | None = None) -> None:
        """`points` are (n, 2) fractions from the top left; NaN, or outside the frame, is untracked.

        With no `fixation` flags from the tracker, a sample is one unless the gaze has just jumped.
        """
        order = np.argsort(times_s, kind="stable")[: np.isfinite(times_s).sum()]
        tracked = in_frame(points)
        self._times_s = times_s[order]
        self._points = np.where(tracked[:, None], points, np.nan)[order]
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


@dataclass(frozen=True)
class GazeFrame:
    number: int
    time_s: float
    image: Image
    """The model's view of the frame."""
    point: Array
    """In fractions of the whole frame; NaN if it is untracked."""
    fixation: bool


@dataclass(frozen=True)
class Recording:
    """A video and its gaze. Neither is read until it is needed."""

    video: Path
    session: Path
    """What the videos that were cut from one recording share."""
    reader: Callable[["Recording"], Track]
    spans: tuple[range, ...] | None = None
    """The frames that are trained on or scored; with None, all."""

    @property
    def name(self) -> str:
        return self.video.stem

    @cached_property
    def track(self) -> Track:
        return self.reader(self)

    @cached_property
    def _facts(self) -> VideoFacts:
        return video_facts(self.video)

    @property
    def frames(self) -> int:
        if not self._facts.frames:
            raise AlfaError(f"{self.video} does not state its length. Save it again as MP4.")
        return self._facts.frames

    @property
    def fps(self) -> float:
        return self._facts.fps

    @property
    def size(self) -> tuple[int, int]:
        return self._facts.size

    def counts(self, number: int) -> bool:
        return self.spans is None or any(number in span for span in self.spans)

    def stride(self, interval_s: float) -> int:
        return max(round(interval_s * self.fps), 1)

    def gaze_frames(self, view: View, first: int = 0, stride: int = 1) -> Iterator[GazeFrame]:
        frames = enumerate(open_video(self.video, first).frames, first)
        for number, frame in islice(frames, 0, None, stride):
            (point,), (fixation,) = self.track.at(np.array([frame.time_s]))
            yield GazeFrame(number, frame.time_s, view.cut(frame.image), point, bool(fixation))
