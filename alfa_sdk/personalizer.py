"""Personalizer: photos in, a profile and a bundle out."""

from collections.abc import Callable
from pathlib import Path
from threading import Event

from alfa_export.bundle import build_engines, foreign_files
from alfa_export.precision import Plan
from alfa_runtime import Camera, Profile, Screen
from alfa_runtime.common.base import Colour, PathLike
from alfa_runtime.common.progress import Progress
from alfa_runtime.formats.manifest import Manifest
from alfa_runtime.sources.labelled import Photos, Targets
from alfa_sdk.kinds import load_model
from alfa_sdk.models.protocol import FitOptions


class Personalizer:
    """Fits people to one base model, and exports it. Photos stay in memory, and are not kept."""

    def __init__(self, model: PathLike | None = None, *, progress: bool = False) -> None:
        """Load a base model. The first one also imports torch, which takes a few seconds.

        Args:
            model: A face or ego model's file. Defaults to the face model in the package.
            progress: Whether to show progress bars on a terminal.

        Raises:
            AlfaError: The file is missing, damaged or no model.
        """
        self.model = load_model(model)
        self._path, self._bars = model, progress

    def fit(
        self,
        photos: Photos,
        *,
        targets: Targets | None = None,
        at_camera: bool = False,
        screen: Screen | PathLike | None = None,
        camera: Camera | PathLike | None = None,
        color: Colour = "bgr",
        mirrored: bool = False,
        method: str | None = None,
        on_progress: Callable[[float], object] | None = None,
        cancel: Event | None = None,
    ) -> Profile:
        """Fit one person.

        Args:
            photos: A folder, a video, or up to 1,000 paths or `uint8` arrays, each of one face.
                For an ego model, the path of a recording with gaze.
            targets: The dot that each photo looks at, as (x, y) fractions of `screen` from its
                top left: a list in the photos' order, a mapping from file names, or the path of a
                CSV of `file,x,y`. With none, the fit uses no labels.
            at_camera: Whether the person looks into the lens in every photo. That needs no
                targets and no screen.
            screen: A `Screen` or its file. Targets need it. Without them, it says that the person
                is looking somewhere on it.
            camera: A `Camera` or its file. Defaults to a 60° field of view.
            color: The channel order of arrays: "bgr" or "rgb".
            mirrored: Whether the photos are mirror images.
            method: "ridge", the default with targets; "alfa", the default without; or its simpler
                controls, "no-attention" and "direct".
            on_progress: Called on this thread with the share that is done, from 0 to 1.
            cancel: Set it from another thread to stop the fit at its next step.

        Returns:
            The profile. If its `report.kept` is false, the fit was rolled back and changes nothing.

        Raises:
            AlfaError: An input is missing or wrong, such as a photo with no face.
            Cancelled: `cancel` was set.
        """
        options = FitOptions(targets, screen, camera, color, mirrored, method, at_camera)
        progress = Progress(self._bars, on_progress, cancel)
        profile = self.model.fit(photos, options, progress)
        progress.update(1)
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
        """Write a bundle, and check it against the torch model.

        Args:
            folder: A new or empty folder, or an earlier bundle, which is replaced.
            profile: A `Profile` or its file. One that was fitted on an earlier release's embedded
                model is exported with that model.
            precision: "fp32", "fp16" or "int8". Defaults to the fastest that passes the check.
            target: "onnx", or "tensorrt" for NVIDIA GPUs, which builds engines too if it can.
            calibration: Photos or a video on which to calibrate int8, beside the rendered
                pictures in the package. They are not stored.

        Returns:
            The bundle's manifest.

        Raises:
            AlfaError: The folder holds something else, the profile is of another model, or the
                precision fails the check.
        """
        out, plan = Path(folder), Plan.of(target, precision)
        person = None if profile is None else Profile.load(profile)
        foreign_files(out)  # An occupied folder is refused before the work, not after it.
        model = self.model
        if self._path is None and person and person.model_hash != model.hash:
            model = load_model(None, person)
        manifest = model.export(out, person, plan, calibration)
        if target == "tensorrt":
            build_engines(out)
        return manifest
