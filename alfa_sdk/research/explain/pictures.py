"""The page's pictures, each as a `data:` address."""

from base64 import b64encode

import cv2
import numpy as np

from alfa_runtime.common.base import Array, Image
from alfa_runtime.geometry.angles import to_direction

_LARGE_PX, _TILE_PX = 480, 192


def peak(activation: Array) -> float:
    """The value that gets the full colour: the 99th percentile, which ignores padding's spikes."""
    return float(np.percentile(activation, 99))


def over_face(patch: Image, activation: Array, full: float, *, large: bool = False) -> str:
    """The face in grey, under the colours of `activation` from zero to `full`."""
    face = _scaled(patch, _LARGE_PX if large else _TILE_PX)
    stride = 2 ** round(np.log2(patch.shape[1] / activation.shape[1]))
    zoom = face.shape[1] / patch.shape[1]
    # A padded convolution centres its cell i on pixel i * stride, not in the middle of a block.
    move = np.c_[np.eye(2) * stride * zoom, np.full(2, (zoom - 1) / 2)]
    heat = cv2.warpAffine(activation, move, face.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
    grey = cv2.cvtColor(face, cv2.COLOR_BGR2GRAY)
    lit = np.clip(128 + 55 * (grey - grey.mean()) / (grey.std() + 1), 0, 255)[..., None]
    return _inline(0.42 * lit + 0.58 * _coloured(heat / max(full, 1e-12)), ".jpg")


def heat_scale() -> str:
    return _inline(0.42 * 128 + 0.58 * _coloured(np.linspace(0, 1, 128)[None]), ".png")


def colour_filter(weights: Array) -> str:
    """A (3, kernel, kernel) filter of BGR pixels. Grey is zero."""
    return _inline(127.5 * (1 + weights.transpose(1, 2, 0) / (np.abs(weights).max() or 1)), ".png")


def with_gaze(patch: Image, angles: Array, colours: list[tuple[int, int, int]]) -> str:
    """An arrow for each of (n, 2) angles in the patch's axes, from its middle."""
    face = _scaled(patch, _LARGE_PX)
    start = np.array(face.shape[1::-1]) // 2
    moves = to_direction(angles)[:, :2]
    length = min(1.5 * _LARGE_PX, (0.9 * start / np.maximum(np.abs(moves), 1e-6)).min())
    for move, colour in zip(moves, colours, strict=True):
        end = (start + length * move).round().astype(int)
        for ink, width in ((0, 0, 0), 5), (colour, 2):
            cv2.arrowedLine(face, start.tolist(), end.tolist(), ink, width, cv2.LINE_AA)
    return _inline(face, ".jpg")


def attention_colour(level: float) -> str:
    """CSS: blue at -1, white at 0 and red at 1."""
    full = np.array((214, 60, 40) if level > 0 else (50, 110, 200))
    return "#" + (255 + abs(level) * (full - 255)).round().astype(np.uint8).tobytes().hex()


def _coloured(shares: Array) -> Array:
    return cv2.applyColorMap((20 + 215 * shares.clip(0, 1)).astype(np.uint8), cv2.COLORMAP_TURBO)


def _scaled(patch: Image, width: int) -> Image:
    size = width, round(width * patch.shape[0] / patch.shape[1])
    how = cv2.INTER_CUBIC if width > patch.shape[1] else cv2.INTER_AREA
    return cv2.resize(patch, size, interpolation=how)


def _inline(pixels: Array, suffix: str) -> str:
    content = cv2.imencode(suffix, pixels.round().astype(np.uint8))[1]
    kind = "jpeg" if suffix == ".jpg" else "png"
    return f"data:image/{kind};base64,{b64encode(content.tobytes()).decode()}"
