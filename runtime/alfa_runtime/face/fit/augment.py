"""Mild random changes to a patch, which give a fit more views of a few photos."""

import cv2
import numpy as np
from numpy.random import Generator

from alfa_runtime.common.base import Array
from alfa_runtime.geometry.angles import to_angles, to_direction

_ROLL_DEG = 5
_SHIFT = 0.02
_ZOOM = 0.03


def jitter(patches: Array, angles: Array, rng: Generator) -> tuple[Array, Array]:
    """The augmentations of a fit, after the paper's Table 5.

    Returns changed copies of (n, height, width, 3) patches, and their (n, 2) angles to match.
    """
    size = np.array(patches.shape[2:0:-1])
    images, directions = [], to_direction(angles)
    for patch, direction in zip(patches, directions, strict=True):
        zoom = 1 + rng.uniform(-_ZOOM, _ZOOM)
        move = cv2.getRotationMatrix2D(
            (size / 2).tolist(), rng.uniform(-_ROLL_DEG, _ROLL_DEG), zoom
        )
        move[:, 2] += rng.uniform(-_SHIFT, _SHIFT, 2) * size
        direction[:2] = move[:, :2] @ direction[:2] / zoom
        image = cv2.warpAffine(patch, move, size.tolist(), borderMode=cv2.BORDER_REPLICATE)
        image = cv2.GaussianBlur(image, (5, 5), 0.1 + rng.random() ** 2)
        # The network ignores brightness and contrast as such, so the tone curve changes instead.
        curve = 255 * (np.arange(256) / 255) ** rng.uniform(0.8, 1.25)
        saturation = rng.uniform(0.9, 1.1)
        colours = saturation * np.eye(3) + (1 - saturation) / 3 + rng.normal(0, 0.02, (3, 3))
        images.append(cv2.transform(cv2.LUT(image, curve.round().astype(np.uint8)), colours))
    return np.stack(images), to_angles(directions).astype(np.float32)
