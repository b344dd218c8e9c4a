"""What a stream learns of its user while it runs, on top of their profile."""

import logging
import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from alfa_runtime.common.base import AlfaError, Array
from alfa_runtime.face.fit.clicks import ClickLearner, Correction
from alfa_runtime.face.fit.offsets import Assumptions, ScreenLooks, screen_edges
from alfa_runtime.formats.profile import CORRECTION, READOUT, Profile, Setup
from alfa_runtime.geometry.normalise import Patch
from alfa_runtime.geometry.screen import Screen
from alfa_runtime.sources.labelled import as_point

REMEMBERED_S = 2.0

_MOST_FRAMES = 256
_NEAR_S = 0.2
"""A click needs a frame this near to it."""
_ANOTHER_CLOCK_S = 60
_FAR_OFF_SCREEN = 4
"""A point beyond this many screens is in pixels, and not on a neighbouring monitor."""

_NO_PICTURE = np.empty((0, 0, 3), np.uint8)

_LOOKS = 100
_AT_WORK = Assumptions(
    noise_deg=2.5, looks_away=0.05, most_looks=40, caution=0.05, are_fixations=True
)
_AFTER_A_FIT = replace(_AT_WORK, usual_offset_deg=(1.5, 1.0))

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Look:
    """What the gaze network made of the user in one frame."""

    time_s: float
    patch: Patch
    angles: Array
    features: Array


class Learning:
    """Corrects the gaze by what clicks have taught or, until those are trusted, other looks."""

    def __init__(self, personal: bool) -> None:
        """`personal` is whether a profile has corrected the gaze already."""
        self._personal = personal
        self._recent: deque[Look] = deque(maxlen=_MOST_FRAMES)
        self._clicks: ClickLearner | None = None
        self._looks = ScreenLooks(_AFTER_A_FIT if personal else _AT_WORK, _LOOKS)
        self._offset = np.zeros(2)
        """From the looks with no point."""
        self._click_count = self._look_count = 0
        self._warned_of_clock = False

    @property
    def is_active(self) -> bool:
        return self._correction is not None or bool(self._offset.any())

    def corrected(self, look: Look, usable: bool) -> Array:
        """The look's angles as corrected. If it is `usable`, it is kept for a click to come."""
        recent = self._recent
        while recent and not 0 <= look.time_s - recent[0].time_s <= REMEMBERED_S:
            recent.popleft()
        if usable:
            recent.append(replace(look, patch=replace(look.patch, image=_NO_PICTURE)))
        if correction := self._correction:
            return look.angles + correction(look.features)
        return look.angles + self._offset

    def forget_frames(self) -> None:
        self._recent.clear()

    def learn(
        self, point: Sequence[float] | None, screen: Screen, time_s: float | None, now_s: float
    ) -> bool:
        """As `FaceGaze.learn`. `now_s` is the time of the last frame."""
        place = None if point is None else _checked(point)
        if not (look := self._look_at(time_s, now_s)):
            return False
        if place is None:
            return self._learn_look(look, screen)
        if not ((place >= 0) & (place <= 1)).all():
            return False
        patch = look.patch
        residual = patch.angles_of(screen.to_camera(place) - patch.origin) - look.angles
        area = np.ptp(screen_edges(patch, look.angles + residual, screen), 0).prod()
        self._clicks = self._clicks or ClickLearner(look.features, self._personal)
        used = self._clicks.add(look.features, residual, self._offset, area)
        self._click_count += used
        return used

    def added_to(self, profile: Profile, setup: Setup) -> Profile:
        """The profile that the stream began with, and all that has been learned since."""
        if not self.is_active:
            return profile
        tensors, offset = {n: each.copy() for n, each in profile.tensors.items()}, self._offset
        if correction := self._correction:
            tensors[READOUT], offset = (
                tensors.get(READOUT, 0) + correction.readout,
                correction.offset,
            )
        tensors[CORRECTION][:, 2] += offset
        report = profile.report
        counts = {"clicks": report.clicks + self._click_count}
        counts["looks"] = report.looks + self._look_count
        verdict = {} if report.kept else {"kept": True, "photos": 0, "reason": "it learned in use"}
        report = report.model_copy(update=counts | verdict)
        return replace(profile, tensors=tensors, report=report, setup=setup)

    @property
    def _correction(self) -> Correction | None:
        return self._clicks.correction if self._clicks else None

    def _look_at(self, time_s: float | None, now_s: float) -> Look | None:
        if time_s is None:
            return next((look for look in reversed(self._recent) if look.time_s == now_s), None)
        look = min(self._recent, key=lambda look: abs(look.time_s - time_s), default=None)
        if abs(time_s - now_s) > _ANOTHER_CLOCK_S and not self._warned_of_clock:
            self._warned_of_clock = True
            _log.warning(
                "A click at %.1f s is far from the last frame, at %.1f s, and is ignored. Give "
                "both times by one clock.", time_s, now_s,
            )  # fmt: skip
        return look if look and abs(look.time_s - time_s) <= _NEAR_S else None

    def _learn_look(self, look: Look, screen: Screen) -> bool:
        if not self._looks.is_new(look.angles):
            return False
        self._looks.add(look.patch, look.angles, screen)
        self._offset = self._looks.offset() * self._looks.coverage()
        self._look_count += 1
        return True


def _checked(point: Sequence[float]) -> Array:
    x, y = as_point(point, f"the point {point!r}")
    if not math.hypot(x, y) < _FAR_OFF_SCREEN:
        raise AlfaError(
            f"the point ({x:g}, {y:g}) is far outside the screen. Give fractions from 0 to 1, from "
            "the top left."
        )
    return np.array([x, y])
