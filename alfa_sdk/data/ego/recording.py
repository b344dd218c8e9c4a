"""One video with its gaze, whatever format it came in."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from alfa_runtime.arrays import Array, Image
from alfa_runtime.ego.view import View
from alfa_runtime.errors import AlfaError
from alfa_runtime.sources import VideoFacts, open_video, video_facts
from alfa_sdk.data.ego.track import Track


@dataclass(frozen=True)
class Shot:
    number: int
    time_s: float
    image: Image
    """The model's view of the frame."""
    point: Array
    """In fractions of the whole frame; NaN if it is untracked."""
    fixation: bool


@dataclass(frozen=True)
class Recording:
    """Nothing is read until it is asked for."""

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

    def shots(self, view: View, first: int = 0, stride: int = 1) -> Iterator[Shot]:
        frames = enumerate(open_video(self.video, first).frames, first)
        for number, frame in islice(frames, 0, None, stride):
            (point,), (fixation,) = self.track.at(np.array([frame.time_s]))
            yield Shot(number, frame.time_s, view.cut(frame.image), point, bool(fixation))
