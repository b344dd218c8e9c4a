"""The check that every frame passes on its way in."""

from typing import Literal

import cv2
import numpy as np

from alfa_runtime.arrays import Image
from alfa_runtime.errors import AlfaError

Colour = Literal["bgr", "rgb"]


def as_bgr(frame: object, color: Colour = "bgr", mirrored: bool = False) -> Image:
    """The frame as the camera saw it, in OpenCV's channel order."""
    if color not in ("bgr", "rgb"):
        raise AlfaError(f'color is "{color}". Use "bgr" or "rgb".')
    if not isinstance(frame, np.ndarray):
        raise AlfaError(f"a frame must be a NumPy array, not {type(frame).__name__}. Was it read?")
    if frame.dtype != np.uint8 or frame.shape[2:] != (3,) or not frame.size:
        raise AlfaError(
            f"a frame must be uint8 of height x width x 3, not {frame.dtype} of {frame.shape}."
        )
    image = cv2.cvtColor(frame, cv2.COLOR_RGB2BGR) if color == "rgb" else frame
    return cv2.flip(image, 1) if mirrored else np.ascontiguousarray(image)
