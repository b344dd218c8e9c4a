"""Cutting a network's input out of a frame."""

import cv2
import numpy as np

from alfa_runtime.arrays import Array, Image
from alfa_runtime.camera import Camera

_MOST_SAMPLES = 6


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
