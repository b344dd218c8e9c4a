"""An ego stream as rows of a table, and as pictures."""

from typing import Any

import cv2
import numpy as np

from alfa_runtime.common.base import AlfaError, Image, PathLike, Row
from alfa_runtime.ego.gaze import EgoGaze, Gaze
from alfa_runtime.sources import Frame

_DIRECTION = ("direction_x", "direction_y", "direction_z")

_MOST_OPAQUE = 0.55
_DRAWN_PX = 512


class EgoRows:
    columns: tuple[str, ...] = ("x", "y", "confidence", *_DIRECTION)
    gaze_column = "x"

    def __init__(
        self,
        bundle: PathLike,
        screen: object = None,
        mirrored: object = None,
        smooth: bool = True,
        **settings: Any,
    ) -> None:
        if screen or mirrored:
            raise AlfaError(f"{bundle} holds the ego model. Leave out --screen and --mirrored.")
        self.gaze = EgoGaze(bundle, **settings)
        self._last: Gaze

    def rows(self, frame: Frame) -> list[Row]:
        """Track a frame, and return its one row. A folder's photos count as a video."""
        last = self._last = self.gaze(frame.image, frame.time_s)
        numbers = {"x": last.x, "y": last.y, "confidence": last.confidence}
        if last.direction is not None:
            numbers |= zip(_DIRECTION, last.direction.tolist(), strict=True)
        return [{name: round(number, 5) for name, number in numbers.items()}]

    def drawn(self, image: Image) -> Image:
        return draw_gaze(image, self._last)


def draw_gaze(frame: Image, gaze: Gaze) -> Image:
    height, width = frame.shape[:2]
    left, top, across, down = gaze.area
    # Drawn small and then enlarged, since a smooth map gains nothing from more pixels.
    cell = _DRAWN_PX / len(gaze.heatmap)
    place = [[across * cell, 0, left * _DRAWN_PX - 0.5], [0, down * cell, top * _DRAWN_PX - 0.5]]
    heat = cv2.warpAffine(gaze.heatmap / gaze.heatmap.max(), np.array(place), (_DRAWN_PX,) * 2)
    colours = cv2.applyColorMap((255 * heat).astype(np.uint8), cv2.COLORMAP_TURBO)
    share = cv2.resize(_MOST_OPAQUE * np.sqrt(heat), (width, height))
    picture = cv2.blendLinear(cv2.resize(colours, (width, height)), frame, share, 1 - share)
    point, radius = (round(gaze.x * width), round(gaze.y * height)), max(height // 45, 3)
    cv2.circle(picture, point, radius, (255, 255, 255), max(radius // 5, 1), cv2.LINE_AA)
    return picture
