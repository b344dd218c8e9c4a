"""Cutting a network's input out of a frame."""

import cv2
import numpy as np
from pydantic import PositiveInt

from alfa_runtime.common.base import Array, Image, Record
from alfa_runtime.geometry.camera import Camera

_MOST_SAMPLES = 6

_MOST_VIEW_SAMPLES = 3


def warp(
    frame: Image, to_patch: Array, size: tuple[int, int], step: float, lens: Camera | None = None
) -> Image:
    """The (width, height) patch that the (3, 3) map `to_patch` makes of the frame's pixels.

    `step` is how many of the frame's pixels one of the patch's spans. A large face is sampled
    finer and averaged, so that it does not alias. With `lens`, the map is of undistorted pixels.
    """
    samples = min(max(int(step + 0.4), 1), _MOST_SAMPLES)
    shift = (samples - 1) / 2
    to_fine = np.array([[samples, 0, shift], [0, samples, shift], [0, 0, 1]]) @ to_patch
    fine_size = size[0] * samples, size[1] * samples
    if lens and lens.distorts:
        maps_of = (
            cv2.fisheye.initUndistortRectifyMap if lens.fisheye else cv2.initUndistortRectifyMap
        )
        maps = maps_of(
            lens.matrix, lens.coefficients, to_fine @ lens.matrix, np.eye(3),
            fine_size, cv2.CV_32FC1,
        )  # fmt: skip
        fine = cv2.remap(frame, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    else:
        fine = cv2.warpPerspective(frame, to_fine, fine_size, borderMode=cv2.BORDER_REPLICATE)
    return cv2.resize(fine, size, interpolation=cv2.INTER_AREA) if samples > 1 else fine


class View(Record):
    """The square input that an ego model sees of a frame."""

    size_px: PositiveInt
    centre_crop: bool = False
    """True for the frame's middle square, as ARGaze's authors take it. Else the whole frame."""

    def cut(self, frame: Image) -> Image:
        size = self.size_px, self.size_px
        if self.centre_crop:
            side = min(frame.shape[:2])
            top, left = ((length - side) // 2 for length in frame.shape[:2])
            return cv2.resize(frame[top : top + side, left : left + side], size)
        # Averaging a few samples a pixel costs a fraction of averaging them all.
        samples = min(-(-max(frame.shape[:2]) // (2 * self.size_px)), _MOST_VIEW_SAMPLES)
        fine = cv2.resize(frame, (samples * self.size_px,) * 2)
        return cv2.resize(fine, size, interpolation=cv2.INTER_AREA)

    def area(self, size: tuple[int, ...]) -> tuple[Array, Array]:
        """The view's top left corner and extent, as fractions of a frame of (width, height)."""
        lengths = np.array(size)
        extent = lengths.min() / lengths if self.centre_crop else np.ones(2)
        return (1 - extent) / 2, extent
