"""The fit without labels: the paper's symmetry loss, and an offset that the screen implies."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from alfa_runtime import Screen
from alfa_runtime.common.base import Array
from alfa_runtime.common.progress import SILENT, Progress
from alfa_runtime.face.fit.augment import jitter
from alfa_runtime.face.fit.base import FitResult, mean_error_deg
from alfa_runtime.face.fit.offsets import LEAST_SHIFT_DEG, ScreenLooks, screen_mistake
from alfa_runtime.geometry.normalise import Patch
from alfa_sdk.face.fit.gradient import AdapterTuner, FitSettings
from alfa_sdk.face.weights import FaceWeights

UNLABELLED = FitSettings(steps=20, batch=5, rate_share=0.2)

_FLIP_YAW = np.array([1, -1], np.float32)
_VIEWS = 3

Predictor = Callable[[Array], Array]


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
    settings: FitSettings,
    faces: Sequence[Patch],
    screen: Screen | None,
    progress: Progress = SILENT,
) -> FitResult:
    """Train the adapters so that mirrored and augmented views of a photo agree.

    Given a screen, the output correction then moves the gaze on to it.
    """
    patches, base = np.stack([face.image for face in faces]), model.predict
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
    alone, on_screen = (ScreenLooks.of(faces, anchors, s).offset(moved) for s in (None, screen))
    mixings, attention = ({}, {}) if rejection else (tuner.mixings(), tuner.attention())
    verdict = "the predictions are more symmetric, but accuracy is probably unchanged"
    if screen and (shift := np.degrees(np.hypot(*(on_screen - alone)))) > LEAST_SHIFT_DEG:
        rejection = screen_mistake(faces, anchors, screen)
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
