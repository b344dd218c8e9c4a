"""A screen, and where a gaze ray meets it."""

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from alfa_runtime.common.base import Array, PathLike, UserRecord
from alfa_runtime.common.files import read_fields


class Screen(UserRecord):
    """A screen that lies in the camera's plane.

    A point on it is (x, y), in fractions of the screen from its top left, as the user sees it.

    Raises:
        AlfaError: A field is missing or out of range.
    """

    CURE = "A screen needs width_mm, height_mm, width_px, height_px, camera_x_mm, camera_y_mm."

    width_mm: PositiveFloat
    """The picture's width, in millimetres."""
    height_mm: PositiveFloat
    """The picture's height, in millimetres."""
    width_px: PositiveInt
    """The width, in pixels."""
    height_px: PositiveInt
    """The height, in pixels."""
    camera_x_mm: float
    """How far right of the top left corner the camera is, in millimetres."""
    camera_y_mm: float
    """How far below that corner it is, in millimetres: negative for a camera above the screen."""

    @classmethod
    def load(cls, screen: "Screen | PathLike") -> "Screen":
        """Read a screen's file.

        Args:
            screen: A `screen.json`. A `Screen` is returned as it is.

        Raises:
            AlfaError: The file cannot be read, or a field is missing or out of range.
        """
        if isinstance(screen, Screen):
            return screen
        return cls.parse(read_fields(screen), screen, cls.CURE)

    @property
    def lens(self) -> tuple[float, float]:
        """The camera's place, as a point of the screen. It is usually just off it."""
        return self.camera_x_mm / self.width_mm, self.camera_y_mm / self.height_mm

    def to_camera(self, points: Array) -> Array:
        """Turn (..., 2) screen `points` into (..., 3) millimetres in the camera's axes."""
        x, y = points[..., 0] * self.width_mm, points[..., 1] * self.height_mm
        return np.stack([self.camera_x_mm - x, y - self.camera_y_mm, np.zeros_like(x)], axis=-1)

    def hit(self, origin: Array, direction: Array) -> tuple[float, float] | None:
        """The point where a ray meets the screen's plane, or None if the ray points away.

        Args:
            origin: The (3,) start of the ray, in millimetres in the camera's axes.
            direction: The (3,) direction, in the same axes.
        """
        if direction[2] > -1e-3:
            return None
        x, y, _ = (origin - direction * origin[2] / direction[2]).tolist()
        return (self.camera_x_mm - x) / self.width_mm, (y + self.camera_y_mm) / self.height_mm
