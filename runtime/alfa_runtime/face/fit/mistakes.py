"""The one rule for trusting a fit's inputs: they must be likelier right than wrong.

A fit can learn any labels, so its own error proves nothing. The base model, though, already sees
roughly where a person looks. Each usual mistake (a mirror, a wrong unit, two dots swapped) implies
other labels, and Bayes' rule compares how well each set of labels explains the base model's gaze.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from alfa_runtime.common.base import Array
from alfa_runtime.face.fit.outliers import LEAST_DOTS
from alfa_runtime.geometry.angles import to_angles
from alfa_runtime.geometry.normalise import Patch
from alfa_runtime.geometry.screen import Screen

# What a base model's gaze is like beside right labels, as (pitch, yaw) in degrees. These fit the
# rendered people of the tuning seeds and the real development sets.
USUAL_GAIN, _LOG_GAIN_SPREAD = np.array([0.87, 0.96]), np.array([[0.055, 0.02], [0.02, 0.035]])
_OFFSETS_DEG, _OFFSET_SHARES = np.array([(3, 2), (7, 5), (16, 10)]), np.array([0.55, 0.38, 0.07])
_NOISES_DEG, _NOISE_SHARES = np.array([0.8, 1.4, 2.4, 4]), np.array([0.3, 0.4, 0.22, 0.08])
_VIEW_DEG, _LOG_VIEW_SPREAD = 38, 0.42
"""The angle that a screen's diagonal usually spans."""
_HEAD_DEG, _HEAD_SPREAD_DEG = np.array([10, 0]), np.array([8, 8])
"""Where a head usually points, from the middle of its screen: a little above it."""

_MISTAKE = 0.02
"""The chance of each kind, before the photos are seen."""
_LIKELY_MISTAKE = 0.5
"""The same, where the inputs themselves hint at it."""
_WRONG_DOT = 0.03 / 30**2
"""The chance that a dot was not looked at, over the square degrees where the gaze may then be."""
_FEW_DOTS, _MOST_DOTS = 3, 13
_HARMLESS_DEG = 2.5
_MIDDLE = 0.04
_HARM_OVER_GAIN = 3
"""With no dots, a wrong screen does more harm than a right one does good."""
_SCALES = 2.5, 3.2, 4, 6, 10, 25.4

MIRRORED = (
    "left and right are swapped. If the photos are mirror images, say so (mirrored); if not, let "
    "the targets' x run from the left of the screen as the user sees it"
)
_UPSIDE_DOWN = "up and down are swapped. Let the targets' y run from the top of the screen"
_TRANSPOSED = "x and y are swapped. Check the targets' columns"
_TURNED = "the screen's width and height seem to be swapped. Check them"
_SQUEEZED = "the gaze moves much further than the targets. Give them as fractions of the screen"
_TOO_SMALL = "the screen is much larger than it is said to be. Give its size in millimetres"
_TOO_LARGE = "the screen is much smaller than it is said to be. Check its size"
_MISPLACED = "the camera seems to be {}. Check its place on the screen"
_CONTRADICTING = "the dots contradict one another. Check the targets and their order"
_UNCONFIRMED = "the gaze is far from its dot, and there are too few to tell why. Give five dots"


@dataclass(frozen=True)
class Hypothesis:
    """A mistake that may have been made, and what the screen and the dots would then truly be."""

    cause: str
    chance: float
    screen: Screen
    dots: Array


def labels_for(faces: Sequence[Patch], screen: Screen, dots: Array) -> Array:
    """The (n, 2) angles of faces that look at (n, 2) points of the screen."""
    rays = screen.to_camera(dots) - [face.origin for face in faces]
    return to_angles(np.einsum("nij,nj->ni", [face.rotation for face in faces], rays))


def mistake_in_dots(
    faces: Sequence[Patch], gaze: Array, dots: Array, screen: Screen, outliers: Array
) -> str | None:
    """The likeliest mistake, with its cure; or None if the inputs are likelier right.

    Each face has the base model's (pitch, yaw), an (x, y) on the screen, and whether the fit is
    going to leave it out.
    """
    if outliers.mean() > 0.4:
        return "photos that are given one dot look at different points. Check the targets"
    chosen = _one_photo_a_dot(dots, gaze, outliers)
    faces, gaze_deg = [faces[number] for number in chosen], np.degrees(gaze[chosen])
    dots, kept, count = dots[chosen], ~outliers[chosen], len(chosen)
    stated = np.degrees(labels_for(faces, screen, dots))

    def evidence(hypothesis: Hypothesis) -> float:
        labels = np.degrees(labels_for(faces, hypothesis.screen, hypothesis.dots))
        if np.linalg.norm(labels - stated, axis=1).mean() < _HARMLESS_DEG:
            return -np.inf
        return max(_log_evidence(gaze_deg, labels, mask) for mask in (kept, kept | True))

    hypotheses = [*_other_screens(screen, dots), *_other_dots(screen, dots)]
    odds = _weighed(hypotheses, evidence, faces, screen)
    if count >= _FEW_DOTS:
        odds[_CONTRADICTING].append(np.log(_MISTAKE) + _log_evidence_for_no_labels(gaze_deg))
    right = [_log_evidence(gaze_deg, stated, kept)]
    # One more dot may be somewhat off. Among enough others, that spoils no fit.
    cause = _UNCONFIRMED if count < _FEW_DOTS else _CONTRADICTING
    (right if kept.sum() >= LEAST_DOTS else odds[cause]).extend(
        _log_evidence(gaze_deg, stated, kept & (np.arange(count) != number))
        for number in np.flatnonzero(kept)
    )
    return _likeliest(odds, float(np.logaddexp.reduce(right)))


