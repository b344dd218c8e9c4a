"""The faces in a person's photos, as the patches that the gaze network sees."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from alfa_runtime.common.base import AlfaError, Image
from alfa_runtime.face.detect import FaceFinder
from alfa_runtime.face.filter import SURELY_SHUT
from alfa_runtime.face.fit.base import BaseNetwork
from alfa_runtime.geometry.camera import Camera, camera_for
from alfa_runtime.geometry.head import HeadPose, head_pose
from alfa_runtime.geometry.normalise import Normalisation, Patch
from alfa_runtime.sources.labelled import Photo

Sight = Literal["face", "nobody", "several", "hidden", "shut"]

_BYSTANDER = 1 / 3
"""A face smaller than this share of the largest is in the background, or on a poster."""


@dataclass(frozen=True)
class FoundFace:
    patch: Patch
    shut: float
    """The chance that the eyes are shut."""
    pose: HeadPose
    eyes_visible: bool
    frame_size: tuple[int, int]


def faces_of(
    photos: Sequence[Photo],
    view: Normalisation,
    camera: Camera | None,
    finder: FaceFinder,
    read: Callable[[Photo], Image] = Photo.read,
) -> Iterator[tuple[Photo, list[FoundFace]]]:
    """Each photo with each face in its foreground, largest first."""
    for photo in photos:
        image = read(photo)
        try:
            lens = camera_for(image, camera)
        except AlfaError as error:
            raise AlfaError(f"{photo.name}: {error}") from error
        faces = finder(image)
        near = [face for face in faces if face.crop.side > _BYSTANDER * faces[0].crop.side]
        poses, size = ((head_pose(f.landmarks, lens), f) for f in near), (lens.width, lens.height)
        seen = [
            FoundFace(view.patch(image, lens, p), f.shut, p, f.eyes_visible, size) for p, f in poses
        ]
        yield photo, seen


def only_face(photo: Photo, faces: list[FoundFace]) -> FoundFace:
    if not faces:
        raise AlfaError(
            f"no face found in {photo.name}. Use photos in which one face is lit and looks toward "
            "the screen."
        )
    if len(faces) > 1:
        raise AlfaError(
            f"{len(faces)} faces found in {photo.name}. Use photos of one person alone."
        )
    return faces[0]


def eye_faults(
    network: BaseNetwork, faces: Sequence[FoundFace]
) -> list[Literal["hidden", "shut"] | None]:
    """Why each face is of no use to a fit. Blinks are judged by the model, if it knows of them."""
    shut = network.closures(np.stack([face.patch.image for face in faces]))
    if shut is None:
        shut = np.array([face.shut for face in faces])
    return [
        "hidden" if not face.eyes_visible else "shut" if closure > SURELY_SHUT else None
        for face, closure in zip(faces, shut, strict=True)
    ]


def sight_of(
    network: BaseNetwork, frame: Image, camera: Camera | None
) -> tuple[Sight, FoundFace | None]:
    """What a frame shows, and its face if a fit can use that."""
    ((_, faces),) = faces_of([Photo("the camera", frame)], network.view, camera, network.finder)
    if len(faces) != 1:
        return "several" if faces else "nobody", None
    fault = eye_faults(network, faces)[0]
    return (fault, None) if fault else ("face", faces[0])
