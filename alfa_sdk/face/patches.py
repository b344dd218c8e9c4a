"""One person's photos as the patches that the gaze network sees."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from alfa_runtime.arrays import Array, Image
from alfa_runtime.camera import Camera, camera_for
from alfa_runtime.errors import AlfaError
from alfa_runtime.face.finder import FaceFinder
from alfa_runtime.face.normalise import Normalisation, Patch
from alfa_runtime.face.pose import head_pose
from alfa_sdk.data.photos import MOST_PHOTOS, Photo, Photos, gather

_BYSTANDER = 1 / 3
"""A face smaller than this share of the largest is in the background, or on a poster."""


def faces_of(
    photos: Sequence[Photo],
    view: Normalisation,
    camera: Camera | None,
    read: Callable[[Photo], Image] = Photo.read,
) -> Iterator[tuple[Photo, list[Patch]]]:
    """Each photo with a patch for each face in its foreground, largest first."""
    finder = FaceFinder()
    for photo in photos:
        image = read(photo)
        try:
            lens = camera_for(image, camera)
        except AlfaError as error:
            raise AlfaError(f"{photo.name}: {error}") from error
        faces = finder(image)
        near = [face for face in faces if face.crop.side > _BYSTANDER * faces[0].crop.side]
        yield photo, [view.patch(image, lens, head_pose(face.landmarks, lens)) for face in near]


def patches_in(photos: Photos, view: Normalisation) -> Array:
    """The patches of whoever is in them."""
    found = faces_of(gather(photos, most=MOST_PHOTOS), view, None)
    if not (images := [patch.image for _, patches in found for patch in patches]):
        raise AlfaError("no face found in the calibration data. Use photos or a video of faces.")
    return np.stack(images)


def only_face(photo: Photo, patches: list[Patch]) -> Patch:
    if not patches:
        raise AlfaError(
            f"no face found in {photo.name}. Use photos in which one face is lit and looks toward "
            "the screen."
        )
    if len(patches) > 1:
        raise AlfaError(
            f"{len(patches)} faces found in {photo.name}. Use photos of one person alone."
        )
    return patches[0]
