"""Procedural pictures: skin with its brows and beard, irises, and backgrounds.

Colours are linear RGB from 0 to 1.
"""

import cv2
import numpy as np
from numpy.random import Generator

from alfa_runtime.common.base import Array, Image

SKIN_EXTENT_MM = (-96, -110, 192, 256)
"""Left, top, width and height of the skin's picture, which is projected from the front."""

_PER_MM = 2
_SKIN_TONES = np.array(
    [(246, 214, 198), (230, 180, 155), (198, 146, 110), (140, 92, 64), (72, 48, 38)]
)
_HAIRS = np.array(
    [(18, 15, 14), (30, 22, 18), (62, 42, 28), (110, 80, 52), (190, 158, 108), (175, 172, 168)]
)
_IRISES = np.array(
    [(30, 20, 15), (48, 30, 20), (84, 54, 30), (112, 96, 56), (98, 116, 100), (112, 136, 160)]
)


def _blend_of(palette: Array, place: float) -> Array:
    stops = np.linspace(0, 1, len(palette))
    return (np.array([np.interp(place, stops, channel) for channel in palette.T]) / 255) ** 2.2


def skin_colour(rng: Generator, tone: float) -> Array:
    """`tone` runs from 0, the lightest, to 1."""
    return _blend_of(_SKIN_TONES, tone) * rng.normal(1, 0.05, 3)


def hair_colour(rng: Generator, tone: float) -> Array:
    return _blend_of(_HAIRS, rng.random() ** (1 + 3 * tone)) * rng.normal(1, 0.08, 3)


def noise(rng: Generator, size: tuple[int, int], cell: float | tuple[float, float]) -> Array:
    """Smooth noise of about unit deviation; `size` and `cell` are (width, height) in pixels."""
    columns, rows = np.ceil(np.divide(size, cell)).astype(int) + 1
    coarse = rng.standard_normal((rows, columns), np.float32)
    return cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)


def skin(rng: Generator, colour: Array, hair: Array, beard: float, age: float) -> Array:
    """A face's picture. `beard` and `age` run from 0 to 1."""
    left, top, width, height = SKIN_EXTENT_MM
    size = width * _PER_MM, height * _PER_MM
    x = np.abs(np.arange(size[0], dtype=np.float32) / _PER_MM + left)[None]
    y = (np.arange(size[1], dtype=np.float32) / _PER_MM + top)[:, None]

    def blob(x_mm: float, y_mm: float, wide: float, tall: float) -> Array:
        return np.exp(-(((x - x_mm) / wide) ** 2)) * np.exp(-(((y - y_mm) / tall) ** 2))

    def strokes(lines: Array, blur: float) -> Array:
        canvas = np.zeros(size[::-1], np.uint8)
        points = ((lines - (left, top)) * _PER_MM * 16).astype(np.int32)
        cv2.polylines(canvas, list(points), False, (255,), 1, cv2.LINE_AA, 4)
        return cv2.GaussianBlur(canvas, (0, 0), blur).astype(np.float32) / 255

    grain = noise(rng, size, 1.6)
    shade = 1 + rng.uniform(0.01, 0.07) * grain + rng.uniform(0.01, 0.06) * noise(rng, size, 9)
    shade -= rng.uniform(0, 0.45) * blob(rng.uniform(18, 30), rng.uniform(6, 14), 14, 6)
    shade -= rng.uniform(0, 0.45) * blob(rng.uniform(16, 34), -5, 15, 7)
    shade -= rng.uniform(0, 0.4 + 0.9 * age) * strokes(_wrinkles(rng), rng.uniform(0.7, 1.8))
    bags = strokes(_bags(rng), rng.uniform(1.5, 3.5))
    shade += rng.uniform(0, 1 + 1.5 * age) * (np.roll(bags, -rng.integers(4, 9), 0) / 2 - bags)
    shade -= rng.uniform(0, 0.5) * blob(rng.uniform(44, 50), rng.uniform(-1, 4), 7, 4)
    shade -= rng.uniform(0, 0.5) * (noise(rng, size, 3) - rng.uniform(1.3, 3.2)).clip(0, 1)
    flush = rng.uniform(0, 0.3) * (blob(42, 32, 20, 18) + blob(0, 34, 14, 14))
    flush += rng.uniform(0.01, 0.06) * noise(rng, size, 30)

    brows = strokes(_brow_hairs(rng), rng.uniform(0.5, 2.2)) * rng.uniform(0.25, 1.4)
    jaw = (y - 60 + np.clip(x - 28, 0, 50) * rng.uniform(0.4, 1.1)) / 10
    whiskers = np.maximum(jaw.clip(0, 1), (2.5 * blob(0, 60, 22, 6) - 0.6).clip(0, 1))
    whiskers = whiskers * (1 - 1.5 * blob(0, 80, 24, 11)).clip(0, 1) * ((140 - y) / 12).clip(0, 1)
    scalp = ((-y - rng.uniform(58, 85) + (x / 68) ** 6 * 30) / 6).clip(0, 1) * (y < 10)
    cover = brows + beard * whiskers * (1 + 0.45 * grain) + scalp * (rng.random() < 0.92)
    bare = shade.clip(0.15) * (1 - cover.clip(0, 0.97))
    hairy = cover.clip(0, 0.97) * (0.6 + 0.15 * grain)
    channels = zip(colour.tolist(), hair.tolist(), (0.15, -0.9, -0.7), strict=True)
    return cv2.merge(
        [
            (own * bare * (1 + red * flush) + dark * hairy).astype("f4")
            for own, dark, red in channels
        ]
    )


