"""The fit without labels: the paper's symmetry loss, and an offset that the screen implies."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from alfa_runtime import Screen
from alfa_runtime.common.base import Array
from alfa_runtime.geometry.angles import error_deg
from alfa_runtime.geometry.normalise import Patch
from alfa_sdk.data.augment.degrade import jitter
from alfa_sdk.face.fit.base import FitResult, FitSettings, mean_error_deg
from alfa_sdk.face.fit.methods.gradient import AdapterTuner
from alfa_sdk.face.fit.mistakes import mistake_in_screen
from alfa_sdk.face.weights import FaceWeights, predict
from alfa_sdk.models.progress import SILENT, Progress

UNLABELLED = FitSettings(steps=20, batch=5, rate_share=0.2)

_FLIP_YAW = np.array([1, -1], np.float32)
_VIEWS = 3
_LEAST_SHIFT_DEG = 0.5

Predictor = Callable[[Array], Array]

_OFFSETS = np.radians(np.linspace(-30, 30, 241))
_USUAL_OFFSET = np.radians([6.0, 2.5])
_NOISE = np.radians(2.0)
_LOOKS_AWAY, _USUAL_SPAN = 0.01, np.radians(27)
_CAUTION = 0.3
_ALIKE_DEG = 3
_ENOUGH_LOOKS, _MOST_LOOKS = 4, 8


def symmetry_loss(network: nn.Module, patches: Tensor, anchors: Tensor, hold: float = 1) -> Tensor:
    """The paper's equation 11, and a term that holds the predictions near `anchors`.

    Alone (`hold=0`) it is zero for a model that always predicts "straight ahead".
    """
    plain, mirrored = network(torch.cat([patches, patches.flip(2)])).chunk(2)
    mirrored = mirrored * mirrored.new_tensor(_FLIP_YAW)
    drift = functional.l1_loss((plain + mirrored) / 2, anchors)
    return functional.l1_loss(plain, mirrored) + 2 * hold * drift


def fit_unlabelled(
    model: FaceWeights,
    faces: Sequence[Patch],
    screen: Screen | None,
    settings: FitSettings,
    progress: Progress = SILENT,
) -> FitResult:
    """Train the adapters so that mirrored and augmented views of a photo agree.

    Given a screen, the output correction then moves the gaze on to it.
    """
    patches, base = np.stack([face.image for face in faces]), partial(predict, model.network)
    plain, mirrored = predict_both_ways(base, patches)
    anchors = anchors_for(base, patches, plain, mirrored)
    tuner = AdapterTuner(model, settings)
    tuner.run(symmetry_loss, patches, anchors, progress)
    fitted, fitted_mirrored = predict_both_ways(tuner.predict, patches)
    before, after = mean_error_deg(plain, mirrored), mean_error_deg(fitted, fitted_mirrored)
    rejection = unlabelled_rejection(anchors, (fitted + fitted_mirrored) / 2, before, after)

    # The anchors are the best guess of these gazes, whatever the model will now predict.
    offset = (anchors - (plain if rejection else fitted)).mean(0)
    moved = (anchors - plain).mean(0)
    alone, on_screen = (likely_offset(faces, anchors, each, moved) for each in (None, screen))
    mixings, attention = ({}, {}) if rejection else (tuner.mixings(), tuner.attention())
    verdict = "the predictions are more symmetric, but accuracy is probably unchanged"
    if screen and (shift := np.degrees(np.hypot(*(on_screen - alone)))) > _LEAST_SHIFT_DEG:
        rejection = mistake_in_screen(faces, screen, partial(log_evidence, faces, anchors))
        verdict = f"it moves the gaze by {shift:.1f} deg, on to the screen"
    return FitResult(
        mixings, offset + on_screen, before, after, attention, rejection=rejection, verdict=verdict,
        measure="Disagreement with their mirror images",
    )  # fmt: skip


def unlabelled_rejection(anchors: Array, fitted: Array, before: float, after: float) -> str | None:
    """Why to roll back the adapters, if they show harm. `before` and `after` are degrees."""
    spread, fitted_spread = (mean_error_deg(each, each.mean(0)) for each in (anchors, fitted))
    if not after < 0.8 * before:
        return "it did not make the predictions more symmetric"
    if (shift := mean_error_deg(anchors.mean(0), fitted.mean(0))) > 0.5:
        return f"it moved the mean gaze by {shift:.1f} deg, which symmetry cannot justify"
    if fitted_spread < 0.95 * spread - 0.1:
        return (
            f"it shrank the spread of the predictions from {spread:.1f} to {fitted_spread:.1f} deg"
        )
    return None


def predict_both_ways(predict_angles: Predictor, patches: Array) -> tuple[Array, Array]:
    """The predictions for the patches, and for their mirror images with the yaw negated."""
    return predict_angles(patches), predict_angles(patches[:, :, ::-1].copy()) * _FLIP_YAW


def anchors_for(predict_angles: Predictor, patches: Array, plain: Array, mirrored: Array) -> Array:
    """The mean prediction over several augmented views, each turned back to the first's axes."""
    first = (plain + mirrored) / 2
    rng, apart = np.random.default_rng(0), np.zeros_like(first)
    for _ in range(_VIEWS):
        views, turned = jitter(patches, first, rng)
        apart += np.mean(predict_both_ways(predict_angles, views), 0) - turned
    return first + apart / (1 + _VIEWS)


