"""A camera's intrinsics."""

import cv2
import numpy as np
from pydantic import PositiveFloat, PositiveInt, ValidationInfo, field_validator

from alfa_runtime.common.base import AlfaError, Array, PathLike, UserRecord
from alfa_runtime.geometry.camera_file import camera_fields

ASSUMED_FIELD_DEG = 60
"""Across the longer side of the frame, when no camera is given."""


class Camera(UserRecord):
    """A camera's intrinsics, in OpenCV's pinhole or fisheye model.

    Raises:
        AlfaError: A field is missing or out of range.
    """

    CURE = "A camera needs fx, fy, cx, cy (or a camera_matrix), width and height."

    fx: PositiveFloat
    """The focal length across the image, in pixels."""
    fy: PositiveFloat
    """The focal length down the image, in pixels."""
    cx: float
    """The principal point's x, in pixels."""
    cy: float
    """The principal point's y, in pixels."""
    width: PositiveInt
    """The image's width, in pixels."""
    height: PositiveInt
    """The image's height, in pixels."""
    fisheye: bool = False
    """Whether the lens follows the fisheye model."""
    distortion: tuple[float, ...] | None = None
    """OpenCV's distortion coefficients: 4, 5, 8, 12 or 14 of them, or 4 for a fisheye."""

    @field_validator("distortion")
    @classmethod
    def _as_opencv_has_it(
        cls, values: tuple[float, ...] | None, given: ValidationInfo
    ) -> tuple[float, ...] | None:
        if values and given.data.get("fisheye") and len(values) != 4:
            raise ValueError("OpenCV's fisheye model has 4 coefficients")
        if values and len(values) not in (4, 5, 8, 12, 14):
            raise ValueError("OpenCV's models have 4, 5, 8, 12 or 14 coefficients")
        return values if values and any(values) else None

    @classmethod
    def load(cls, camera: "Camera | PathLike") -> "Camera":
        """Read a camera's file.

        Args:
            camera: A `camera.json`, or the JSON, YAML or XML of a calibration tool. A `Camera` is
                returned as it is.

        Raises:
            AlfaError: The file cannot be read, or does not describe exactly one camera.
        """
        if isinstance(camera, Camera):
            return camera
        return cls.parse(camera_fields(camera), camera, cls.CURE)

    @classmethod
    def assumed(cls, width: int, height: int) -> "Camera":
        """A camera of `width` x `height` pixels that sees 60° across the longer side."""
        focal = max(width, height) / 2 / np.tan(np.radians(ASSUMED_FIELD_DEG / 2))
        centre_x, centre_y = (width - 1) / 2, (height - 1) / 2
        return cls(fx=focal, fy=focal, cx=centre_x, cy=centre_y, width=width, height=height)

    @property
    def matrix(self) -> Array:
        """The (3, 3) intrinsic matrix."""
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]])

    @property
    def distorts(self) -> bool:
        """Whether the lens distorts. A fisheye does, even with no coefficients."""
        return self.fisheye or self.distortion is not None

    @property
    def coefficients(self) -> Array:
        """`distortion` as an array for OpenCV, or four zeros."""
        return np.array(self.distortion or (0.0,) * 4)

    def resized(self, width: int, height: int) -> "Camera":
        """This camera at `width` x `height` pixels.

        Raises:
            AlfaError: That size has another aspect ratio.
        """
        if (width, height) == (self.width, self.height):
            return self
        across, down = width / self.width, height / self.height
        if abs(across / down - 1) > 0.01:
            raise AlfaError(
                f"the frame is {width} x {height}, but the camera is described at {self.width} x "
                f"{self.height}, another shape. Give the camera that took these frames."
            )
        scaled = {"fx": self.fx * across, "cx": (self.cx + 0.5) * across - 0.5, "width": width}
        scaled |= {"fy": self.fy * down, "cy": (self.cy + 0.5) * down - 0.5, "height": height}
        return self.model_copy(update=scaled)

    def rays(self, pixels: Array) -> Array:
        """Undistort (n, 2) `pixels` to (n, 2) points on the plane z = 1."""
        if not self.distorts:
            return (pixels - (self.cx, self.cy)) / (self.fx, self.fy)
        points = np.asarray(pixels, np.float64)[:, None]
        undistort = cv2.fisheye.undistortPoints if self.fisheye else cv2.undistortPoints
        return undistort(points, self.matrix, self.coefficients).reshape(-1, 2)


def camera_for(frame: Array, camera: Camera | None) -> Camera:
    """The given camera at this frame's size, or an assumed one."""
    height, width = frame.shape[:2]
    return camera.resized(width, height) if camera else Camera.assumed(width, height)
