"""One person's labelled faces, and how a data set's own pictures become a model's input."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

import cv2
import numpy as np

from alfa_runtime import Camera
from alfa_runtime.common.base import Array, Image
from alfa_runtime.geometry.angles import to_direction
from alfa_runtime.geometry.head import MEAN_FACE_MM, Crop, HeadPose, head_pose
from alfa_runtime.geometry.normalise import Normalisation
from alfa_sdk.data.patches import shared_finder

_WHOLE_FACE_MM = 110
"""The least height of a view that holds the brows and the mouth."""
_MEASURED = 200
_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Sample:
    patch: Image
    angles: Array
    """The gaze: (pitch, yaw) in radians, in the patch's axes."""
    head: Array | None
    """Where the face points, in the same terms: zero when it faces the camera."""


@dataclass(frozen=True, eq=False)
class Subject:
    name: str
    dots: Array
    """(samples,) numbers, in the data's own order. Samples that look at one dot share one."""
    read: Callable[[int], Sample | None]
    """Reads that sample from disk; None if no face is found in it."""


def in_batches(samples: Iterable[Sample | None], size: int = 16) -> Iterator[tuple[Array, Array]]:
    """Patches and their labels, a few at a time, less those with no face."""
    found = filter(None, samples)
    while some := list(islice(found, size)):
        yield np.stack([each.patch for each in some]), np.stack([each.angles for each in some])


def normalised_face(aim_mm: tuple[float, float, float]) -> Normalisation:
    """The standard whole-face view: 224 px, at a focal length of 960 from 600 mm."""
    return Normalisation(width=224, height=224, centre_row=112, aim_mm=aim_mm)


def toward_nose(share: float) -> Normalisation:
    """The standard view, aimed that `share` of the way from the eyes to the nose."""
    x, y, z = (share * MEAN_FACE_MM[7:9].mean(0)).tolist()
    return normalised_face((x, round(y, 1), round(z, 1)))


def is_whole_face(view: Normalisation) -> bool:
    height_mm = view.height * view.distance_mm / (view.focal_px * view.squash)
    return view.width == view.height and height_mm >= _WHOLE_FACE_MM


@dataclass(frozen=True, eq=False)
class DatasetSubject:
    """One person of a published data set. It holds no open file, so it can be pickled."""

    name: str
    view: Normalisation
    """How the data set says that it made its pictures."""
    angles: Array
    """(samples, 2), in the pictures' axes and our convention."""
    heads: Array
    """(samples, 2); NaN where unknown."""
    dots: Array
    picture: Callable[[int], Image]
    """Square, in BGR, of any size."""

    def subject(self, view: Normalisation) -> Subject:
        read = self._resized if is_whole_face(view) else self._renormalised
        return Subject(self.name, self.dots, partial(read, view))

    def located(self, number: int) -> tuple[Image, Camera, HeadPose] | None:
        """A picture, the data set's virtual camera, and the head pose that our landmarks find."""
        image, view = self.picture(number), self.view
        side = len(image)
        focal, middle = view.focal_px * side / view.width, (side - 1) / 2
        camera = Camera(fx=focal, fy=focal, cx=middle, cy=middle, width=side, height=side)
        expected = middle + (MEAN_FACE_MM - view.aim_mm)[:, :2] * focal / view.distance_mm
        face = shared_finder().refine(image, Crop.around(expected))
        return (image, camera, head_pose(face.landmarks, camera)) if face else None

    def _resized(self, view: Normalisation, number: int) -> Sample:
        image, head = self.picture(number), self.heads[number]
        how = cv2.INTER_AREA if len(image) > view.height else cv2.INTER_LINEAR
        patch = cv2.resize(image, (view.width, view.height), interpolation=how)
        return Sample(patch, self.angles[number], None if np.isnan(head).any() else head)

    def _renormalised(self, view: Normalisation, number: int) -> Sample | None:
        if not (located := self.located(number)):
            return None
        patch, pose, head = view.patch(*located), located[2], self.heads[number]
        # The new view's gaze starts from another point of the face, so the label needs a target.
        # It is taken to be as far away as the camera, as a screen is.
        target = np.linalg.norm(patch.origin) * (to_direction(self.angles[number]) + (0, 0, 1))
        facing = -pose.rotation[:, 2] if np.isnan(head).any() else to_direction(head)
        return Sample(patch.image, patch.angles_of(target - patch.origin), patch.angles_of(facing))


def measured_view(people: Sequence[DatasetSubject], side: int) -> Normalisation:
    """The view, `side` pixels square, in which our landmarks cut a face as these pictures have it.

    Each data set placed its faces by landmarks of its own, or by a detector's box.
    """
    stated, aims = people[0].view, []
    rng = np.random.default_rng(0)
    share = -(-_MEASURED // len(people))
    for person in people[:: -(-len(people) // _MEASURED)]:
        for number in rng.permutation(len(person.dots))[:share]:
            if located := person.located(int(number)):
                aims.append(located[2].origin + located[2].rotation @ stated.aim_mm)
    if not aims:
        _log.warning("No face was found in the pictures, so their view is taken on trust.")
        aims = [np.array([0, 0, stated.distance_mm])]
    _, down, distance = np.median(aims, axis=0).tolist()
    focal = stated.focal_px * side / stated.width
    row = (side - 1) / 2 + focal * down / distance
    found = {"focal_px": focal, "distance_mm": round(distance, 1), "centre_row": round(row, 1)}
    return stated.model_copy(update=found | {"width": side, "height": side})
