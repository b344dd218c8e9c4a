"""Things that come between the camera and the eyes, drawn at random: dark glasses, a hand or an
object, and reflections. How much of an eye each hides is measured, not assumed."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from alfa_runtime.common.base import Array, Image
from alfa_sdk.data.render.textures import clutter, noise

HIDDEN, SHOWING = 0.7, 0.45
"""Above the first opacity an eye is hidden, and below the second it shows."""

Layer = tuple[Array, Array]
"""(height, width, 3) colours, and their (height, width) opacity."""


def covered(
    image: Image, corners: Array, rng: Generator, kind: "Callable[..., Layer] | None" = None,
    strength: float = 1,
) -> tuple[Image, float]:  # fmt: skip
    """The picture with a cover, and its opacity over the eye that it hides most.

    `corners` are the (4, 2) pixels of the eyes' corners. `strength` scales the opacity.
    """
    eyes = corners.reshape(2, 2, 2).mean(1)
    # Seen from the side, the eyes are closer together, and a cover is no smaller.
    pixels_a_mm = max(np.linalg.norm(eyes[1] - eyes[0]) / 63, image.shape[1] / 280)
    kind = kind or (_dark_glasses, _object, _object, reflection)[rng.integers(4)]
    colour, opacity = kind(image, eyes, pixels_a_mm, rng)
    opacity = (strength * opacity).clip(0, 1).astype(np.float32)
    middle = max(int(13 * pixels_a_mm), 2), max(int(7 * pixels_a_mm), 2)
    hidden = max(cv2.getRectSubPix(opacity, middle, eye).mean() for eye in eyes.tolist())
    paint = np.broadcast_to(colour, image.shape).clip(0, 255).astype(np.uint8)
    return cv2.blendLinear(paint, image, opacity, 1 - opacity), float(hidden)


def reflection(image: Image, eyes: Array, scale: float, rng: Generator) -> Layer:
    """A lamp, a window or a screen in one lens or both."""
    offset, radii = rng.normal(0, (6, 5)), np.exp(rng.uniform(1.3, (3.3, 2.9)))
    lit = eyes if rng.random() < 0.7 else eyes[rng.integers(2)][None]
    square, lean = rng.uniform(0.15, 1), rng.normal(0, 0.25)
    shapes = [
        _outline(eye + scale * (offset + rng.normal(0, 1.5, 2)), scale * radii, square, lean)
        for eye in lit
    ]
    opacity = _filled(image, shapes, scale * rng.uniform(0.3, 2.2) ** 2)
    opacity *= rng.uniform(0.5, 1.25) + rng.uniform(0, 0.12) * noise(rng, _size(image), 8 * scale)
    colour = rng.uniform(190, 290) * (1 - rng.random() ** 2 * rng.uniform(0, 0.6, 3))
    if rng.random() < 0.3:
        colour = 0.7 * colour + 0.4 * clutter(rng, _size(image))
    return colour, opacity


def _dark_glasses(image: Image, eyes: Array, scale: float, rng: Generator) -> Layer:
    radii, square = scale * rng.uniform((18, 10), (33, 24)), rng.uniform(0.15, 1.1)
    centres = eyes + scale * rng.uniform((-3, -2), (3, 6))
    lean = np.arctan2(*(eyes[1] - eyes[0])[::-1])
    lenses = [_outline(centre, radii, square, lean) for centre in centres]
    colour = 110 * rng.random() ** 3 * rng.uniform(0.5, 1.3, 3)
    colour = (colour + rng.random() ** 4 * clutter(rng, _size(image))).clip(0, 255).astype(np.uint8)
    clear = rng.random() < 0.3
    opacity = _filled(image, lenses, 0.5) * (
        rng.uniform(0, 0.5) if clear else rng.uniform(0.8, 1.4)
    )

    rims, thickness = np.zeros(image.shape[:2], np.uint8), max(int(scale * rng.uniform(1, 5)), 1)
    bridge = centres + np.outer([1, -1], radii * (0.9, 0)) - (0, 0.3 * radii[1])
    lines = [each.round().astype(np.int32) for each in (*lenses, bridge)]
    if clear or rng.random() < 0.7:
        cv2.polylines(rims, lines, True, (255,), thickness, cv2.LINE_AA)
    colour[rims > 0] = 255 * rng.random() ** 3 * rng.uniform(0.4, 1, 3)
    return colour, np.maximum(opacity, rims / 255)


def _object(image: Image, eyes: Array, scale: float, rng: Generator) -> Layer:
    """A hand or an object that reaches in from one side."""
    tip = eyes[rng.integers(2)] + scale * rng.normal((0, 4), (16, 22))
    angle, shapes = rng.uniform(0, 2 * np.pi), []
    along, aside = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    radii = scale * rng.uniform((16, 14), (90, 60))
    if fingers := rng.random() < 0.4:
        for finger in np.arange(4) - 1.5:
            middle = tip + scale * (finger * 18 * aside + rng.uniform(20, 40) * along)
            lean = float(angle - finger * rng.uniform(0, 0.06))
            shapes.append(_outline(middle, scale * np.array([60, 9.6]), 0.4, lean))
        shapes.append(_outline(tip + 110 * scale * along, scale * np.array([50, 42]), 0.6, angle))
    else:
        lean = angle if rng.random() < 0.6 else 0
        middle = tip + rng.uniform(0, 0.8) * radii[0] * along
        shapes.append(_outline(middle, radii, rng.uniform(0.05, 1.2), lean))
    opacity, size = _filled(image, shapes, scale * rng.uniform(0.2, 1.5) ** 2), _size(image)

    cheeks = cv2.getRectSubPix(image, (15, 5), (eyes.mean(0) + (0, 22 * scale)).tolist())
    if (choice := rng.random()) < 0.55 or fingers:
        colour = cheeks.mean((0, 1)) * rng.uniform(0.7, 1.25) * rng.normal(1, 0.04, 3)
    elif choice < 0.8:
        colour = 255 * rng.random() ** 1.5 * rng.uniform(0.6, 1.1, 3)
    else:
        colour = clutter(rng, size)
    shade = 1 + 0.2 * rng.random() ** 2 * noise(rng, size, 40 * scale)
    shade += 0.25 * rng.random() ** 3 * noise(rng, size, (rng.uniform(1, 12), rng.uniform(1, 12)))
    if fingers:
        gaps = np.zeros(size[::-1], np.uint8)
        cv2.polylines(gaps, [each.astype(np.int32) for each in shapes[:4]], True, (255,))
        shade *= 1 - rng.uniform(0, 0.7) * cv2.GaussianBlur(gaps, (0, 0), 1.5 * scale) / 255
    return colour * shade[..., None], opacity


def _size(image: Image) -> tuple[int, int]:
    return image.shape[1], image.shape[0]


def _outline(centre: Array, radii: Array, square: float, lean: float) -> Array:
    """A superellipse: a rectangle when `square` is 0, and an ellipse at 1."""
    turn = np.linspace(0, 2 * np.pi, 24, endpoint=False) + 0.13
    circle = np.c_[np.cos(turn), np.sin(turn)]
    cos, sin = np.cos(lean), np.sin(lean)
    return centre + radii * np.sign(circle) * abs(circle) ** square @ [[cos, sin], [-sin, cos]]


def _filled(image: Image, outlines: list[Array], blur_px: float) -> Array:
    mask = np.zeros(image.shape[:2], np.uint8)
    for outline in outlines:
        cv2.fillPoly(mask, [(16 * outline).astype(np.int32)], (255,), cv2.LINE_AA, 4)
    return cv2.GaussianBlur(mask, (0, 0), max(blur_px, 0.3)).astype(np.float32) / 255
