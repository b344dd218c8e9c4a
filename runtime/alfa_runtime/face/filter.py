"""Smooths one face's gaze for a pointer: still in a fixation, quick in a jump, held in a blink."""

import math
from collections import deque
from dataclasses import dataclass

from alfa_runtime.common.base import Array

SHUT, SURELY_SHUT = 0.5, 0.7
"""Closures of the lids. A steep look down can pass the first."""

_BEFORE_BLINK_S, _AFTER_BLINK_S = 0.05, 0.15
"""The lids move for this long before the eyes count as shut, and for this long after."""
_RISE = 0.2
"""Some eyes never read as shut, so a rise of the closure by this much is a blink too."""
_USUAL_BLINK_S, _LONGEST_BLINK_S = 0.2, 0.6
"""After the first, only eyes that are shut hold the gaze; after the second, surely shut."""
_ANGLE_NOISE, _ORIGIN_NOISE_MM = (math.radians(0.3), math.radians(2.5)), (0.5, 6)

_FIXATION_S, _FIXATION_SPREAD = 0.1, math.radians(0.5)
"""The gaze is at rest once it has stayed for so long within so much of where it is, or
within the stream's noise."""

_LEAST_CUTOFF_HZ = 0.1
_DRIFT_CUTOFF_HZ = 3.0
_NOISE_CUTOFF_HZ = 0.2
_OPENING = 2.4
"""The drift, over the noise, at which the cutoff has risen by 1 Hz."""
_POWER = 6


@dataclass(frozen=True)
class OneEuroFilter:
    """The 1€ filter (Casiez et al., 2012): a low-pass whose cutoff rises with the signal's speed.

    Gaze rests and jumps, and its noise differs severalfold between cameras. So the cutoff rises
    steeply, with movement measured against the stream's own noise. After a jump, the filter takes
    the plain mean of the samples since, until that is as slow as its least cutoff.
    """

    value: Array
    noise: float
    """The usual distance of a sample from the truth."""
    noise_range: tuple[float, float]
    drift: Array | float = 0.0
    """How far the samples have lately been from `value`."""
    share: float = 1.0
    """The weight that the last sample got."""

    @classmethod
    def at(cls, sample: Array, least_noise: float, most_noise: float) -> "OneEuroFilter":
        return cls(sample, most_noise / 2, (least_noise, most_noise))

    def after(self, sample: Array, elapsed_s: float) -> "OneEuroFilter":
        def share_at(cutoff_hz: float) -> float:
            return 1 - math.exp(-2 * math.pi * cutoff_hz * elapsed_s)

        change = sample - self.value
        drift = self.drift + share_at(_DRIFT_CUTOFF_HZ) * (change - self.drift)
        opening = (math.hypot(*drift) / self.noise / _OPENING) ** _POWER
        share = max(share_at(_LEAST_CUTOFF_HZ + opening), self.share / (1 + self.share))
        # Neither a jump nor the lag behind a pursuit may count for much more than noise.
        step = min(math.hypot(*change), 2 * self.noise, 2 * math.hypot(*(change - drift)))
        least, most = self.noise_range
        noise = min(max(self.noise + share_at(_NOISE_CUTOFF_HZ) * (step - self.noise), least), most)
        return OneEuroFilter(
            self.value + share * change, noise, self.noise_range, drift * (1 - share), share
        )


class GazeFilter:
    def __init__(self) -> None:
        self._past: deque[tuple[float, OneEuroFilter, OneEuroFilter]] = deque(maxlen=128)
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
            turn = OneEuroFilter.at(angles, *_ANGLE_NOISE)
            place = OneEuroFilter.at(origin, *_ORIGIN_NOISE_MM)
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

    @property
    def fixating(self) -> bool:
        """Whether the smoothed gaze is at rest, by its dispersion. It is not during a blink."""
        time_s, now, _ = self._past[-1]
        if self.blinking or self._time_s - self._shut_s < _AFTER_BLINK_S:
            return False
        for then_s, turn, _ in reversed(self._past):
            if math.dist(turn.value, now.value) > max(_FIXATION_SPREAD, now.noise):
                return False
            if time_s - then_s > 0.99 * _FIXATION_S:
                return True
        return False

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
