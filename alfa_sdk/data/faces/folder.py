"""Photos with a `targets.csv`."""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from alfa_runtime import Camera, Screen, Setup
from alfa_runtime.common.base import AlfaError
from alfa_runtime.face.fit.faces import faces_of
from alfa_runtime.geometry.normalise import Normalisation
from alfa_runtime.sources.labelled import Photo, collect_photos
from alfa_sdk.data.faces.subject import Sample, Subject
from alfa_sdk.data.patches import shared_finder

_log = logging.getLogger(__name__)


def targets_in(folder: Path) -> Path | None:
    return next((path for path in folder.glob("*") if path.name.lower() == "targets.csv"), None)


def labelled_folders(data: Path) -> dict[str, Path]:
    """Folders with a `targets.csv`, by person: `data` itself, or each `<person>/test` in it."""
    if targets_in(data):
        return {data.resolve().name: data}
    return {test.parent.name: test for test in sorted(data.glob("*/test")) if targets_in(test)}


def labelled_photos(folder: Path) -> list[Photo]:
    if not (targets := targets_in(folder)):
        raise AlfaError(f"{folder} has no targets.csv. Give a folder of photos with one: file,x,y.")
    return collect_photos(folder, targets)


def camera_and_screen(
    folder: Path, camera: Camera | None, screen: Screen | None, fitted: Setup | None = None
) -> tuple[Camera | None, Screen]:
    """The camera and screen: as given, or from the folder or its parent, or the profile's."""

    def described(name: str) -> Iterator[Path]:
        return filter(Path.is_file, (folder / name, folder.resolve().parent / name))

    fitted = fitted or Setup()
    camera = camera or next(map(Camera.load, described("camera.json")), fitted.camera)
    screen = screen or next(map(Screen.load, described("screen.json")), fitted.screen)
    if screen is None:
        raise AlfaError("targets are points on a screen. Give it with --screen.")
    if camera is None:
        _log.warning("No --camera was given, so a usual field of view was assumed.")
    return camera, screen


def folder_subject(
    name: str, folder: Path, view: Normalisation, given: Camera | None, screen: Screen | None
) -> Subject:
    photos, (camera, screen) = labelled_photos(folder), camera_and_screen(folder, given, screen)
    points = np.array([photo.target for photo in photos])
    targets = screen.to_camera(points)

    def read(number: int) -> Sample | None:
        ((_, faces),) = faces_of([photos[number]], view, camera, shared_finder())
        if not faces:
            return None
        patch, head = faces[0].patch, faces[0].pose.rotation
        return Sample(
            patch.image,
            patch.angles_of(targets[number] - patch.origin),
            patch.angles_of(-head[:, 2]),
        )

    return Subject(name, np.unique(points, axis=0, return_inverse=True)[1], read)
