"""A screen, and where a gaze ray meets it."""

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from alfa_runtime.arrays import Array
from alfa_runtime.files import PathLike, read_fields
from alfa_runtime.records import UserRecord


class Screen(UserRecord):
    """A screen in the camera's plane. Points on it are fractions from the top left."""

    CURE = "A screen needs width_mm, height_mm, width_px, height_px, camera_x_mm, camera_y_mm."

    width_mm: PositiveFloat
    height_mm: PositiveFloat
    width_px: PositiveInt
    height_px: PositiveInt
    camera_x_mm: float
    camera_y_mm: float
    """Where the camera sits, from the top left corner as the user sees it: right and down."""

    @classmethod
    def load(cls, screen: "Screen | PathLike") -> "Screen":
        if isinstance(screen, Screen):
            return screen
        return cls.parse(read_fields(screen), screen, cls.CURE)

    def to_camera(self, points: Array) -> Array:
        """(..., 2) screen points to (..., 3) millimetres in the camera's axes."""
        x, y = points[..., 0] * self.width_mm, points[..., 1] * self.height_mm
        return np.stack([self.camera_x_mm - x, y - self.camera_y_mm, np.zeros_like(x)], axis=-1)

    def hit(self, origin: Array, direction: Array) -> tuple[float, float] | None:
        """Where a ray meets the screen's plane, even off the screen; None if it points away."""
        if direction[2] > -1e-3:
            return None
        x, y, _ = (origin - direction * origin[2] / direction[2]).tolist()
        return (self.camera_x_mm - x) / self.width_mm, (y + self.camera_y_mm) / self.height_mm
