"""From one person's photos to their profile."""

from functools import partial
from time import perf_counter

import numpy as np

from alfa_runtime.camera import Camera
from alfa_runtime.errors import AlfaError
from alfa_runtime.files import PathLike
from alfa_runtime.frames import Colour
from alfa_runtime.profile import Profile, Report
from alfa_runtime.progress import progress_bar
from alfa_runtime.screen import Screen
from alfa_sdk.data.photos import MOST_PHOTOS, Photo, Photos, Targets, gather
from alfa_sdk.face.fit import LABELLED, UNLABELLED, fit_labelled, fit_unlabelled
from alfa_sdk.face.model import FaceModel
from alfa_sdk.face.patches import faces_of, only_face


def fit_person(
    model: FaceModel,
    photos: Photos,
    targets: Targets | None,
    screen: Screen | PathLike | None,
    camera: Camera | PathLike | None,
    color: Colour,
    mirrored: bool,
    progress: bool,
) -> Profile:
    start = perf_counter()
    if targets is not None and screen is None:
        raise AlfaError("targets are points on a screen. Give the screen too (screen.json).")
    display = None if screen is None else Screen.load(screen)
    lens = None if camera is None else Camera.load(camera)
    given = gather(photos, targets, MOST_PHOTOS)
    read = partial(Photo.read, color=color, mirrored=mirrored)
    found = faces_of(given, model.config.normalisation, lens, read)
    faces = [
        only_face(photo, patches)
        for photo, patches in progress_bar(found, "finding faces", len(given), show=progress)
        if len(patches) == 1 or not photo.optional
    ]
    if len(faces) < len(given) / 2:
        raise AlfaError(
            f"most frames of {given[0].name} show no face, or several. Use a video of one "
            "person alone, lit and looking toward the screen."
        )

    patches = np.stack([face.image for face in faces])
    dots = [photo.target for photo in given if photo.target]
    if display and dots:
        points = display.to_camera(np.array(dots))
        labels = [face.angles_of(p - face.origin) for face, p in zip(faces, points, strict=True)]
        fit = fit_labelled(model, patches, np.array(labels), LABELLED, progress)
    else:
        fit = fit_unlabelled(model, patches, UNLABELLED, progress)
    report = Report(
        photos=len(faces),
        dots=len(set(dots)),
        kept=fit.objection is None,
        reason=fit.objection or "it passed its checks",
        measure=fit.measure,
        unit="deg",
        before=fit.before_deg,
        after=fit.after_deg,
        camera_assumed=lens is None,
        seconds=perf_counter() - start,
    )
    return Profile(fit.tensors if report.kept else model.person(), model.hash, report)
