"""Calibration: the dots of a fit, for an app that draws them in its own window."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product
from threading import Event
from typing import Literal, NamedTuple

import numpy as np

from alfa_runtime.common.base import AlfaError, Array, Image
from alfa_runtime.common.progress import Progress
from alfa_runtime.face.fit.base import BaseNetwork, mean_error_deg
from alfa_runtime.face.fit.faces import FoundFace, sight_of
from alfa_runtime.face.fit.mistakes import MIRRORED, labels_for
from alfa_runtime.face.fit.person import Fit, check_screen, judge_dots
from alfa_runtime.face.gaze import FaceGaze
from alfa_runtime.formats.profile import Profile, Setup
from alfa_runtime.sources.frame import USUAL_FPS, as_bgr, checked_time

Point = tuple[float, float]

_FIVE: list[Point] = [(0.5, 0.5), (0.1, 0.1), (0.9, 0.1), (0.9, 0.9), (0.1, 0.9)]
_EDGES: list[Point] = [(0.1, 0.5), (0.5, 0.1), (0.9, 0.5), (0.5, 0.9)]
DOTS = {5: _FIVE, 9: _FIVE + _EDGES, 13: [*_FIVE, *_EDGES, *product((0.3, 0.7), (0.3, 0.7))]}
FRESH_DOTS = [(0.4, 0.55), (0.15, 0.2), (0.6, 0.2), (0.85, 0.55), (0.6, 0.8), (0.15, 0.8)]
FRAMES_PER_DOT = 4

_SETTLE_S, _BETWEEN_S = 1.0, 0.08
_PAUSE_S = 2.0
"""After so long with no usable frame, the eyes may have wandered, and must settle again."""
_WORSE_DEG = 0.5


def dots_of(count: int) -> list[Point]:
    if count not in DOTS:
        raise AlfaError(f"a calibration has 5, 9 or 13 dots, not {count}.")
    return DOTS[count]


class Target(NamedTuple):
    """The dot to draw."""

    point: tuple[float, float]
    """Its (x, y), in fractions of the screen from its top left."""
    progress: float
    """How far its capture has come, from 0 to 1. The eyes settle during the first half."""


class Calibration:
    """Shows dots through your app, and fits the person who looks at them.

    Draw `target`, and `feed` each frame, until it is `done`. A dot that was not looked at is shown
    once more. Six fresh dots then measure the error. Only patches of the eyes are held, in memory.
    """

    sight: Literal["face", "nobody", "several", "hidden", "shut"]
    """What the last frame that was examined showed. The dot waits while it is not "face"."""

    def __init__(self, tracker: FaceGaze, dots: int = 5) -> None:
        """Begin at the first dot.

        Args:
            tracker: The stream to calibrate. It needs a `screen`, which the window must fill.
            dots: How many to fit: 5, 9 or 13.

        Raises:
            AlfaError: The tracker has no screen, its bundle is too old, or `dots` is wrong.
        """
        if tracker.screen is None:
            raise AlfaError("dots are points on a screen. Open FaceGaze with screen=.")
        check_screen(tracker.screen)
        self._tracker, self._screen, self._dots = tracker, tracker.screen, dots_of(dots)
        self._network, self._color, self._mirrors = tracker._for_a_fit()
        self._mirrored = tracker.mirrored
        self._samples: dict[Point, list[dict[bool, FoundFace]]] = {}
        """By dot, the face in each frame, for each way in which the camera may mirror."""
        self._queue, self._retaken = deque(self._dots), set[Point]()
        self._profile: Profile | None = None
        self._time_s, self._taken_s, self._lost_s = 0.0, -math.inf, math.inf
        """Of the last frame, the last that was examined, and the first of a run of no use."""
        self._begin_dot()

    @property
    def target(self) -> Target:
        """The dot to draw now. Once it is `done`, the last one."""
        settled = min(max(self._time_s - self._shown_s, 0) / _SETTLE_S, 1)
        captured = len(self._samples.get(self._point, ())) / FRAMES_PER_DOT
        return Target(self._point, 1.0 if self.done else (settled + captured) / 2)

    @property
    def done(self) -> bool:
        """Whether there are no more dots to show. Call `finish` then."""
        return not self._queue

    def feed(self, frame: Image, time_s: float | None = None) -> None:
        """Give the next frame, taken while `target` was shown.

        Args:
            frame: As for the tracker. Do not give it to the tracker as well.
            time_s: When it was captured, in seconds. Frames with no time are 1/30 s apart.

        Raises:
            AlfaError: The frame or its time is not valid. The calibration can go on.
        """
        image, time_s = as_bgr(frame, self._color), checked_time(time_s)
        now_s = self._time_s + 1 / USUAL_FPS if time_s is None else time_s
        if self.done:
            return
        if not 0 <= now_s - self._time_s < _PAUSE_S or math.isinf(self._shown_s):
            self._begin_dot(now_s)
        self._time_s = now_s
        if now_s < max(self._shown_s + _SETTLE_S, self._taken_s + _BETWEEN_S):
            return
        self._taken_s, faces = now_s, {}
        for mirrored in self._mirrors:
            view = as_bgr(image, mirrored=mirrored)
            self.sight, face = sight_of(self._network, view, self._tracker.camera)
            if face is None:
                self._lost_s = min(self._lost_s, now_s)
                return
            faces[mirrored] = face
        if now_s - self._lost_s > _PAUSE_S:
            self._begin_dot(now_s)
            return
        self._lost_s = math.inf
        self._samples[self._point].append(faces)
        if len(self._samples[self._point]) == FRAMES_PER_DOT:
            self._next_dot()

    def repeat_dot(self) -> None:
        """Begin the current dot again, as after your window was covered."""
        if not self.done:
            self._begin_dot()

    def measure_again(self) -> None:
        """Show the fresh dots again, once it is `done`. The next `finish` keeps the same fit."""
        if self.done and self._has(FRESH_DOTS):
            self._retaken -= set(FRESH_DOTS)
            self._queue.extend(FRESH_DOTS)
            self._begin_dot()

    def finish(
        self, *, on_progress: Callable[[float], object] | None = None, cancel: Event | None = None
    ) -> Profile:
        """Fit the person and, if the fit is kept, switch the tracker to them.

        Args:
            on_progress: Called on this thread with the share that is done, from 0 to 1.
            cancel: Set it from another thread to stop the fit at its next step.

        Returns:
            The profile. Its report's `before` and `after` are the errors on the fresh dots. If
            `report.kept` is false, the tracker is as it was.

        Raises:
            AlfaError: It is not `done` yet.
            Cancelled: `cancel` was set.
        """
        if not self.done:
            raise AlfaError("some dots have no frames yet. Feed frames until it is done.")
        progress = Progress(False, on_progress, cancel)
        if self._profile is None:
            setup = Setup(camera=self._tracker.camera, screen=self._screen, mirrored=self._mirrored)
            faces, dots = self._faces(self._dots)
            names = [
                f"frame {number % FRAMES_PER_DOT + 1} of dot {number // FRAMES_PER_DOT + 1}"
                for number in range(len(faces))
            ]
            self._profile = Fit(self._network, setup).from_faces(faces, dots, names, progress)
        profile = self._measured(self._profile) if self._profile.report.kept else self._profile
        progress.update(1)
        if profile.report.kept:
            self._tracker.use_profile(profile)
        return profile

    def looks(self) -> list[tuple[tuple[float, float], tuple[float, float]]]:
        """After `finish`: for each frame of the fresh dots, the dot and where the gaze fell."""
        if not (self._profile and self._profile.report.kept and self.done):
            return []
        faces, dots = self._faces(FRESH_DOTS)
        gazes = zip(faces, _predict(self._network, faces, self._profile), strict=True)
        hits = (self._screen.hit(f.patch.origin, f.patch.direction_of(gaze)) for f, gaze in gazes)
        return [(dot, hit) for dot, hit in zip(dots, hits, strict=True) if hit]

    def _begin_dot(self, now_s: float = math.inf) -> None:
        """With no time, its clock starts at the next frame."""
        self._point, self._shown_s, self.sight = self._queue[0], now_s, "face"
        self._samples[self._point], self._taken_s, self._lost_s = [], -math.inf, math.inf

    def _next_dot(self) -> None:
        self._queue.popleft()
        if not self._queue:
            self._queue.extend(self._dots_to_come())
        if self._queue:
            self._begin_dot()

    def _dots_to_come(self) -> list[Point]:
        """Those that were not looked at; else the fresh ones, unless the fit will be refused."""
        shown = self._dots + FRESH_DOTS * self._has(FRESH_DOTS)
        missed, mistake = self._judge(shown)
        if mistake == MIRRORED and len(self._mirrors) > 1:
            # These dots are right, so it is the camera that mirrors.
            self._mirrored = not self._mirrored
            self._mirrors = (self._mirrored,)
            missed, mistake = self._judge(shown)
        if self._has(FRESH_DOTS):
            missed = [dot for dot in missed if dot in FRESH_DOTS]
        if again := [dot for dot in missed if dot not in self._retaken]:
            self._retaken.update(again)
            return again
        return [] if mistake or self._has(FRESH_DOTS) else FRESH_DOTS

    def _judge(self, shown: list[Point]) -> tuple[list[Point], str | None]:
        """The dots of which half the frames look elsewhere, and any mistake in the whole."""
        faces, dots = self._faces(shown)
        patches, gaze = [face.patch for face in faces], _predict(self._network, faces)
        _, is_outlier, mistake = judge_dots(patches, gaze, np.array(dots), self._screen)
        shares = is_outlier.reshape(len(shown), FRAMES_PER_DOT).mean(1)
        return [dot for dot, share in zip(shown, shares, strict=True) if share >= 0.5], mistake

    def _measured(self, profile: Profile) -> Profile:
        faces, dots = self._faces(FRESH_DOTS)
        labels = labels_for([face.patch for face in faces], self._screen, np.array(dots))
        before, after = (
            mean_error_deg(_predict(self._network, faces, each), labels) for each in (None, profile)
        )
        fields = {"measure": "Error on fresh dots", "before": before, "after": after}
        report = profile.report.model_copy(update=fields | {"expected": None})
        if after < before + _WORSE_DEG:
            return replace(profile, report=report)
        refusal = {"kept": False, "reason": "it is worse than no fit on the fresh dots"}
        zeros = {name: np.zeros_like(each) for name, each in profile.tensors.items()}
        return Profile(zeros, profile.model_hash, report.model_copy(update=refusal))

    def _has(self, dots: list[Point]) -> bool:
        return all(dot in self._samples for dot in dots)

    def _faces(self, dots: list[Point]) -> tuple[list[FoundFace], list[Point]]:
        faces = [each[self._mirrored] for dot in dots for each in self._samples[dot]]
        return faces, [dot for dot in dots for _ in self._samples[dot]]


def _predict(
    network: BaseNetwork, faces: Sequence[FoundFace], profile: Profile | None = None
) -> Array:
    patches = np.stack([face.patch.image for face in faces])
    return network.predict(patches, profile.tensors if profile else None)
