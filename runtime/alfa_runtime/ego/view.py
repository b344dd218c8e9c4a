"""The square that an ego model sees of a frame."""

import cv2
import numpy as np
from pydantic import PositiveInt

from alfa_runtime.arrays import Array, Image
from alfa_runtime.records import Record

_MOST_SAMPLES = 3


class View(Record):
    size_px: PositiveInt
    centre_crop: bool = False
    """The release's view: the middle square, not smoothed. Else the whole frame, squeezed."""

    def cut(self, frame: Image) -> Image:
        size = self.size_px, self.size_px
        if self.centre_crop:
            side = min(frame.shape[:2])
            top, left = ((length - side) // 2 for length in frame.shape[:2])
            return cv2.resize(frame[top : top + side, left : left + side], size)
        # Averaging a few samples a pixel costs a fraction of averaging them all.
        samples = min(-(-max(frame.shape[:2]) // (2 * self.size_px)), _MOST_SAMPLES)
        fine = cv2.resize(frame, (samples * self.size_px,) * 2)
        return cv2.resize(fine, size, interpolation=cv2.INTER_AREA)

    def area(self, size: tuple[int, ...]) -> tuple[Array, Array]:
        """The view's top left corner and extent, as fractions of a frame of (width, height)."""
        lengths = np.array(size)
        extent = lengths.min() / lengths if self.centre_crop else np.ones(2)
        return (1 - extent) / 2, extent
