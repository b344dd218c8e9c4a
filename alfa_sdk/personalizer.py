"""Personalizer: photos in, a profile and a bundle out."""

from functools import partial
from pathlib import Path
from time import perf_counter

import numpy as np

from alfa_runtime.arrays import Array
from alfa_runtime.camera import Camera
from alfa_runtime.errors import AlfaError
from alfa_runtime.files import PathLike
from alfa_runtime.frames import Colour
from alfa_runtime.manifest import Manifest
from alfa_runtime.profile import Profile, Report
from alfa_runtime.progress import progress_bar
from alfa_runtime.screen import Screen
from alfa_sdk.data.photos import Photo, Photos, Targets, gather
from alfa_sdk.face.fit import LABELLED, UNLABELLED, fit_labelled, fit_unlabelled
from alfa_sdk.face.model import FaceModel
from alfa_sdk.face.patches import faces_of, only_face

MOST_PHOTOS = 1000


class Personalizer:
    """Fits people to one base model, and exports it. Photos stay in memory, and are not kept."""

    def __init__(self, model: PathLike | None = None, *, progress: bool = False) -> None:
        """With no `model`, the one in the package. `progress` shows bars on a terminal."""
        self.model = FaceModel.load(model)
        self._progress = progress

    def fit(
        self,
        photos: Photos,
        *,
        targets: Targets | None = None,
        screen: Screen | PathLike | None = None,
        camera: Camera | PathLike | None = None,
        color: Colour = "bgr",
        mirrored: bool = False,
    ) -> Profile:
        """Fit one person, from a folder, a video, paths or arrays.

        `targets` are the dots looked at, as fractions of `screen` from its top left: an (x, y) for
        each photo in order, a mapping from file names, or the path of a `targets.csv`.
        """
        start = perf_counter()
        if targets is not None and screen is None:
            raise AlfaError("targets are points on a screen. Give the screen too (screen.json).")
        display = None if screen is None else Screen.load(screen)
        lens = None if camera is None else Camera.load(camera)
        given = gather(photos, targets, MOST_PHOTOS)
        read = partial(Photo.read, color=color, mirrored=mirrored)
        found = faces_of(given, self.model.config.normalisation, lens, read)
        faces = [
            only_face(photo, patches)
            for photo, patches in progress_bar(
                found, "finding faces", len(given), show=self._progress
            )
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
            labels = [
                face.angles_of(p - face.origin) for face, p in zip(faces, points, strict=True)
            ]
            fit = fit_labelled(self.model, patches, np.array(labels), LABELLED, self._progress)
        else:
            fit = fit_unlabelled(self.model, patches, UNLABELLED, self._progress)
        report = Report(
            photos=len(faces),
            dots=len(set(dots)),
            kept=fit.objection is None,
            reason=fit.objection or "it passed its checks",
            measure=fit.measure,
            before_deg=fit.before_deg,
            after_deg=fit.after_deg,
            camera_assumed=lens is None,
            seconds=perf_counter() - start,
        )
        return Profile(fit.tensors if report.kept else self.model.person(), self.model.hash, report)

    def export(
        self,
        folder: PathLike,
        *,
        profile: Profile | PathLike | None = None,
        precision: str | None = None,
        calibration: Photos | None = None,
    ) -> Manifest:
        """Write a bundle, in "fp32", "int8" or, by default, the faster that passes the check.

        int8 is calibrated on rendered faces, and on those of `calibration`, which are not stored.
        """
        # The exporter's libraries are slow to load, and a fit does not need them.
        from alfa_sdk.face.export import export_model

        person = None if profile is None else Profile.load(profile)
        patches = None if calibration is None else self._patches(calibration)
        return export_model(self.model, Path(folder), person, precision, patches)

    def _patches(self, photos: Photos) -> Array:
        found = faces_of(gather(photos, most=MOST_PHOTOS), self.model.config.normalisation, None)
        images = [patch.image for _, patches in found for patch in patches]
        if not images:
            raise AlfaError(
                "no face found in the calibration data. Use photos or a video of faces."
            )
        return np.stack(images)