def mistake_in_screen(
    faces: Sequence[Patch], screen: Screen, log_evidence: Callable[[Screen], float]
) -> str | None:
    """The likeliest mistake in the screen, with no dots. `log_evidence` scores a screen."""
    hypotheses = _other_screens(screen, np.empty((0, 2)))
    odds = _weighed(hypotheses, lambda hypothesis: log_evidence(hypothesis.screen), faces, screen)
    return _likeliest(odds, log_evidence(screen) - np.log(_HARM_OVER_GAIN))


def _weighed(
    hypotheses: Iterable[Hypothesis],
    log_evidence: Callable[[Hypothesis], float],
    faces: Sequence[Patch],
    stated: Screen,
) -> dict[str, list[float]]:
    """By cause, the log of each hypothesis's prior times its evidence."""
    distance_mm = np.median([face.origin[2] for face in faces])
    heads = np.array([face.angles_of(face.facing) for face in faces])

    def log_usual(screen: Screen) -> float:
        """How usual it is to sit like this at that screen."""
        view = 2 * np.arctan(np.hypot(screen.width_mm, screen.height_mm) / 2 / distance_mm)
        size = np.log(np.degrees(view) / _VIEW_DEG) / _LOG_VIEW_SPREAD
        turned = np.degrees(heads - labels_for(faces, screen, np.array([0.5, 0.5]))).mean(0)
        place = (turned - _HEAD_DEG) / _HEAD_SPREAD_DEG
        return -(size**2) / 2 - 3.5 * np.log1p(place**2 / 6).sum()  # A normal, and a Student's t.

    odds: dict[str, list[float]] = defaultdict(list)
    for hypothesis in hypotheses:
        prior = np.log(hypothesis.chance) + log_usual(hypothesis.screen) - log_usual(stated)
        odds[hypothesis.cause].append(prior + log_evidence(hypothesis))
    return odds


def _likeliest(odds: dict[str, list[float]], right: float) -> str | None:
    causes = {cause: np.logaddexp.reduce(each) for cause, each in odds.items()}
    wrong = np.logaddexp.reduce(list(causes.values()))
    return None if right > wrong else max(causes, key=causes.__getitem__)


def _other_screens(screen: Screen, dots: Array) -> Iterator[Hypothesis]:
    def changed(**fields: float) -> Screen:
        return screen.model_copy(update=fields)

    width, height = screen.width_mm, screen.height_mm
    x, y = screen.camera_x_mm, screen.camera_y_mm
    for scale in _SCALES:
        for cause, k in (_TOO_SMALL, scale), (_TOO_LARGE, 1 / scale):
            sized = changed(
                width_mm=k * width, height_mm=k * height, camera_x_mm=k * x, camera_y_mm=k * y
            )
            yield Hypothesis(cause, _MISTAKE, sized, dots)
    # Most cameras are at the middle of an edge. This one would be, on the screen turned back.
    if _off_middle(x / height, y / width) < _MIDDLE < _off_middle(x / width, y / height):
        yield Hypothesis(_TURNED, _LIKELY_MISTAKE, changed(width_mm=height, height_mm=width), dots)
    if not 0 < y < height:
        # Far more cameras are above their screens than below.
        place, odds = ("below the screen", 1) if y <= 0 else ("above the screen", 5)
        yield Hypothesis(
            _MISPLACED.format(place), odds * _MISTAKE, changed(camera_y_mm=height - y), dots
        )
    if abs(x / width - 0.5) > 0.25:
        place = "at the screen's right" if x < width / 2 else "at the screen's left"
        yield Hypothesis(_MISPLACED.format(place), _MISTAKE, changed(camera_x_mm=width - x), dots)


def _off_middle(*shares: float) -> float:
    return min(abs(share - 0.5) for share in shares)