def likely_offset(
    patches: Sequence[Patch], predictions: Array, screen: Screen | None, moved: Array
) -> Array:
    """The (pitch, yaw) to add to (n, 2) predictions, which have already `moved` by that much.

    A few looks may all fall on one part of the screen, so centring them would harm some people.
    The offset is conservative: it applies the `_CAUTION` quantile of the estimated bias. With no
    screen, it only takes back a move that the prior does not support.
    """
    looks = _looks(predictions)
    belief = _log_belief(patches, predictions, screen)[0]
    chance = np.exp(belief).cumsum(1)
    # One look may well be at the camera, or at a corner.
    caution = _CAUTION * min(1, looks.sum() / _ENOUGH_LOOKS) ** 2
    least, most = (
        _OFFSETS[(chance < share * chance[:, -1:]).sum(1)] for share in (caution, 1 - caution)
    )
    return np.clip(-moved, least, most)


def log_evidence(patches: Sequence[Patch], predictions: Array, screen: Screen) -> float:
    """The log density of (n, 2) predictions, if the person looks anywhere on this screen."""
    belief, spans = _log_belief(patches, predictions, screen)
    return float((np.logaddexp.reduce(belief, 1) - _looks(predictions) @ np.log(spans)).sum())


def _looks(predictions: Array) -> Array:
    """Each prediction's weight. A video's frames at one spot are one look, with one error."""
    looks = 1 / (error_deg(predictions[:, None], predictions[None]) < _ALIKE_DEG).sum(1)
    return looks * min(1, _MOST_LOOKS / looks.sum())


def _log_belief(
    patches: Sequence[Patch], predictions: Array, screen: Screen | None
) -> tuple[Array, Array]:
    """The log posterior of each (2, offsets); and the (n, 2) angles that the screen spans."""
    belief = -2.5 * np.log1p((_OFFSETS / _USUAL_OFFSET[:, None]) ** 2 / 4)  # Student's t
    if screen is None:
        return belief, np.ones_like(predictions)
    edges = np.stack([_edges(*each, screen) for each in zip(patches, predictions, strict=True)], 1)
    low, high = edges[..., None] - predictions[..., None] - _OFFSETS  # (n, 2, offsets)
    spans = edges[1] - edges[0]
    # A look away is as likely whatever the screen's size.
    on_screen = _below(high) - _below(low) + _LOOKS_AWAY * spans[..., None] / _USUAL_SPAN
    return belief + np.tensordot(_looks(predictions), np.log(on_screen), 1), spans


def _edges(patch: Patch, prediction: Array, screen: Screen) -> Array:
    """The least and the most (pitch, yaw) on the screen, in line with where the gaze met it."""
    x, y = np.clip(screen.hit(patch.origin, patch.direction_of(prediction)) or (0.5, 0.5), 0, 1)
    points = screen.to_camera(np.array([(x, 1), (x, 0), (0, y), (1, y)]))
    bottom, top, left, right = (patch.angles_of(point - patch.origin) for point in points)
    return np.sort([(bottom[0], left[1]), (top[0], right[1])], 0)


def _below(margin: Array) -> Array:
    """The chance that a prediction's noise is less than `margin`."""
    return torch.special.ndtr(torch.from_numpy(margin / _NOISE)).numpy()
