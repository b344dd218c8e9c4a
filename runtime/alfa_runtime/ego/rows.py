"""An ego stream as rows of a table, and as pictures."""

from alfa_runtime.arrays import Image
from alfa_runtime.ego.gaze import EgoGaze, Gaze
from alfa_runtime.ego.overlay import draw_gaze
from alfa_runtime.sinks import Row
from alfa_runtime.sources import Frame

_DIRECTION = ("direction_x", "direction_y", "direction_z")


class EgoRows:
    columns: tuple[str, ...] = ("x", "y", "confidence", *_DIRECTION)
    gaze_column = "x"

    def __init__(self, gaze: EgoGaze) -> None:
        self.gaze = gaze
        self._last: Gaze

    def rows(self, frame: Frame) -> list[Row]:
        """A folder's photos count as the frames of a video."""
        last = self._last = self.gaze(frame.image, frame.time_s)
        numbers = {"x": last.x, "y": last.y, "confidence": last.confidence}
        if last.direction is not None:
            numbers |= zip(_DIRECTION, last.direction.tolist(), strict=True)
        return [{name: round(number, 5) for name, number in numbers.items()}]

    def drawn(self, image: Image) -> Image:
        return draw_gaze(image, self._last)
