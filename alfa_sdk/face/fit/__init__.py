"""The fits that need torch, and the choice of a method. The rest is in `alfa_runtime.face.fit`."""

from dataclasses import replace
from functools import partial

from alfa_runtime import AlfaError, Camera, Profile, Screen, Setup
from alfa_runtime.common.progress import Progress
from alfa_runtime.face.fit.person import Fit
from alfa_runtime.sources.labelled import Photos
from alfa_sdk.adapter import METHODS
from alfa_sdk.adapter.alfa import Mixer
from alfa_sdk.face.fit.gradient import LABELLED, fit_by_gradient
from alfa_sdk.face.fit.unlabelled import UNLABELLED, fit_unlabelled
from alfa_sdk.face.weights import FaceWeights
from alfa_sdk.models.protocol import FitOptions

RIDGE = "ridge"
_GRADIENT_METHODS = [name for name, kind in METHODS.items() if issubclass(kind, Mixer)]
"""Only an adapter that learns a matrix M can be stored as a profile."""


def fit_person(
    model: FaceWeights, photos: Photos, options: FitOptions, progress: Progress
) -> Profile:
    method, names = options.method, [*_GRADIENT_METHODS, RIDGE]
    if method not in (None, *names):
        raise AlfaError(f"a profile cannot be fitted by {method}. Use {', '.join(names)}.")
    if method and options.at_camera:
        raise AlfaError("looks into the lens fit only the output. Leave out the method.")
    if method == RIDGE and options.targets is None:
        raise AlfaError(f"{method} needs targets. Give them, or use another method.")
    setup = Setup(
        screen=None if options.screen is None else Screen.load(options.screen),
        camera=None if options.camera is None else Camera.load(options.camera),
        mirrored=options.mirrored,
    )
    with_dots = None
    if method in _GRADIENT_METHODS:
        with_dots = partial(fit_by_gradient, model, replace(LABELLED, method=method))
    without = partial(fit_unlabelled, model, replace(UNLABELLED, method=method or "alfa"))
    fit = Fit(model, setup, options.at_camera, with_dots, without)
    return fit.from_photos(photos, options.targets, options.color, progress)
