"""The fit with dots."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from alfa_runtime.arrays import Array
from alfa_runtime.face.normalise import Patch
from alfa_runtime.screen import Screen
from alfa_sdk.face.fit import Fit, FitSettings, Fitter, label_loss, mean_deg
from alfa_sdk.face.mistakes import labels_for, mistake_in_dots
from alfa_sdk.face.model import FaceModel, answers
from alfa_sdk.face.ridge import Ridge
from alfa_sdk.face.strays import strays
from alfa_sdk.watch import UNWATCHED, Watch

RIDGE = "ridge"
LABELLED = FitSettings(steps=40, batch=10, method=RIDGE)
"""The steps are for the other methods."""

_LEAST_DOTS = 3
_USUAL_DEG, _USUAL_DOTS = 2.0, 2.5
_MEASURE = "Error on those photos"


def fit_dots(
    model: FaceModel,
    faces: Sequence[Patch],
    dots: Array,
    screen: Screen,
    settings: FitSettings,
    watch: Watch = UNWATCHED,
) -> Fit:
    """Fit faces that look at (n, 2) points of the screen, unless those are likely to be wrong."""
    patches, labels = np.stack([face.image for face in faces]), labels_for(faces, screen, dots)
    numbers = np.unique(dots, axis=0, return_inverse=True)[1].ravel()
    start = answers(model.network, patches)
    stray = strays(numbers, start, labels)
    if mistake := mistake_in_dots(faces, start, dots, screen, stray):
        error = mean_deg(start, labels)
        return Fit({}, {}, np.zeros(2), _MEASURE, error, error, mistake)
    kept = (each[~stray] for each in (patches, labels, numbers, start))
    fit = fit_labelled(model, *kept, settings=settings, watch=watch)
    return replace(fit, strays=np.flatnonzero(stray).tolist())


def fit_labelled(
    model: FaceModel,
    patches: Array,
    labels: Array,
    dots: Array,
    start: Array,
    *,
    settings: FitSettings,
    watch: Watch = UNWATCHED,
) -> Fit:
    """`dots` is each photo's dot's number. `labels` and the model's answers at the `start` are
    (n, 2) angles."""
    if settings.method == RIDGE:
        ridge = Ridge(model.network, patches, labels, dots, settings.seed, watch.part(0, 0.8))
        (mixings, offset), attention, expected = ridge.solved(), {}, _expected_deg(ridge)
        fitted = ridge.answers(mixings, patches)
    else:
        fitter = Fitter(model, settings)
        offset = search(fitter, patches, labels, start, watch)
        mixings, attention, expected = fitter.mixings(), fitter.attention(), None
        fitted = fitter.answers(patches)
    before, after = mean_deg(start, labels), mean_deg(fitted + offset, labels)
    objection = None if after < before else "it did not bring the answers closer to the dots"
    return Fit(mixings, attention, offset, _MEASURE, before, after, objection, expected)


def search(
    fitter: Fitter, patches: Array, labels: Array, start: Array, watch: Watch = UNWATCHED
) -> Array:
    """Returns the offset: the median miss of the answers at the `start`. The rest is learned."""
    offset = np.median(labels - start, axis=0)
    fitter.run(label_loss, patches, labels - offset, watch)
    return offset


def _expected_deg(ridge: Ridge) -> float | None:
    """A few dots are a small sample, and a corner that is left out lies beyond the rest, as a new
    dot seldom does. So it is drawn toward the usual error, the less the more dots there are."""
    if (dots := len(np.unique(ridge.dots))) < _LEAST_DOTS:
        return None
    usual = _USUAL_DOTS / dots
    return usual * _USUAL_DEG + (1 - usual) * ridge.left_out_deg()
