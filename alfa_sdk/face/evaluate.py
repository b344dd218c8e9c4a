"""A model's or a bundle's error on labelled faces."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from alfa_runtime.angles import error_deg, to_angles
from alfa_runtime.arrays import Array
from alfa_runtime.camera import Camera
from alfa_runtime.errors import AlfaError
from alfa_runtime.face.gaze import FaceGaze
from alfa_runtime.profile import Profile
from alfa_runtime.progress import progress_bar
from alfa_runtime.screen import Screen
from alfa_sdk.data.faces.subject import Subject, in_batches
from alfa_sdk.data.photos import Photo
from alfa_sdk.face.patches import faces_of, shared_finder

if TYPE_CHECKING:
    from alfa_sdk.face.model import FaceModel

Ray = tuple[Array, Array] | None
"""The origin and direction of the nearest face's gaze; None with no face, or no eyes to see."""


@dataclass(frozen=True)
class Score:
    count: int
    """Photos, with those missed."""
    missed: int
    """Photos in which no face was found, or its eyes were hidden. They are not in the means."""
    error_deg: float
    error_mm: float | None
    """On the screen, over the rays that meet its plane. None for a published data set."""


def bundle_rays(tracker: FaceGaze, photos: Sequence[Photo]) -> Iterator[Ray]:
    for photo in photos:
        tracker.reset()
        faces = tracker(photo.read())
        yield (faces[0].origin, faces[0].direction) if faces and faces[0].eyes_visible else None


def model_rays(
    model: "FaceModel",
    profile: Profile | None,
    photos: Sequence[Photo],
    camera: Camera | None,
    mirrored: bool = False,
) -> Iterator[Ray]:
    from alfa_sdk.face.model import answers  # Scoring a bundle needs no torch.

    network = model.personalised(profile)
    read, finder = partial(Photo.read, mirrored=mirrored), shared_finder(model.config.landmarks)
    for _, faces in faces_of(photos, model.config.normalisation, camera, read, finder):
        if faces and faces[0].eyes_visible:
            face = faces[0].patch
            yield face.origin, face.direction_of(answers(network, face.image[None])[0])
        else:
            yield None


def ray_error_deg(ray: tuple[Array, Array], photo: Photo, screen: Screen) -> float:
    """The angle between a ray and the line from its origin to the photo's target."""
    (origin, direction), target = ray, screen.to_camera(np.array(photo.target))
    return float(error_deg(to_angles(direction), to_angles(target - origin)))


def score(rays: Iterable[Ray], photos: Sequence[Photo], screen: Screen) -> Score:
    degrees, millimetres = [], []
    for ray, photo in zip(progress_bar(rays, "scoring", len(photos)), photos, strict=True):
        if ray is None:
            continue
        degrees.append(ray_error_deg(ray, photo, screen))
        if hit := screen.hit(*ray):
            seen, target = screen.to_camera(np.array([hit, photo.target]))
            millimetres.append(np.linalg.norm(seen - target))
    return _mean(len(photos), degrees, millimetres)


def score_subjects(answer: Callable[[Array], Array], subjects: Sequence[Subject]) -> Score:
    """`answer` makes (n, 2) angles of n patches. Every sample counts alike, whoever's it is."""
    count = sum(len(subject.dots) for subject in subjects)
    samples = (each.read(number) for each in subjects for number in range(len(each.dots)))
    degrees: list[float] = []
    for patches, labels in in_batches(progress_bar(samples, "scoring", count)):
        degrees.extend(error_deg(answer(patches), labels))
    return _mean(count, degrees, [])


def pooled(scores: Sequence[Score]) -> Score:
    """One score for several folders, each weighed by the faces that were found in it."""
    found = [each for each in scores for _ in range(each.count - each.missed)]
    millimetres = [each.error_mm for each in found if each.error_mm is not None]
    return _mean(
        sum(each.count for each in scores), [each.error_deg for each in found], millimetres
    )


def _mean(count: int, degrees: Sequence[Any], millimetres: Sequence[Any]) -> Score:
    if not degrees:
        raise AlfaError(
            "no face found in any photo, or none whose eyes show. Use photos in which a face is "
            "lit and upright."
        )
    error_mm = float(np.mean(millimetres)) if millimetres else None
    return Score(count, count - len(degrees), float(np.mean(degrees)), error_mm)
