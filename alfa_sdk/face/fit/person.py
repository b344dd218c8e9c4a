"""From one person's photos to their profile: find the faces, check the inputs, fit, report."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Literal

import numpy as np

from alfa_runtime import Camera, Screen
from alfa_runtime.common.base import AlfaError, Array
from alfa_runtime.face.filter import SURELY_SHUT
from alfa_runtime.formats.profile import CORRECTION, Profile, Report, Setup
from alfa_runtime.geometry.normalise import Patch
from alfa_sdk.adapter import METHODS
from alfa_sdk.data.patches import FoundFace, faces_of, only_face, shared_finder
from alfa_sdk.data.photos import MOST_PHOTOS, Photo, Photos, collect_photos
from alfa_sdk.face.fit.base import FitResult, FitSettings, mean_error_deg
from alfa_sdk.face.fit.methods import FIT_METHODS, RIDGE
from alfa_sdk.face.fit.mistakes import labels_for, mistake_in_dots
from alfa_sdk.face.fit.outliers import find_outliers
from alfa_sdk.face.fit.unlabelled import UNLABELLED, fit_unlabelled
from alfa_sdk.face.weights import FaceWeights, closures, predict
from alfa_sdk.models.progress import SILENT, Progress
from alfa_sdk.models.protocol import FitOptions

_FAULTS = {"hidden": "the eyes are hidden", "shut": "the eyes are shut"}
_OFF_ITS_DOT = "the gaze is not on its dot"
_MOST_STRETCH = 1.5

LABELLED = FitSettings(steps=40, batch=10, method=RIDGE)
"""The steps are for the other methods."""


def fit_person(
    model: FaceWeights, photos: Photos, options: FitOptions, progress: Progress
) -> Profile:
    start, mirrored = perf_counter(), options.mirrored
    targets, screen, camera = options.targets, options.screen, options.camera
    if targets is not None and screen is None:
        raise AlfaError("targets are points on a screen. Give the screen too (screen.json).")
    settings = _settings(options.method, labelled=targets is not None)
    display = None if screen is None else _checked(Screen.load(screen))
    lens = None if camera is None else Camera.load(camera)
    given = collect_photos(photos, targets, MOST_PHOTOS)
    read = partial(Photo.read, color=options.color, mirrored=mirrored)
    finder = shared_finder(model.config.landmarks)
    found = faces_of(given, model.config.normalisation, lens, read, finder)
    faces = [
        (photo, only_face(photo, seen))
        for photo, seen in progress.part(0, 0.2).track(found, "finding faces", len(given))
        if len(seen) == 1 or not photo.optional
    ]
    if len(faces) < len(given) / 2:
        raise AlfaError(
            f"most frames of {given[0].name} show no face, or several. Use a video of one "
            "person alone, lit and looking toward the screen."
        )
    judged = list(zip(faces, eye_faults(model, [face for _, face in faces]), strict=True))
    left_out = {_display_name(photo): _FAULTS[fault] for (photo, _), fault in judged if fault}
    used = [(photo, face.patch) for (photo, face), fault in judged if not fault]
    if not used:
        raise AlfaError(
            f"{' or '.join(sorted(set(left_out.values())))} in every photo. Use photos in which "
            "they are open, with no dark glasses, hand or reflection over them."
        )

    patches = [patch for _, patch in used]
    dots = [photo.target for photo, _ in used if photo.target]
    progress = progress.part(0.2, 0.95)
    if display and dots:
        fit = fit_dots(model, patches, np.array(dots), display, settings, progress)
    else:
        fit = fit_unlabelled(model, patches, display, settings, progress)
    left_out |= {_display_name(used[number][0]): _OFF_ITS_DOT for number in fit.outliers}
    report = Report(
        photos=len(used) - len(fit.outliers),
        dots=len({dot for number, dot in enumerate(dots) if number not in fit.outliers}),
        kept=fit.rejection is None,
        reason=fit.rejection or fit.verdict,
        measure=fit.measure,
        unit="deg",
        before=fit.before_deg,
        after=fit.after_deg,
        expected=fit.expected_deg,
        left_out=left_out,
        camera_assumed=lens is None,
        seconds=perf_counter() - start,
    )
    tensors = model.person()
    # With neither, nothing that was learned depends on the shape of the photos.
    frame_size = faces[0][1].frame_size if lens or display else None
    setup = Setup(camera=lens, screen=display, mirrored=mirrored, frame_size=frame_size)
    if fit.rejection:
        return Profile(tensors, model.hash, report)
    tensors |= fit.mixings
    tensors[CORRECTION][:, 2] = fit.offset
    return Profile(tensors, model.hash, report, attention=fit.attention, setup=setup)


def fit_dots(
    model: FaceWeights,
    faces: Sequence[Patch],
    dots: Array,
    screen: Screen,
    settings: FitSettings,
    progress: Progress = SILENT,
) -> FitResult:
    """Fit faces that look at (n, 2) points of the screen, unless those are likely to be wrong."""
    patches, labels = np.stack([face.image for face in faces]), labels_for(faces, screen, dots)
    numbers = np.unique(dots, axis=0, return_inverse=True)[1].ravel()
    start = predict(model.network, patches)
    is_outlier = find_outliers(numbers, start, labels)
    if mistake := mistake_in_dots(faces, start, dots, screen, is_outlier):
        error = mean_error_deg(start, labels)
        return FitResult({}, np.zeros(2), error, error, rejection=mistake)
    patches, labels, numbers, start = (x[~is_outlier] for x in (patches, labels, numbers, start))
    method = FIT_METHODS[str(settings.method)]
    fit = method(model, patches, labels, numbers, start, settings, progress)
    if not fit.after_deg < fit.before_deg:
        fit = replace(fit, rejection="it did not bring the predictions closer to the dots")
    return replace(fit, outliers=np.flatnonzero(is_outlier).tolist())


def eye_faults(
    model: FaceWeights, faces: list[FoundFace]
) -> list[Literal["hidden", "shut"] | None]:
    """Why each face is of no use to a fit. Blinks are judged by the model, if it knows of them."""
    shut = np.array([face.shut for face in faces])
    if model.config.shape.lids:
        shut = closures(model.network, np.stack([face.patch.image for face in faces]))
    return [
        "hidden" if not face.eyes_visible else "shut" if closure > SURELY_SHUT else None
        for face, closure in zip(faces, shut, strict=True)
    ]


def _settings(method: str | None, labelled: bool) -> FitSettings:
    settings = LABELLED if labelled else UNLABELLED
    if method not in (None, *FIT_METHODS):
        raise AlfaError(f"a profile cannot be fitted by {method}. Use {', '.join(FIT_METHODS)}.")
    if method and not labelled and method not in METHODS:
        raise AlfaError(f"{method} needs targets. Give them, or use another method.")
    return replace(settings, method=method or settings.method)


def _checked(screen: Screen) -> Screen:
    """Refuse a screen whose millimetres and pixels have different aspect ratios."""
    stretch = screen.width_mm / screen.height_mm * screen.height_px / screen.width_px
    if not 1 / _MOST_STRETCH < stretch < _MOST_STRETCH:
        raise AlfaError(
            f"a screen of {screen.width_px} x {screen.height_px} pixels cannot measure "
            f"{screen.width_mm:g} x {screen.height_mm:g} mm. Check its width and height."
        )
    return screen


def _display_name(photo: Photo) -> str:
    """The photo's name without its folder, which a shared profile must not reveal."""
    return ("part of " if photo.optional else "") + Path(photo.name).name
