"""The output correction with no dots: from looks at the screen, or into the lens."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from alfa_runtime.common.base import Array
from alfa_runtime.face.fit.base import FitResult, mean_error_deg
from alfa_runtime.face.fit.mistakes import USUAL_GAIN, mistake_in_screen
from alfa_runtime.geometry.angles import error_deg
from alfa_runtime.geometry.normalise import Patch
from alfa_runtime.geometry.screen import Screen

LEAST_SHIFT_DEG = 0.5

_OFFSETS = np.radians(np.linspace(-30, 30, 241))
_USUAL_SPAN = np.radians(27)
_ALIKE_DEG = 3
_ENOUGH_LOOKS = 4
_GLANCES = 0.06
"""The share of fixations toward each edge that may be just beyond it, as at a keyboard."""
_COVERAGE = 0.22, 0.32
"""The shares of the screen that fixations must range over, to count at all and in full."""

_FROM_THE_OTHERS_DEG, _FROM_THE_LENS_DEG = 6, 25
_LENS_NOISE = np.radians([4, 2])
"""How far the (pitch, yaw) offset at the lens is from that on the screen."""


@dataclass(frozen=True)
class Assumptions:
    """How a person looks at a screen. These were chosen on rendered people of the tuning seeds."""

    usual_offset_deg: tuple[float, float] = 6.0, 2.5
    noise_deg: float = 2.0
    looks_away: float = 0.01
    most_looks: float = 8
    """More count as this many, since their errors are not independent."""
    caution: float = 0.3
    """The quantile of the estimated bias that is applied."""
    are_fixations: bool = False
    """Whether each is a look of its own during work. Else they are photos, which may repeat."""


class ScreenLooks:
    """What looks that fall somewhere on a screen say of the offset that the gaze needs."""

    def __init__(self, assumed: Assumptions | None = None, remembered: int | None = None) -> None:
        self._assumed = assumed or Assumptions()
        self._looks: deque[tuple[Array, Array, Array]] = deque(maxlen=remembered)
        """Each one's prediction, the screen's edges for it, and its (2, offsets) likelihood."""

    @classmethod
    def of(cls, faces: Sequence[Patch], predictions: Array, screen: Screen | None) -> "ScreenLooks":
        looks = cls()
        for face, prediction in zip(faces, predictions, strict=True):
            looks.add(face, prediction, screen)
        return looks

    def add(self, face: Patch, prediction: Array, screen: Screen | None) -> None:
        if screen is None:  # It may be anywhere, and tells nothing.
            self._looks.append((prediction, np.eye(2), np.zeros((2, len(_OFFSETS)))))
            return
        edges, assumed = screen_edges(face, prediction, screen), self._assumed
        margins = (edges - prediction)[..., None] - _OFFSETS  # (2 edges, 2 axes, offsets)
        low, high = _normal_cdf(margins / np.radians(assumed.noise_deg))
        span = edges[1] - edges[0]
        # A look away is as likely whatever the screen's size.
        away = assumed.looks_away * span[:, None] / _USUAL_SPAN
        self._looks.append((prediction, edges, np.log(high - low + away)))

    def is_new(self, prediction: Array) -> bool:
        """Whether the gaze has left the place of the last look."""
        return not self._looks or bool(error_deg(prediction, self._looks[-1][0]) > _ALIKE_DEG)

    def offset(self, moved: Array | float = 0) -> Array:
        """The (pitch, yaw) to add to the predictions, which have already `moved` by that much.

        The looks may all fall on one part of the screen, so centring them would harm some people.
        The offset is conservative: it applies a low quantile of the estimated bias. With no screen,
        it only takes back a move that the prior does not support.
        """
        belief, weights = self._log_belief()
        chance = np.exp(belief - belief.max(1, keepdims=True)).cumsum(1)
        # One look may well be at the camera, or at a corner.
        caution = self._assumed.caution * min(1, weights[:, 0].sum() / _ENOUGH_LOOKS) ** 2
        least, most = (
            _OFFSETS[(chance < share * chance[:, -1:]).sum(1)] for share in (caution, 1 - caution)
        )
        return np.clip(-np.asarray(moved), least, most)

    def coverage(self) -> Array:
        """From 0 to 1, whether the looks range over enough of the screen's (height, width).

        If all are at one edge, as on a menu, their noise falls beyond it and looks like a bias.
        """
        predictions, edges, _ = map(np.array, zip(*self._looks, strict=True))
        low, high = np.quantile(_places(predictions, edges), [0.1, 0.9], axis=0)
        return np.interp(high - low, _COVERAGE, (0, 1))

    def log_evidence(self) -> float:
        """The log density of the predictions, if the person looks anywhere on the screen."""
        belief, weights = self._log_belief()
        spans = np.log([high - low for _, (low, high), _ in self._looks])
        return float(np.logaddexp.reduce(belief, 1).sum() - (weights * spans).sum())

    def _log_belief(self) -> tuple[Array, Array]:
        """The log posterior of each (2, offsets), and the (looks, 2) weights in it."""
        usual = np.radians(self._assumed.usual_offset_deg)[:, None]
        prior = -2.5 * np.log1p((_OFFSETS / usual) ** 2 / 4)  # Student's t
        predictions, edges, likelihoods = map(np.array, zip(*self._looks, strict=True))
        count, most = len(predictions), self._assumed.most_looks
        if self._assumed.are_fixations:
            places = _places(predictions, edges)
            ranks, glances = places.argsort(0).argsort(0), math.ceil(_GLANCES * count)
            weights = min(1, most / count) * ((ranks >= glances) & (ranks < count - glances))
        else:
            # A video's frames at one spot are one look, with one error.
            looks = 1 / (error_deg(predictions[:, None], predictions[None]) < _ALIKE_DEG).sum(1)
            weights = np.outer(looks * min(1, most / looks.sum()), [1, 1])
        return prior + np.einsum("na,nao->ao", weights, likelihoods), weights


def screen_mistake(faces: Sequence[Patch], predictions: Array, screen: Screen) -> str | None:
    """The likeliest mistake in the screen that these looks were at, if it is likelier wrong."""
    return mistake_in_screen(
        faces, screen, lambda each: ScreenLooks.of(faces, predictions, each).log_evidence()
    )


def fit_to_screen(faces: Sequence[Patch], predictions: Array, screen: Screen) -> FitResult:
    """Move the gaze on to a screen that the person was looking at."""
    offset = ScreenLooks.of(faces, predictions, screen).offset()
    edges = np.stack([screen_edges(*look, screen) for look in zip(faces, predictions, strict=True)])
    before, after = (
        mean_error_deg(each, each.clip(edges[:, 0], edges[:, 1]))
        for each in (predictions, predictions + offset)
    )
    rejection: str | None = "the gaze is on the screen as it is, so these photos teach nothing"
    if (shift := np.degrees(np.hypot(*offset))) > LEAST_SHIFT_DEG:
        rejection = screen_mistake(faces, predictions, screen)
    return FitResult(
        {}, offset, before, after, measure="Distance of the gaze from the screen",
        rejection=rejection, verdict=f"it moves the gaze by {shift:.1f} deg, on to the screen",
    )  # fmt: skip


def fit_to_lens(predictions: Array) -> FitResult:
    """Fit looks into the lens, whose true angles are zero in their patches' axes.

    They tell nothing of the gain, and the screen is some way from the lens. So half of the usual
    error in gain is undone, and a small offset, which may hold at the lens alone, is mostly left.
    """
    zeros = np.zeros_like(predictions)
    is_outlier = error_deg(predictions, np.median(predictions, 0)) > _FROM_THE_OTHERS_DEG
    rejection = None
    if is_outlier.mean() > 0.4:
        rejection = "these photos look at different points. Use photos that look into the lens"
        is_outlier[:] = False
    kept = predictions[~is_outlier]
    bias = kept.mean(0)
    if error_deg(bias, zeros[0]) > _FROM_THE_LENS_DEG:
        rejection = "the gaze is far from the camera. Use photos that look into the lens"
    gain = USUAL_GAIN**-0.5
    offset = -gain * bias * bias**2 / (bias**2 + _LENS_NOISE**2)
    before, after = (mean_error_deg(each, zeros[0]) for each in (kept, gain * kept + offset))
    outliers = np.flatnonzero(is_outlier).tolist()
    return FitResult({}, offset, before, after, rejection=rejection, outliers=outliers, gain=gain)


def screen_edges(patch: Patch, prediction: Array, screen: Screen) -> Array:
    """The least and the most (pitch, yaw) on the screen, in line with where the gaze met it."""
    x, y = np.clip(screen.hit(patch.origin, patch.direction_of(prediction)) or (0.5, 0.5), 0, 1)
    points = screen.to_camera(np.array([(x, 1), (x, 0), (0, y), (1, y)]))
    bottom, top, left, right = (patch.angles_of(point - patch.origin) for point in points)
    return np.sort([(bottom[0], left[1]), (top[0], right[1])], 0)


def _places(predictions: Array, edges: Array) -> Array:
    """(n, 2) predictions as fractions of the way between their (n, 2, 2) edges."""
    return (predictions - edges[:, 0]) / (edges[:, 1] - edges[:, 0])


def _normal_cdf(value: Array) -> Array:
    """Within 0.0002 of it. NumPy has no error function."""
    return (1 + np.tanh(0.79788 * (value + 0.044715 * value * value * value))) / 2
