"""Follows faces from frame to frame, so that the detector seldom runs."""

import math
from dataclasses import dataclass, field
from itertools import count

import cv2
import numpy as np

from alfa_runtime.common.base import Array, Image
from alfa_runtime.face.detect import Detection, FaceFinder
from alfa_runtime.face.filter import GazeFilter

_SEARCH_EVERY_S, _SEARCH_EMPTY_EVERY_S = 1.0, 0.25
_MOST_MISSES = 2
"""A track that the detector fails to confirm this many times in a row is no face."""
_REMEMBERED_S = 2.0
"""A face that comes back to its place within this time is taken for the one that left it."""
_CUT_LEVELS = 12
"""A mean change of this many grey levels from one frame to the next calls for a search."""
_STIRRED_LEVELS = 24
"""With nobody in view, so does this much at any one place since the last search."""


@dataclass(eq=False)
class Track:
    number: int
    detection: Detection
    seen_s: float
    misses: int = 0
    gaze_filter: GazeFilter = field(default_factory=GazeFilter)
    angles: Array | None = None
    """The last (pitch, yaw) that was reported while the eyes were visible."""
    nearest: bool = False


class FaceTracker:
    def __init__(self, finder: FaceFinder) -> None:
        self._finder = finder
        self.reset()

    def reset(self) -> None:
        self._tracks: list[Track] = []
        self._lost: list[Track] = []
        self._numbers = count()
        self._searched_s = -math.inf
        self._searched_view: Array = np.zeros((24, 32, 3), np.uint8)
        self._last_view = self._searched_view

    def restart_gaze(self) -> None:
        for track in self._tracks:
            track.gaze_filter = GazeFilter()

    def __call__(self, frame: Image, time_s: float) -> list[Track]:
        """The faces in the next frame, oldest track first."""
        before, self._tracks = self._tracks, []
        for track in before:
            if detection := self._new(self._finder.refine(frame, track.detection.crop)):
                track.detection, track.seen_s = detection, time_s
                self._tracks.append(track)
            else:
                self._lost.append(track)
        self._lost = [track for track in self._lost if 0 <= time_s - track.seen_s < _REMEMBERED_S]

        view = cv2.resize(frame, self._searched_view.shape[1::-1])
        if len(self._tracks) < len(before) or self._is_due(view, time_s):
            self._search(frame, time_s)
            self._searched_s, self._searched_view = time_s, view
        self._last_view = view
        return self._tracks

    def _is_due(self, view: Array, time_s: float) -> bool:
        every_s = _SEARCH_EVERY_S if self._tracks else _SEARCH_EMPTY_EVERY_S
        return (
            not 0 <= time_s - self._searched_s < every_s
            or cv2.norm(view, self._last_view, cv2.NORM_L1) > _CUT_LEVELS * view.size
            or (
                not self._tracks
                and cv2.norm(view, self._searched_view, cv2.NORM_INF) > _STIRRED_LEVELS
            )
        )

    def _search(self, frame: Image, time_s: float) -> None:
        candidates = sorted(self._finder.detect(frame), key=lambda each: -each.crop.side)
        crops = [each.crop for each in candidates]
        for track in self._tracks:
            track.misses = 0 if any(map(track.detection.crop.fits, crops)) else track.misses + 1
        self._tracks = [track for track in self._tracks if track.misses < _MOST_MISSES]
        for candidate in candidates:
            known = any(track.detection.crop.overlaps(candidate.crop) for track in self._tracks)
            if not known and (detection := self._new(self._finder.confirm(frame, candidate))):
                self._tracks.append(Track(self._number_for(detection), detection, time_s))
        self._tracks.sort(key=lambda track: track.number)

    def _number_for(self, detection: Detection) -> int:
        for track in reversed(self._lost):
            if track.detection.crop.fits(detection.crop):
                self._lost.remove(track)
                return track.number
        return next(self._numbers)

    def _new(self, detection: Detection | None) -> Detection | None:
        """The detection, unless a track has that face already."""
        if detection and any(
            track.detection.crop.overlaps(detection.crop) for track in self._tracks
        ):
            return None
        return detection
