"""What every kind of source gives."""

from collections.abc import Generator
from dataclasses import dataclass

from alfa_runtime.common.arrays import Image
from alfa_runtime.common.errors import AlfaError

USUAL_FPS = 30.0
STALL_S = 5.0
"""How long a camera may send nothing."""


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
