"""From one person's photos to their profile."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Literal

import numpy as np

from alfa_runtime.camera import Camera
from alfa_runtime.errors import AlfaError
from alfa_runtime.face.steady import SURELY_SHUT
from alfa_runtime.files import PathLike
from alfa_runtime.frames import Colour
from alfa_runtime.profile import CORRECTION, Profile, Report
from alfa_runtime.screen import Screen
from alfa_runtime.setup import Setup
from alfa_sdk.adapter import METHODS
from alfa_sdk.adapter.alfa import Mixer
from alfa_sdk.data.photos import MOST_PHOTOS, Photo, Photos, Targets, gather
from alfa_sdk.face.fit import FitSettings
from alfa_sdk.face.labelled import LABELLED, RIDGE, fit_dots
from alfa_sdk.face.model import FaceModel, closures
from alfa_sdk.face.patches import Seen, faces_of, only_face, shared_finder
from alfa_sdk.face.unlabelled import UNLABELLED, fit_unlabelled
from alfa_sdk.watch import Watch

_FAULTS = {"hidden": "the eyes are hidden", "shut": "the eyes are shut"}
_ASTRAY = "the gaze is not on its dot"
_MOST_STRETCH = 1.5


def fit_person(
    model: FaceModel,
    photos: Photos,
    targets: Targets | None,
    screen: Screen | PathLike | None,
    camera: Camera | PathLike | None,
    color: Colour,
    mirrored: bool,
    method: str | None,
    watch: Watch,
) -> Profile:
    start = perf_counter()
    if targets is not None and screen is None:
        raise AlfaError("targets are points on a screen. Give the screen too (screen.json).")
    settings = _settings(method, labelled=targets is not None)
    display = None if screen is None else _checked(Screen.load(screen))
    lens = None if camera is None else Camera.load(camera)
    given = gather(photos, targets, MOST_PHOTOS)
    read = partial(Photo.read, color=color, mirrored=mirrored)
    finder = shared_finder(model.config.landmarks)
    found = faces_of(given, model.config.normalisation, lens, read, finder)
    faces = [
        (photo, only_face(photo, seen))
        for photo, seen in watch.part(0, 0.2).over(found, "finding faces", len(given))
        if len(seen) == 1 or not photo.optional
    ]
    if len(faces) < len(given) / 2:
        raise AlfaError(
            f"most frames of {given[0].name} show no face, or several. Use a video of one "
            "person alone, lit and looking toward the screen."
        )
    judged = list(zip(faces, eye_faults(model, [face for _, face in faces]), strict=True))
    left_out = {_called(photo): _FAULTS[fault] for (photo, _), fault in judged if fault}
    used = [(photo, face.patch) for (photo, face), fault in judged if not fault]
    if not used:
        raise AlfaError(
            f"{' or '.join(sorted(set(left_out.values())))} in every photo. Use photos in which "
            "they are open, with no dark glasses, hand or reflection over them."
        )

    patches = [patch for _, patch in used]
    dots = [photo.target for photo, _ in used if photo.target]
    watch = watch.part(0.2, 0.95)
    if display and dots:
        fit = fit_dots(model, patches, np.array(dots), display, settings, watch)
    else:
        fit = fit_unlabelled(model, patches, display, settings, watch)
    left_out |= {_called(used[number][0]): _ASTRAY for number in fit.strays}
    report = Report(
        photos=len(used) - len(fit.strays),
        dots=len({dot for number, dot in enumerate(dots) if number not in fit.strays}),
        kept=fit.objection is None,
        reason=fit.objection or fit.verdict,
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
    if fit.objection:
        return Profile(tensors, model.hash, report)
    tensors |= fit.mixings
    tensors[CORRECTION][:, 2] = fit.offset
    return Profile(tensors, model.hash, report, attention=fit.attention, setup=setup)


def eye_faults(model: FaceModel, faces: list[Seen]) -> list[Literal["hidden", "shut"] | None]:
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
    mixers = [name for name, kind in METHODS.items() if issubclass(kind, Mixer)]
    if method not in (None, RIDGE, *mixers):
        raise AlfaError(
            f"a profile cannot be fitted by {method}. Use {', '.join(mixers)} or {RIDGE}."
        )
    if method == RIDGE and not labelled:
        raise AlfaError(f"{RIDGE} needs targets. Give them, or use another method.")
    return replace(settings, method=method or settings.method)


def _checked(screen: Screen) -> Screen:
    """Pixels are square, or nearly so."""
    stretch = screen.width_mm / screen.height_mm * screen.height_px / screen.width_px
    if not 1 / _MOST_STRETCH < stretch < _MOST_STRETCH:
        raise AlfaError(
            f"a screen of {screen.width_px} x {screen.height_px} pixels cannot measure "
            f"{screen.width_mm:g} x {screen.height_mm:g} mm. Check its width and height."
        )
    return screen


def _called(photo: Photo) -> str:
    """A profile may be passed on, and so holds no folder's name."""
    return ("part of " if photo.optional else "") + Path(photo.name).name