def _other_dots(screen: Screen, dots: Array) -> Iterator[Hypothesis]:
    # A mirror moves the camera to the other side too.
    reflected = screen.model_copy(update={"camera_x_mm": screen.width_mm - screen.camera_x_mm})
    for each in screen, reflected:
        yield Hypothesis(MIRRORED, _MISTAKE, each, (1, 0) + dots * (-1, 1))
    yield Hypothesis(_UPSIDE_DOWN, _MISTAKE, screen, (0, 1) + dots * (1, -1))
    yield Hypothesis(_TRANSPOSED, _MISTAKE, screen, dots[:, ::-1])
    for scale, axes, pivot in product(_SCALES, [(1, 1), (1, 0), (0, 1)], (0, 0.5)):
        spread = pivot + (dots - pivot) * np.power(scale, axes)
        # Only dots that crowd into a part of the screen pass, which is itself a sign.
        if len(dots) > _FEW_DOTS and abs(spread - 0.5).max() < 0.55:
            yield Hypothesis(_SQUEEZED, 4 * _MISTAKE, screen, spread)
    pairs = list(combinations(range(len(dots)), 2))
    for first, second in pairs:
        swapped = dots.copy()
        swapped[[first, second]] = dots[[second, first]]
        yield Hypothesis(_CONTRADICTING, _MISTAKE / len(pairs), screen, swapped)


def _one_photo_a_dot(dots: Array, gaze: Array, outliers: Array) -> Array:
    """The most typical photo of each. A dot's photos share their error, and so count once.

    Of many dots, a spread of those that are kept: with more, the least flaw in the assumptions
    above would look like a mistake.
    """
    numbers, chosen = np.unique(dots, axis=0, return_inverse=True)[1].ravel(), []
    for dot in range(numbers.max() + 1):
        photos = np.flatnonzero(numbers == dot)
        apart = np.linalg.norm(gaze[photos] - np.median(gaze[photos], 0), axis=1)
        chosen.append(photos[np.lexsort((apart, outliers[photos]))[0]])
    if len(chosen) <= _MOST_DOTS:
        return np.array(chosen)
    kept = np.array([photo for photo in chosen if not outliers[photo]])
    return np.random.default_rng(0).permutation(kept)[:_MOST_DOTS]


def _gain_prior() -> tuple[Array, Array]:
    """A (m, 2) grid of gains, and the log of each one's chance: a Student's t in the log."""
    logs = np.array(list(product(np.linspace(-1.1, 0.55, 22), repeat=2)))
    chances = (1 + (logs @ np.linalg.inv(_LOG_GAIN_SPREAD) * logs).sum(1) / 12) ** -7
    return USUAL_GAIN * np.exp(logs), np.log(chances / chances.sum())


_GAINS, _LOG_GAIN_CHANCES = _gain_prior()


def _log_evidence(gaze: Array, labels: Array, kept: Array) -> float:
    """The log density of (n, 2) gazes in degrees, if each that is `kept` is its label times a gain,
    plus an offset and noise. All three are summed out."""
    log_outliers = (~kept).sum() * np.log(_WRONG_DOT)
    if not (count := int(kept.sum())):
        return log_outliers
    gaze, labels, variances = gaze[kept], labels[kept], _NOISES_DEG[:, None] ** 2
    residuals = gaze - gaze.mean(0) - _GAINS[:, None] * (labels - labels.mean(0))
    shape = _LOG_GAIN_CHANCES - (residuals**2).sum((1, 2)) / variances / 2  # (noises, gains)
    shape -= (count - 1) * np.log(2 * np.pi * variances) + np.log(count)
    # Only several dots that agree can vouch for a large offset.
    sizes = slice(1 if len(kept) < _FEW_DOTS else None)
    spreads = _OFFSETS_DEG[sizes] ** 2 + variances[..., None] / count  # (noises, sizes, 2)
    place = np.log(_OFFSET_SHARES[sizes]) + _log_normal((gaze - labels).mean(0), spreads).sum(2)
    each = np.logaddexp.reduce(shape, 1) + np.logaddexp.reduce(place, 1) + np.log(_NOISE_SHARES)
    return log_outliers + float(np.logaddexp.reduce(each))


def _log_evidence_for_no_labels(gaze: Array) -> float:
    """The log density of gazes that are scattered about one point, whatever their labels."""
    count, variances = len(gaze), np.geomspace(1.5, 24, 9)[:, None] ** 2
    axes = _log_normal(gaze[:, None, None] - gaze.mean(0), variances).sum(0)  # (variances, 2)
    axes += np.log(2 * np.pi * variances / count) / 2 + _log_normal(gaze.mean(0), np.array(15**2))
    return float((np.logaddexp.reduce(axes) - np.log(len(variances))).sum())


def _log_normal(value: Array, variance: Array) -> Array:
    return -(value**2 / variance + np.log(2 * np.pi * variance)) / 2
