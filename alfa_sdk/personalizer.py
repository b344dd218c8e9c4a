"""Personalizer: photos in, a profile and a bundle out."""

import os
from collections.abc import Callable
from pathlib import Path
from threading import Event

from alfa_runtime.camera import Camera
from alfa_runtime.errors import AlfaError
from alfa_runtime.files import PathLike
from alfa_runtime.frames import Colour
from alfa_runtime.manifest import Manifest
from alfa_runtime.profile import Profile
from alfa_runtime.screen import Screen
from alfa_sdk.data.ego.discover import recordings_in
from alfa_sdk.data.photos import Photos, Targets
from alfa_sdk.ego.fit import fit_wearer
from alfa_sdk.ego.model import EgoModel
from alfa_sdk.face.personalise import fit_person
from alfa_sdk.models import load_model
from alfa_sdk.watch import Watch


class Personalizer:
    """Fits people to one base model, and exports it. Photos stay in memory, and are not kept."""

    def __init__(self, model: PathLike | None = None, *, progress: bool = False) -> None:
        """With no `model`, the face model in the package. `progress` shows bars on a terminal."""
        self.model = load_model(model)
        self._path, self._progress = model, progress

    def fit(
        self,
        photos: Photos,
        *,
        targets: Targets | None = None,
        screen: Screen | PathLike | None = None,
        camera: Camera | PathLike | None = None,
        color: Colour = "bgr",
        mirrored: bool = False,
        method: str | None = None,
        on_progress: Callable[[float], object] | None = None,
        cancel: Event | None = None,
    ) -> Profile:
        """Fit one person, from a folder, a video, paths or arrays.

        `targets` are the dots looked at, as fractions of `screen` from its top left: an (x, y) for
        each photo in order, a mapping from file names, or the path of a `targets.csv`. With
        no targets, a `screen` says that the person is looking somewhere on it.

        `method` is "alfa", the default without targets; "no-attention" or "direct", its simpler
        controls; or "ridge", the default with targets, which solves for each layer's matrix.

        For an ego model, `photos` is the path of a recording with gaze.

        `on_progress` is called, on this thread, with the share that is done. Once `cancel` is set,
        the fit raises `Cancelled` at its next step.
        """
        watch = Watch(self._progress, on_progress, cancel)
        if isinstance(self.model, EgoModel):
            if targets is not None or screen or mirrored or method not in (None, "alfa"):
                raise AlfaError("an ego model learns from a recording's own gaze. Give only that.")
            profile = fit_wearer(self.model, recordings_in(_path(photos)), watch)
        else:
            profile = fit_person(
                self.model, photos, targets, screen, camera, color, mirrored, method, watch
            )
        watch.tell(1)
        return profile

    def export(
        self,
        folder: PathLike,
        *,
        profile: Profile | PathLike | None = None,
        precision: str | None = None,
        target: str = "onnx",
        calibration: Photos | None = None,
    ) -> Manifest:
        """Write a bundle, in "fp32", "fp16", "int8" or else the fastest that passes the check.

        The target "tensorrt" makes it for NVIDIA GPUs, and builds its engines if it can here.

        int8 is calibrated on rendered pictures, and on those of `calibration`: photos or a video,
        which are not stored.

        A profile of an earlier release's embedded model is exported with that model.
        """
        # The exporter's libraries are slow to load, and a fit does not need them.
        from alfa_export.engines import build_engines
        from alfa_export.folder import others_in
        from alfa_export.precision import Plan
        from alfa_sdk.ego import export as ego
        from alfa_sdk.face import export as face

        out, plan = Path(folder), Plan.of(target, precision)
        person = None if profile is None else Profile.load(profile)
        others_in(out)  # An occupied place is refused before the work, not after it.
        model = self.model
        if self._path is None and person and person.model_hash != model.hash:
            model = load_model(None, person)
        if isinstance(model, EgoModel):
            video = None if calibration is None else _path(calibration)
            manifest = ego.export_model(model, out, person, plan, video)
        else:
            manifest = face.export_model(model, out, person, plan, calibration)
        if target == "tensorrt":
            build_engines(out)
        return manifest


def _path(recording: Photos) -> Path:
    if not isinstance(recording, str | os.PathLike):
        raise AlfaError("an ego model takes the path of one recording, not a list of pictures.")
    return Path(recording)
