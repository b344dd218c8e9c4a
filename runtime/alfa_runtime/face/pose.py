"""Where a head is and how it is turned, from its landmarks."""

from dataclasses import dataclass

import cv2
import numpy as np

from alfa_runtime.angles import unit
from alfa_runtime.arrays import Array
from alfa_runtime.camera import Camera
from alfa_runtime.face.landmarks import MEAN_FACE_MM


@dataclass(frozen=True)
class HeadPose:
    """In the camera's axes."""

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
    corners = np.c_[rays[:4], np.ones(4)] * depths[:, None]
    between = corners[2:].mean(0) - corners[:2].mean(0)
    stretch = (MEAN_FACE_MM[2:4, 0].sum() / np.linalg.norm(between)) ** 0.75
    return HeadPose(corners.mean(0) * stretch, rotation, unit(between))
