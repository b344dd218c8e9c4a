"""One face's gaze for a pointer: still in a fixation, quick in a jump, and held in a blink."""

import math
from collections import deque

from alfa_runtime.arrays import Array
from alfa_runtime.face.one_euro import OneEuro

SHUT, SURELY_SHUT = 0.5, 0.7
"""Closures of the lids. A steep look down can pass the first."""

_BEFORE_BLINK_S, _AFTER_BLINK_S = 0.05, 0.15
"""The lids move for this long before the eyes count as shut, and for this long after."""
_RISE = 0.2
"""Some eyes never read as shut, so a rise of the closure by this much is a blink too."""
_USUAL_BLINK_S, _LONGEST_BLINK_S = 0.2, 0.6
"""After the first, only eyes that are shut hold the gaze; after the second, surely shut."""
_ANGLE_NOISE, _ORIGIN_NOISE_MM = (math.radians(0.3), math.radians(2.5)), (0.5, 6)


class Steady:
    def __init__(self) -> None:
        self._past: deque[tuple[float, OneEuro, OneEuro]] = deque(maxlen=32)
        """When, the angles and the origin, for the last frames with open eyes."""
        self.blinking, self._usual_closure = False, 0.0
        self._time_s, self._dipped = math.inf, False
        self._began_s, self._shut_s = math.inf, -math.inf
        """When this blink began, and when it last held the gaze."""

    def __call__(
        self, angles: Array, origin: Array, closure: float, time_s: float
    ) -> tuple[Array, Array]:
        """The (pitch, yaw) and the origin to report."""
        if time_s <= self._time_s:
            turn, place = OneEuro.at(angles, *_ANGLE_NOISE), OneEuro.at(origin, *_ORIGIN_NOISE_MM)
            self._past.clear()
            self._past.append((time_s, turn, place))
            self._began_s, self._shut_s = math.inf, -math.inf
            self.blinking, self._usual_closure = closure > SHUT, closure
        elif not self._blinks(closure, time_s) and not self._dips(angles):
            (_, turn, place), elapsed_s = self._past[-1], time_s - self._time_s
            self._past.append(
                (time_s, turn.after(angles, elapsed_s), place.after(origin, elapsed_s))
            )
        self._time_s = time_s
        _, turn, place = self._past[-1]
        return turn.value, place.value

    def _dips(self, angles: Array) -> bool:
        """Whether the gaze has just begun to drop, as it seems to when the lids start to close.

        That one frame is passed over: the next tells a blink from a look down.
        """
        turn, before = self._past[-1][1], self._dipped
        pitch, yaw = angles - turn.value
        self._dipped = -pitch > max(1.5 * turn.noise, abs(yaw) / 2)
        return self._dipped and not before

    def _blinks(self, closure: float, time_s: float) -> bool:
        lasted_s, least = time_s - self._began_s, min(SHUT, self._usual_closure + _RISE)
        if lasted_s > _USUAL_BLINK_S:
            least = SURELY_SHUT if lasted_s > _LONGEST_BLINK_S else SHUT
        self.blinking = closure > min(least, SHUT)
        if not self.blinking and time_s - self._shut_s >= _AFTER_BLINK_S:
            self._began_s, self._usual_closure = math.inf, closure
        if closure > least:
            self._began_s, self._shut_s = min(self._began_s, time_s), time_s
            while len(self._past) > 1 and self._past[-1][0] > self._began_s - _BEFORE_BLINK_S:
                self._past.pop()
        return time_s - self._shut_s < _AFTER_BLINK_S
