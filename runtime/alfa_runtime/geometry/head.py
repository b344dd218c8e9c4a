"""A face's landmarks, the square crop around them, and the head's pose."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from alfa_runtime.common.base import Array, Image
from alfa_runtime.geometry.camera import Camera
from alfa_runtime.geometry.warp import warp

CROP_PX = 112

MEAN_FACE_MM = np.array([
    (-45.2, -0.8, 2.2), (-19.1, 0.8, -2.2), (19.1, 0.8, -2.2), (45.2, -0.8, 2.2),  # eye corners
    (0, -2.2, -15.0), (0, 35.9, -36.3), (0, 43.2, -27.5),  # the nose's bridge, tip and base
    (-18.7, 38.5, -13.9), (18.7, 38.5, -13.9),  # its wings
    (-23.7, 65.3, -10.0), (23.7, 65.3, -10.0), (0, 99.1, -11.1),  # mouth corners, chin
    (-75.7, 18.3, 74.9), (75.7, 18.3, 74.9),  # ears
])  # fmt: skip
"""The mean of the rendered people, whose eyes are 63 mm apart, as a camera sees it from the front.

The origin is the mean of the eye corners.
"""

MIRRORED = [3, 2, 1, 0, 4, 5, 6, 8, 7, 10, 9, 11, 13, 12]
"""The order of the landmarks in a mirrored picture."""

_ALONG_EYES = np.array([-1.0, -1, 1, 1])
_MOST_ZOOM = 1.5

_MIDDLE_AND_BETWEEN = np.array([[0.25, 0.25, 0.25, 0.25], [-0.5, -0.5, 0.5, 0.5]])
"""From the four corners of the eyes."""
_EYES_APART_MM = MEAN_FACE_MM[2:4, 0].sum()


@dataclass(frozen=True)
class Crop:
    """A square in a frame, in pixels, turned so that the eyes are level."""

    centre: Array
    side: float
    roll: float = 0

    @classmethod
    def around(cls, landmarks: Array) -> "Crop":
        centre = landmarks.sum(0) / len(landmarks)
        across, down = (_ALONG_EYES @ landmarks[:4]).tolist()
        apart = (landmarks - centre).ravel()
        return cls(
            centre, 3.5 * math.sqrt(apart @ apart / len(landmarks)), math.atan2(down, across)
        )

    @cached_property
    def to_frame(self) -> Array:
        """The (3, 3) map from the crop's pixels to the frame's."""
        step, middle, (x, y) = self.side / CROP_PX, (CROP_PX - 1) / 2, self.centre.tolist()
        cos, sin = step * math.cos(self.roll), step * math.sin(self.roll)
        left, top = x - middle * (cos - sin), y - middle * (sin + cos)
        return np.array([[cos, -sin, left], [sin, cos, top], [0, 0, 1]])

    def overlaps(self, other: "Crop") -> bool:
        """Whether `other` is around this same face."""
        return math.dist(self.centre, other.centre) < 0.35 * max(self.side, other.side)

    def fits(self, other: "Crop") -> bool:
        """Whether `other` is around this face, and of about the same size."""
        return self.overlaps(other) and 1 / _MOST_ZOOM < self.side / other.side < _MOST_ZOOM

    def cut(self, frame: Image) -> Image:
        return warp(frame, cv2.invert(self.to_frame)[1], (CROP_PX, CROP_PX), self.side / CROP_PX)


def transform_points(points: Array, matrix: Array) -> Array:
    """Apply a (3, 3) affine map to (n, 2) points."""
    return points @ matrix[:2, :2].T + matrix[:2, 2]


@dataclass(frozen=True)
class HeadPose:
    """Where a head is and how it is turned, in the camera's axes."""

    origin: Array
    """The point between the eyes, in millimetres."""
    rotation: Array
    """(3, 3), from the head's axes."""
    eye_line: Array
    """The direction from the eye at the image's left to the other."""


def head_pose(landmarks: Array, camera: Camera) -> HeadPose:
    """Fit the mean face to (landmarks, 2) pixels.

    The whole face gives the turn. The eyes alone give the origin, and most of the distance,
    because the gaze network needs them in the same place whatever the shape of the jaw.
    """
    rays = camera.rays(landmarks.astype(np.float64))
    _, turn, shift = cv2.solvePnP(MEAN_FACE_MM, rays, np.eye(3), None, flags=cv2.SOLVEPNP_SQPNP)
    rotation = cv2.Rodrigues(turn)[0]
    depths = MEAN_FACE_MM[:4] @ rotation[2] + shift[2]
    corners = np.ones((4, 3))
    corners[:, :2] = rays[:4]
    middle, between = _MIDDLE_AND_BETWEEN * depths @ corners
    apart = math.hypot(*between)
    return HeadPose(middle * (_EYES_APART_MM / apart) ** 0.75, rotation, between / apart)
