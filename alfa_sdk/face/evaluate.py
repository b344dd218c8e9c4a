"""A model's or a bundle's error on a labelled folder."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from alfa_runtime.angles import error_deg, to_angles
from alfa_runtime.arrays import Array
from alfa_runtime.camera import Camera
from alfa_runtime.errors import AlfaError
from alfa_runtime.face.gaze import FaceGaze
from alfa_runtime.profile import Profile
from alfa_runtime.progress import progress_bar
from alfa_runtime.screen import Screen
from alfa_sdk.data.photos import Photo, gather
from alfa_sdk.face.patches import faces_of

if TYPE_CHECKING:
    from alfa_sdk.face.model import FaceModel

Ray = tuple[Array, Array] | None
"""The origin and direction of the largest face's gaze; None with no face."""


@dataclass(frozen=True)
class Score:
    count: int
    """Photos, with those missed."""
    missed: int
    """Photos in which no face was found. They are not in the means."""
    error_deg: float
    error_mm: float | None
    """On the screen, over the rays that meet its plane."""


def labelled_photos(folder: Path) -> list[Photo]:
    tables = [path for path in folder.glob("*") if path.name.lower() == "targets.csv"]
    if not tables:
        raise AlfaError(f"{folder} has no targets.csv. Give a folder of photos with one: file,x,y.")
    return gather(folder, tables[0])


def bundle_rays(tracker: FaceGaze, photos: Sequence[Photo]) -> Iterator[Ray]:
    for photo in photos:
        tracker.reset()
        faces = tracker(photo.read())
        yield (faces[0].origin, faces[0].direction) if faces else None


def model_rays(
    model: "FaceModel", profile: Profile | None, photos: Sequence[Photo], camera: Camera | None
) -> Iterator[Ray]:
    from alfa_sdk.face.model import answers  # Scoring a bundle needs no torch.

    network = model.personalised(profile)
    for _, faces in faces_of(photos, model.config.normalisation, camera):
        if faces:
            face = faces[0].patch
            yield face.origin, face.direction_of(answers(network, face.image[None])[0])
        else:
            yield None


def score(rays: Iterable[Ray], photos: Sequence[Photo], screen: Screen) -> Score:
    """The angle is between each ray and the line from its origin to the photo's target."""
    degrees, millimetres = [], []
    for ray, photo in zip(progress_bar(rays, "scoring", len(photos)), photos, strict=True):
        if ray is None:
            continue
        (origin, direction), target = ray, screen.to_camera(np.array(photo.target))
        degrees.append(error_deg(to_angles(direction), to_angles(target - origin)))
        if hit := screen.hit(origin, direction):
            millimetres.append(np.linalg.norm(screen.to_camera(np.array(hit)) - target))
    if not degrees:
        raise AlfaError(
            "no face found in any photo. Use photos in which a face is lit and upright."
        )
    error_mm = float(np.mean(millimetres)) if millimetres else None
    return Score(len(photos), len(photos) - len(degrees), float(np.mean(degrees)), error_mm)
