"""Random clips to learn from: a few frames, a step apart, with their gaze."""

from collections.abc import Mapping, Sequence
from itertools import islice, takewhile
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from alfa_runtime.common.base import AlfaError, Array
from alfa_runtime.geometry.warp import View
from alfa_sdk.data.ego.recording import GazeFrame, Recording

MOST_HELD_BYTES = 2e9
"""Recordings whose views take less are decoded once; others are read from disk for each clip."""
_MOST_ZOOM = 1.15


class Clips:
    def __init__(
        self, recordings: Sequence[Recording], view: View, interval_s: float, steps: int
    ) -> None:
        self.teacher_heatmaps: Mapping[Path, Path] = {}
        """For each video, a file with a teacher's map for each step. Clips then keep to those."""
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
        self._held: list[list[GazeFrame]] = []
        if self.frames * 3 * view.size_px**2 < MOST_HELD_BYTES:
            self._held = [
                list(islice(r.gaze_frames(view, p.start), len(p))) for r, p in self._parts
            ]

    def batch(self, size: int, rng: Generator, augment: bool = False) -> list[Array]:
        """(size, steps, side, side, 3) views, their (size, steps, 2) points or NaN and, with
        a teacher, their (size, steps, 64, 64) maps."""
        clips = [self._clip(rng) for _ in range(size)]
        clips = [_augmented(rng, *clip) for clip in clips] if augment else clips
        frames, points, *maps = map(np.stack, zip(*clips, strict=True))
        return [frames, points.clip(0, 1).astype(np.float32), *maps]

    def _clip(self, rng: Generator) -> list[Array]:
        index = int(rng.choice(len(self._parts), p=self._shares))
        recording, part = self._parts[index]
        stride = recording.stride(self._interval_s)
        offset = int(rng.integers(max(len(part) - (self._steps - 1) * stride, 1)))
        if self.teacher_heatmaps:
            offset = max(offset - (part.start + offset) % stride, -part.start % stride)
        gaze_frames: list[GazeFrame] = []
        # A trimmed video shows fewer frames than it states, so a clip may have to start earlier.
        while not (gaze_frames := self._gaze_frames(index, offset, stride)) and offset:
            offset //= 2
        gaze_frames += gaze_frames[-1:] * (self._steps - len(gaze_frames))
        corner, extent = self._view.area(recording.size)
        points = (np.array([frame.point for frame in gaze_frames]) - corner) / extent
        clip = [np.stack([frame.image for frame in gaze_frames]), points]
        if self.teacher_heatmaps:
            maps = np.load(self.teacher_heatmaps[recording.video], mmap_mode="r")
            clip.append(maps[[frame.number // stride for frame in gaze_frames]].astype(np.float32))
        return clip

    def _gaze_frames(self, index: int, offset: int, stride: int) -> list[GazeFrame]:
        recording, part = self._parts[index]
        if not self._held:
            gaze_frames = recording.gaze_frames(self._view, part.start + offset, stride)
            return list(
                islice(takewhile(lambda frame: frame.number in part, gaze_frames), self._steps)
            )
        return self._held[index][offset : offset + stride * self._steps : stride]


def reframed(heatmap: Array, corner: Array, extent: Array) -> Array:
    """Resample a heatmap to another area, in fractions of its own. A negative extent mirrors."""
    move = np.c_[np.diag(extent), corner * len(heatmap)]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(heatmap, move, heatmap.shape, flags=flags)


def _augmented(rng: Generator, frames: Array, points: Array, *maps: Array) -> list[Array]:
    """Cropped a little, and perhaps mirrored: the whole clip alike."""
    size = frames.shape[1]
    side = round(size / rng.uniform(1, _MOST_ZOOM))
    left, top = rng.integers(size - side + 1, size=2)
    crops = frames[:, top : top + side, left : left + side]
    frames = np.stack([cv2.resize(crop, (size, size)) for crop in crops])
    corner, extent = np.array([left, top]) / size, np.full(2, side / size)
    if rng.random() < 0.5:
        frames, corner, extent = frames[:, :, ::-1], corner + extent * (1, 0), extent * (-1, 1)
    moved = (np.stack([reframed(each, corner, extent) for each in steps]) for steps in maps)
    return [frames, (points - corner) / extent, *moved]
