"""The fit without labels."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from alfa_runtime.arrays import Array
from alfa_runtime.face.normalise import Patch
from alfa_runtime.screen import Screen
from alfa_sdk.face.fit import Fit, FitSettings, Fitter, mean_deg
from alfa_sdk.face.jitter import jittered
from alfa_sdk.face.mistakes import mistake_in_screen
from alfa_sdk.face.model import FaceModel, answers
from alfa_sdk.face.onscreen import likely_offset, log_evidence
from alfa_sdk.watch import UNWATCHED, Watch

UNLABELLED = FitSettings(steps=20, batch=5, pace=0.2)

_FLIP_YAW = np.array([1, -1], np.float32)
_VIEWS = 3
_LEAST_SHIFT_DEG = 0.5

Answerer = Callable[[Array], Array]


def symmetry_loss(network: nn.Module, patches: Tensor, anchors: Tensor, hold: float = 1) -> Tensor:
    """The paper's equation 11, and a term that holds the answers near `anchors`.

    Alone (`hold=0`) it is zero for a model that always answers "straight ahead".
    """
    plain, mirrored = network(torch.cat([patches, patches.flip(2)])).chunk(2)
    mirrored = mirrored * mirrored.new_tensor(_FLIP_YAW)
    drift = functional.l1_loss((plain + mirrored) / 2, anchors)
    return functional.l1_loss(plain, mirrored) + 2 * hold * drift


def fit_unlabelled(
    model: FaceModel,
    faces: Sequence[Patch],
    screen: Screen | None,
    settings: FitSettings,
    watch: Watch = UNWATCHED,
) -> Fit:
    """The adapters make a photo's mirrored, turned and recoloured views agree, at the model's mean
    answer to them. Given a screen, the output correction then brings the gaze on to it."""
    patches, base = np.stack([face.image for face in faces]), partial(answers, model.network)
    plain, mirrored = both_ways(base, patches)
    anchors = anchors_for(base, patches, plain, mirrored)
    fitter = Fitter(model, settings)
    fitter.run(symmetry_loss, patches, anchors, watch)
    fitted, fitted_mirrored = both_ways(fitter.answers, patches)
    before, after = mean_deg(plain, mirrored), mean_deg(fitted, fitted_mirrored)
    objection = unlabelled_objection(anchors, (fitted + fitted_mirrored) / 2, before, after)

    # The anchors are the best guess of these gazes, whatever the model will now answer.
    offset = (anchors - (plain if objection else fitted)).mean(0)
    moved = (anchors - plain).mean(0)
    alone, on_screen = (likely_offset(faces, anchors, each, moved) for each in (None, screen))
    mixings, attention = ({}, {}) if objection else (fitter.mixings(), fitter.attention())
    verdict = "the answers are more symmetric, but accuracy is probably unchanged"
    if screen and (shift := np.degrees(np.hypot(*(on_screen - alone)))) > _LEAST_SHIFT_DEG:
        objection = mistake_in_screen(faces, screen, partial(log_evidence, faces, anchors))
        verdict = f"it moves the gaze by {shift:.1f} deg, on to the screen"
    measure = "Disagreement with their mirror images"
    return Fit(
        mixings, attention, offset + on_screen, measure, before, after, objection, verdict=verdict
    )


def unlabelled_objection(anchors: Array, fitted: Array, before: float, after: float) -> str | None:
    """The signs of harm that show without labels. Angles are (n, 2), and the rest degrees."""
    spread, fitted_spread = (mean_deg(each, each.mean(0)) for each in (anchors, fitted))
    if not after < 0.8 * before:
        return "it did not make the answers more symmetric"
    if (shift := mean_deg(anchors.mean(0), fitted.mean(0))) > 0.5:
        return f"it moved the mean gaze by {shift:.1f} deg, which symmetry cannot justify"
    if fitted_spread < 0.95 * spread - 0.1:
        return f"it shrank the spread of the answers from {spread:.1f} to {fitted_spread:.1f} deg"
    return None


def both_ways(answer: Answerer, patches: Array) -> tuple[Array, Array]:
    """The answers to the patches and, turned back, to their mirror images."""
    return answer(patches), answer(patches[:, :, ::-1].copy()) * _FLIP_YAW


def anchors_for(answer: Answerer, patches: Array, plain: Array, mirrored: Array) -> Array:
    """The mean answer over several views, each compared with the first as it has turned that."""
    first = (plain + mirrored) / 2
    rng, apart = np.random.default_rng(0), np.zeros_like(first)
    for _ in range(_VIEWS):
        views, turned = jittered(patches, first, rng)
        apart += np.mean(both_ways(answer, views), 0) - turned
    return first + apart / (1 + _VIEWS)
