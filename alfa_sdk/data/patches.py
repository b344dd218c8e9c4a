"""One person's photos as the patches that the gaze network sees."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from alfa_runtime.backends.onnx_runner import OnnxRunner
from alfa_runtime.common.base import AlfaError, Array, Image
from alfa_runtime.common.progress import progress_bar
from alfa_runtime.face.detect import FaceFinder
from alfa_runtime.geometry.camera import Camera, camera_for
from alfa_runtime.geometry.head import HeadPose, head_pose
from alfa_runtime.geometry.normalise import Normalisation, Patch
from alfa_sdk.data.embedded import NEWEST_LANDMARKS, LandmarkVersion, landmark_graph
from alfa_sdk.data.photos import MOST_PHOTOS, Photo, Photos, collect_photos

_BYSTANDER = 1 / 3
"""A face smaller than this share of the largest is in the background, or on a poster."""

_of_this_thread = threading.local()


@dataclass(frozen=True)
class FoundFace:
    patch: Patch
    shut: float
    """The chance that the eyes are shut."""
    pose: HeadPose
    eyes_visible: bool
    frame_size: tuple[int, int]


def new_face_finder(landmarks: LandmarkVersion) -> FaceFinder:
    return FaceFinder(OnnxRunner(landmark_graph(landmarks)))


def shared_finder(landmarks: LandmarkVersion = NEWEST_LANDMARKS) -> FaceFinder:
    """This thread's face finder. Opening one is slow, and threads cannot share one."""
    finders = vars(_of_this_thread).setdefault("finders", {})
    if landmarks not in finders:
        finders[landmarks] = new_face_finder(landmarks)
    return finders[landmarks]


def faces_of(
    photos: Sequence[Photo],
    view: Normalisation,
    camera: Camera | None,
    read: Callable[[Photo], Image] = Photo.read,
    finder: FaceFinder | None = None,
) -> Iterator[tuple[Photo, list[FoundFace]]]:
    """Each photo with each face in its foreground, largest first."""
    finder = finder or shared_finder()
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


def patches_in(
    photos: Photos, view: Normalisation, most: int = MOST_PHOTOS, progress: bool = False
) -> Array:
    """The normalised patch of every face in the photos."""
    given = collect_photos(photos, most=most)
    found = progress_bar(faces_of(given, view, None), "finding faces", len(given), show=progress)
    if not (images := [face.patch.image for _, faces in found for face in faces]):
        raise AlfaError(f"no face found in {given[0].name} or the rest. Give pictures of faces.")
    return np.stack(images)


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