def _brow_hairs(rng: Generator) -> Array:
    count = int(rng.uniform(150, 900))
    along = rng.random(count) ** 1.2
    start, end = rng.uniform(7, 16), rng.uniform(50, 60)
    arch = rng.uniform(1, 6) * np.sin(np.pi * along ** rng.uniform(1, 1.7))
    spread = rng.uniform(1.1, 3.4) * (1 - 0.6 * along**2) * rng.standard_normal(count)
    height = rng.uniform(-20, -9.5) - arch + rng.uniform(-2, 4) * along + spread
    roots = np.c_[start + along * (end - start), height]
    lean = -1.1 * (1 - along) ** 3 + 0.5 * along - 0.15 + rng.normal(0, 0.25, count)
    hairs = np.stack([roots, roots + rng.uniform(2, 5) * np.c_[np.cos(lean), np.sin(lean)]], 1)
    hairs[::2, :, 0] *= -1
    return hairs


def _wrinkles(rng: Generator) -> Array:
    t = np.linspace(0, 1, 8)
    lines = [np.c_[50 * t, rng.uniform(-58, -28) + rng.normal(0, 0.6, 8)] for _ in range(3)]
    lines += [np.c_[47 + 11 * t, 2 + slope * (2 + 9 * t)] for slope in rng.uniform(-0.7, 1.2, 5)]
    lines += [
        np.c_[17 + 30 * t, 5 + sag * np.sin(2.5 * t)] for sag in rng.uniform(2, 15, 4)
    ]  # fmt: skip
    lines += [np.c_[19 + 14 * t**0.7, 40 + 36 * t]] * 2
    return np.concatenate([lines, np.array(lines) * (-1, 1)])


def _bags(rng: Generator) -> Array:
    """The soft folds: two under each eye, one over it, and one beside the nose."""
    t = np.linspace(0, 1, 8)
    sags = rng.uniform((3, 8, -12), (7, 17, -7))
    lines = [np.c_[15 + rng.uniform(22, 37) * t, 3 + sag * np.sin(2.6 * t)] for sag in sags]
    lines += [np.c_[15 + rng.uniform(12, 26) * t**0.8, rng.uniform(30, 40) + 36 * t]]
    return np.concatenate([lines, np.array(lines) * (-1, 1)])


def iris(rng: Generator, tone: float) -> Array:
    """An iris unrolled: the angle runs across, and the radius down from the pupil."""
    size = 96, 16
    radius = np.linspace(0, 1, size[1])[:, None, None]
    colour = _blend_of(_IRISES, rng.random() ** (0.6 + 3 * tone)) * rng.uniform(0.7, 1.4)
    collar = np.exp(-((radius / rng.uniform(0.15, 0.5)) ** 2)) * rng.random()
    colour = colour + collar * (_blend_of(_IRISES, 0.4) - colour)
    fibres = 1 + rng.uniform(0.08, 0.3) * noise(rng, size, (2, 8))[..., None]
    return (colour * fibres * (1 - rng.uniform(0.2, 0.85) * radius**5)).astype(np.float32)


def clutter(rng: Generator, size: tuple[int, int]) -> Image:
    """Overlapping shapes of every size, which have much the statistics of a room."""
    mood = rng.uniform(30, 230) + rng.normal(0, 18, 3)
    image = np.full((size[1], size[0], 3), mood.clip(0, 255), np.uint8)
    contrast = rng.uniform(15, 80)
    for reach in -np.sort(-max(size) * rng.uniform(0.1, 0.8, rng.integers(3, 70)) ** 2.5):
        colour = (mood + rng.normal(0, contrast) + rng.normal(0, contrast / 3, 3)).tolist()
        centre, sides = rng.uniform(0, size).tolist(), (reach * rng.uniform(0.1, 2, 2)).tolist()
        if rng.random() < 0.4:
            cv2.ellipse(image, (centre, sides, rng.uniform(0, 180)), colour, -1)
        else:
            corners = cv2.boxPoints((centre, sides, rng.choice([2, 40]) * rng.normal()))
            cv2.fillConvexPoly(image, corners.astype(np.int32), colour)
    return cv2.GaussianBlur(image, (0, 0), rng.uniform(0.6, 2.5))
