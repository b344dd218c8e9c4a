"""A frame, what every kind of source gives, and the checks that each frame passes."""

import math
from collections.abc import Generator
from dataclasses import dataclass
from typing import SupportsFloat

import cv2
import numpy as np

from alfa_runtime.common.base import AlfaError, Colour, Image

USUAL_FPS = 30.0
STALL_S = 5.0
"""How long a camera may send nothing."""

MOST_MEGAPIXELS = 80
LONGEST_SIDE_PX = 32_000
"""OpenCV warps nothing much longer."""


class FramesLost(AlfaError):
    """A camera stopped, or a video is damaged. It comes after the frames that could be read."""


@dataclass(frozen=True)
class Frame:
    """One picture from `frames_of`."""

    image: Image
    """The upright picture: (height, width, 3) `uint8`, BGR."""
    time_s: float
    """Seconds from the source's start: a video's own time, or when a camera's frame arrived.
    Photos are 1/30 s apart."""
    file: str | None = None
    """A photo's file name."""


Frames = Generator[Frame, None, None]


@dataclass(frozen=True)
class Source:
    frames: Frames
    length: int | None
    fps: float = USUAL_FPS


def check_size(width: int, height: int, name: object) -> None:
    if width * height > MOST_MEGAPIXELS * 10**6 or max(width, height) > LONGEST_SIDE_PX:
        raise too_large(f"{name}, at {width} x {height},")


def too_large(name: object) -> AlfaError:
    return AlfaError(
        f"{name} is too large: the most is {MOST_MEGAPIXELS} megapixels, and {LONGEST_SIDE_PX} "
        "pixels a side. Scale it down."
    )


def checked_time(time_s: object) -> float | None:
    """Refuse a time that is not a finite number, which would corrupt the filters for good."""
    if time_s is None:
        return None
    if not (isinstance(time_s, SupportsFloat) and math.isfinite(time_s)):
        raise AlfaError(f"time_s is {time_s!r}. Give the frame's time in seconds, or None.")
    return float(time_s)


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
    check_size(frame.shape[1], frame.shape[0], "the frame")
    image = cv2.cvtColor(frame, cv2.COLOR_RGB2BGR) if color == "rgb" else frame
    return cv2.flip(image, 1) if mirrored else np.ascontiguousarray(image)
