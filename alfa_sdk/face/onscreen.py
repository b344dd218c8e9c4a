"""A model's offset, as far as it shows without labels: above all, off the edge of the screen."""

from collections.abc import Sequence

import numpy as np
import torch

from alfa_runtime.angles import error_deg
from alfa_runtime.arrays import Array
from alfa_runtime.face.normalise import Patch
from alfa_runtime.screen import Screen

_OFFSETS = np.radians(np.linspace(-30, 30, 241))
_USUAL_OFFSET = np.radians([6.0, 2.5])
_NOISE = np.radians(2.0)
_LOOKS_AWAY, _USUAL_SPAN = 0.01, np.radians(27)
_CAUTION = 0.3
_ALIKE_DEG = 3
_ENOUGH_LOOKS, _MOST_LOOKS = 4, 8


def likely_offset(
    patches: Sequence[Patch], answers: Array, screen: Screen | None, moved: Array
) -> Array:
    """The (pitch, yaw) to add to (n, 2) answers: the least that they leave likely.

    A few looks may all fall on one part of the screen, so centring them would harm some people.
    Each angle moves only as far as it is, with a chance of 1 - `_CAUTION`, truly off. That holds
    too for the mean by which the answers have already `moved`, even with no screen.
    """
    looks = _looks(answers)
    belief = _log_belief(patches, answers, screen)[0]
    chance = np.exp(belief).cumsum(1)
    # One look may well be at the camera, or at a corner.
    caution = _CAUTION * min(1, looks.sum() / _ENOUGH_LOOKS) ** 2
    least, most = (
        _OFFSETS[(chance < share * chance[:, -1:]).sum(1)] for share in (caution, 1 - caution)
    )
    return np.clip(-moved, least, most)


def log_evidence(patches: Sequence[Patch], answers: Array, screen: Screen) -> float:
    """The log density of (n, 2) answers, if the person looks anywhere on this screen."""
    belief, spans = _log_belief(patches, answers, screen)
    return float((np.logaddexp.reduce(belief, 1) - _looks(answers) @ np.log(spans)).sum())


def _looks(answers: Array) -> Array:
    """Each answer's weight. A video's frames at one spot are one look, with one error."""
    looks = 1 / (error_deg(answers[:, None], answers[None]) < _ALIKE_DEG).sum(1)
    return looks * min(1, _MOST_LOOKS / looks.sum())


def _log_belief(
    patches: Sequence[Patch], answers: Array, screen: Screen | None
) -> tuple[Array, Array]:
    """In each of (2, offsets); and the (n, 2) angles that the screen spans from each face."""
    belief = -2.5 * np.log1p((_OFFSETS / _USUAL_OFFSET[:, None]) ** 2 / 4)  # Student's t
    if screen is None:
        return belief, np.ones_like(answers)
    edges = np.stack([_edges(*each, screen) for each in zip(patches, answers, strict=True)], 1)
    low, high = edges[..., None] - answers[..., None] - _OFFSETS  # (n, 2, offsets)
    spans = edges[1] - edges[0]
    # A look away is as likely whatever the screen's size.
    on_screen = _below(high) - _below(low) + _LOOKS_AWAY * spans[..., None] / _USUAL_SPAN
    return belief + np.tensordot(_looks(answers), np.log(on_screen), 1), spans


def _edges(patch: Patch, answer: Array, screen: Screen) -> Array:
    """The least and the most (pitch, yaw) on the screen, in line with where the gaze met it."""
    x, y = np.clip(screen.hit(patch.origin, patch.direction_of(answer)) or (0.5, 0.5), 0, 1)
    points = screen.to_camera(np.array([(x, 1), (x, 0), (0, y), (1, y)]))
    bottom, top, left, right = (patch.angles_of(point - patch.origin) for point in points)
    return np.sort([(bottom[0], left[1]), (top[0], right[1])], 0)


def _below(margin: Array) -> Array:
    """The chance that an answer's noise is less than `margin`."""
    return torch.special.ndtr(torch.from_numpy(margin / _NOISE)).numpy()
