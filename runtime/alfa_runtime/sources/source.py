"""What every kind of source gives."""

from collections.abc import Generator
from dataclasses import dataclass

from alfa_runtime.arrays import Image
from alfa_runtime.errors import AlfaError

USUAL_FPS = 30.0
STALL_S = 5.0
"""How long a camera may send nothing."""


class FramesLost(AlfaError):
    """A camera stopped, or a video is damaged. It comes after the frames that could be read."""


@dataclass(frozen=True)
class Frame:
    image: Image
    """Upright, in 8-bit BGR."""
    time_s: float
    """When it was captured, from the start of the source."""
    file: str | None = None
    """A photo's name."""


Frames = Generator[Frame, None, None]


@dataclass(frozen=True)
class Source:
    frames: Frames
    length: int | None
    fps: float = USUAL_FPS
