"""Random clips to learn from: a few frames, a step apart, with their gaze."""

from collections.abc import Sequence
from itertools import islice, takewhile

import cv2
import numpy as np
from numpy.random import Generator

from alfa_runtime.arrays import Array
from alfa_runtime.ego.view import View
from alfa_runtime.errors import AlfaError
from alfa_sdk.data.ego.recording import Recording, Shot

MOST_HELD_BYTES = 2e9
"""Recordings whose views take less are decoded once; others are read from disk for each clip."""
_MOST_ZOOM = 1.15


class Clips:
    def __init__(
        self, recordings: Sequence[Recording], view: View, interval_s: float, steps: int
    ) -> None:
        self._view, self._interval_s, self._steps = view, interval_s, steps
        self._parts = [
            (recording, part)
            for recording in recordings
            for span in recording.spans or [range(recording.frames)]
            if (part := range(span.start, min(span.stop, recording.frames)))
        ]
        lengths = np.array([len(part) for _, part in self._parts])
        self.frames = int(lengths.sum())
        self.count = sum(-(-len(part) // (steps * r.stride(interval_s))) for r, part in self._parts)
        """How many clips would cover the recordings once."""
        self.tracked = sum(
            int(np.isfinite(recording.track.at(np.array(part) / recording.fps)[0][:, 0]).sum())
            for recording, part in self._parts
        )
        if not self.tracked:
            raise AlfaError("no frame has gaze to learn from. Is the gaze of these videos?")
        self._shares = lengths / self.frames
        self._held: list[list[Shot]] = []
        if self.frames * 3 * view.size_px**2 < MOST_HELD_BYTES:
            self._held = [list(islice(r.shots(view, p.start), len(p))) for r, p in self._parts]

    def batch(self, size: int, rng: Generator, augment: bool = False) -> tuple[Array, Array]:
        """(size, steps, side, side, 3) views, and their (size, steps, 2) points or NaN."""
        clips = [self._clip(rng) for _ in range(size)]
        frames, points = zip(
            *(_changed(*clip, rng) if augment else clip for clip in clips), strict=True
        )
        return np.stack(frames), np.stack(points).clip(0, 1).astype(np.float32)

    def _clip(self, rng: Generator) -> tuple[Array, Array]:
        index = int(rng.choice(len(self._parts), p=self._shares))
        recording, part = self._parts[index]
        stride = recording.stride(self._interval_s)
        offset = int(rng.integers(max(len(part) - (self._steps - 1) * stride, 1)))
        shots: list[Shot] = []
        # A trimmed video shows fewer frames than it states, so a clip may have to start earlier.
        while not (shots := self._shots(index, offset, stride)) and offset:
            offset //= 2
        shots += shots[-1:] * (self._steps - len(shots))
        corner, extent = self._view.area(recording.size)
        points = (np.array([shot.point for shot in shots]) - corner) / extent
        return np.stack([shot.image for shot in shots]), points

    def _shots(self, index: int, offset: int, stride: int) -> list[Shot]:
        recording, part = self._parts[index]
        if not self._held:
            shots = recording.shots(self._view, part.start + offset, stride)
            return list(islice(takewhile(lambda shot: shot.number in part, shots), self._steps))
        return self._held[index][offset : offset + stride * self._steps : stride]


def _changed(frames: Array, points: Array, rng: Generator) -> tuple[Array, Array]:
    """Cropped a little, and perhaps mirrored: the whole clip alike."""
    size = frames.shape[1]
    side = round(size / rng.uniform(1, _MOST_ZOOM))
    left, top = rng.integers(size - side + 1, size=2)
    crops = frames[:, top : top + side, left : left + side]
    frames = np.stack([cv2.resize(crop, (size, size)) for crop in crops])
    points = (points * size - (left, top)) / side
    return (
        (frames[:, :, ::-1], points * (-1, 1) + (1, 0)) if rng.random() < 0.5 else (frames, points)
    )
