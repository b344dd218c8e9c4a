"""Random changes to a picture, for training."""

import cv2
import numpy as np
from numpy.random import Generator

from alfa_runtime.common.base import Array, Image


def degrade(
    image: Image, rng: Generator, coarsest: float, lines: float = 0.2, blurred: float = 0.15
) -> Image:
    """Imitate real light, lenses and sensors, so that a network does not rely on clean renders.

    `coarsest` is the most by which the resolution may drop. `lines` is how many cross the picture
    on average; one may hide an eye. `blurred` is the chance that it is out of focus.
    """
    height, width = image.shape[:2]
    size = width, height

    def field(columns: int, rows: int, channels: int = 3) -> Array:
        coarse = rng.standard_normal((rows, columns, channels), np.float32)
        return cv2.resize(np.broadcast_to(coarse, (rows, columns, 3)).copy(), size)

    image = image.copy()
    for _ in range(rng.poisson(lines)):
        start, end = (rng.uniform(-0.2, 1.2, (2, 2)) * size).astype(int).tolist()
        colour = rng.uniform(0, 230) * rng.uniform(0.6, 1, 3)
        thickness = 1 + int(0.2 * height * rng.random() ** 3)
        cv2.line(image, start, end, colour.tolist(), thickness, cv2.LINE_AA)

    curve = (np.arange(256) / 255) ** np.exp(rng.normal(0, 0.28))
    curve += rng.normal(0, 0.04) * np.sin(2 * np.pi * curve)
    pixels: Array = cv2.LUT(image, (255 * curve).astype(np.float32))
    saturation = 0 if rng.random() < 0.08 else rng.uniform(0.4, 1.6)
    mixing = saturation * (np.eye(3) + rng.normal(0, 0.04, (3, 3))) + (1 - saturation) / 3
    exposure = np.exp(np.clip(rng.normal(-0.05, 0.3), -1, 0.35) + rng.normal(0, 0.06, (3, 1)))
    if rng.random() < 0.07:
        exposure *= rng.uniform(1.2, 1.8)  # Lit skin is burnt out.
    pixels = cv2.transform(pixels, mixing * exposure).clip(0, 255)
    shading = 1 + rng.uniform(0, 0.2) * field(4, 3, 1) + rng.uniform(0, 0.07) * field(14, 9, 1)
    pixels = pixels * (shading + rng.uniform(0, 0.03) * field(20, 12))

    if rng.random() < 0.3:
        # A random filter changes every texture and no shape.
        kernel = rng.normal(0, rng.uniform(0.1, 0.5), (3, 3))
        kernel = (kernel + kernel[::-1, ::-1]) / 2
        pixels += cv2.filter2D(pixels, -1, kernel - kernel.mean())
    if rng.random() < 0.3:
        # Pores, wrinkles and stubble, which real skin has more of.
        columns, rows = np.divide(size, rng.uniform(1.5, 5, 2)).astype(int).tolist()
        pixels *= 1 + rng.uniform(0, 0.1) * field(columns, rows, 1)

    if rng.random() < blurred:
        # Out of focus, or smeared by a webcam's noise filter.
        pixels = cv2.GaussianBlur(pixels, (0, 0), width * rng.uniform(0.005, 0.014))
    drop = coarsest ** (rng.random() ** 1.7)
    if drop > 1.1:
        pixels = cv2.resize(pixels, None, fx=1 / drop, fy=1 / drop, interpolation=cv2.INTER_AREA)
    if rng.random() < 0.6:
        soft = cv2.GaussianBlur(pixels, (5, 5), rng.uniform(0.5, 1.4), sigmaY=rng.uniform(0.5, 1.4))
        pixels += rng.uniform(-1, 1.2) * (pixels - soft)
    grain: Array = rng.random(pixels.shape, np.float32) - 0.5
    pixels += 24 * rng.random() ** 2.5 * (grain if rng.random() < 0.5 else grain[..., :1])
    image = pixels.clip(0, 255).astype(np.uint8)
    if rng.random() < 0.4:
        jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 95))])[1]
        image = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))
    return cv2.resize(image, size)


def noisy_pair(image: Image, rng: Generator) -> Image:
    """(2, height, width, 3): two copies that differ by noise and a sub-pixel shift."""
    height, width = image.shape[:2]
    cell, noise = rng.uniform(1, 2.2), rng.uniform(0.5, 5)
    frames = []
    for shift in rng.uniform(-0.7, 0.7, (2, 2)):
        move = np.c_[np.eye(2), shift]
        moved = cv2.warpAffine(
            image, move, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
        )
        grain: Array = rng.standard_normal((int(height / cell), int(width / cell), 4), np.float32)
        grain = cv2.resize(0.8 * grain[..., :1] + 0.6 * grain[..., 1:], (width, height))
        frames.append(cv2.add(moved, noise * grain, dtype=cv2.CV_8U))
    return np.stack(frames)
