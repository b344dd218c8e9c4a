"""The view of a virtual camera that looks straight at a face from a fixed distance."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from pydantic import PositiveFloat, PositiveInt

from alfa_runtime.common.base import Array, Image, Record
from alfa_runtime.geometry.angles import cross, to_angles, to_direction, unit
from alfa_runtime.geometry.camera import Camera
from alfa_runtime.geometry.head import HeadPose
from alfa_runtime.geometry.warp import warp


@dataclass(frozen=True)
class Patch:
    """What a gaze network sees, and how its output turns back into the real camera's axes."""

    image: Image
    rotation: Array
    """(3, 3), from the real camera's axes to the virtual one's."""
    origin: Array
    facing: Array
    """The (3,) direction in which the head points, in the real camera's axes."""

    def angles_of(self, direction: Array) -> Array:
        """Turn a direction in the real camera's axes into (pitch, yaw) in the patch's."""
        return to_angles(self.rotation @ direction)

    def direction_of(self, angles: Array) -> Array:
        return to_direction(angles.astype(np.float64)) @ self.rotation


class Normalisation(Record):
    """The virtual camera. The defaults see a band of 120 x 60 mm, from the brows to the nose."""

    width: PositiveInt = 192
    height: PositiveInt = 96
    focal_px: PositiveFloat = 960
    distance_mm: PositiveFloat = 600
    aim_mm: tuple[float, float, float] = (0, 0, 0)
    """The point that it looks at and that gaze starts from, in the axes of the mean face."""
    centre_row: float = 36
    """The row on which that point lands."""
    level: bool = True
    """Whether it rolls with the head, or else stays as upright as the real camera."""
    squash: PositiveFloat = 1
    """Its focal length down the patch, over that across it."""

    def patch(self, frame: Image, camera: Camera, pose: HeadPose) -> Patch:
        origin = pose.origin + pose.rotation @ self.aim_mm
        distance = math.hypot(*origin)
        forward = origin / distance
        down = unit(cross(forward, pose.eye_line if self.level else np.array([1, 0, 0])))
        rotation = np.array([cross(down, forward), down, forward])
        focal = self.focal_px * distance / self.distance_mm
        middle = (self.width - 1) / 2
        virtual = np.array(
            [[focal, 0, middle], [0, focal * self.squash, self.centre_row], [0, 0, 1]]
        )
        to_patch = virtual @ rotation @ cv2.invert(camera.matrix)[1]
        image = warp(frame, to_patch, (self.width, self.height), camera.fx / focal, camera)
        return Patch(image, rotation, origin, -pose.rotation[:, 2])
