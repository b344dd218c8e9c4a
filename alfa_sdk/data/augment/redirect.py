"""Turns the eyes in a photo of a real face, so that real skin and lids get a known change of gaze.

The eyeball slides under the lids by as much as that turn would move the iris, and the lids follow
as the renderer's do. The change is right even where the iris is placed wrongly, since the picture's
own iris is moved.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from alfa_runtime.common.base import Array, Image
from alfa_runtime.geometry.angles import unit
from alfa_runtime.geometry.head import head_pose
from alfa_sdk.data.portraits import RealPortrait

_ORBIT_MM = np.array([10.5, 8.7])
"""How far the iris moves in a radian, across and down. The first is from the eye's centre of
rotation to the iris. With the second as large, a real look down is read as too small."""
_IRIS_MM = 6.6
"""Its radius, and a margin."""
_REACH_MM = 21
_LASHES_MM, _FOLD_MM = 1.2, 6.5
"""Skin this near to a lid's margin moves with it; over the second, less and less."""


@dataclass(frozen=True)
class LidTravel:
    """How far one person's lids follow the iris up and down, as shares of its way."""

    upper: float
    lower: float
    corners: float

    @classmethod
    def random(cls, rng: Generator) -> "LidTravel":
        return cls(*rng.uniform((0.75, 0.3, 0.03), (1.1, 0.6, 0.22)))


def redirect_gaze(
    face: RealPortrait, turn: Array, travel: LidTravel, rng: Generator, closure: float = 0
) -> RealPortrait:
    """A copy of the face with (3,) `turn` added to its gaze, and its lids at `closure`.

    The lids and the vergence also change a little at random, so that a warp is no clue to the gaze.
    """
    pose = head_pose(face.landmarks, face.lens)
    across = unit(face.irises[1] - face.irises[0])
    axes = face.camera[0, 0] / pose.origin[2] * np.array([across, (-across[1], across[0])])
    before = face.direction if np.isfinite(face.direction[0]) else -unit(pose.origin)
    after = unit(before + turn)
    old, new = (unit(axes) @ each[:2] for each in (before, after))
    squash = np.sqrt((1 - new**2) / (1 - old**2))
    squint = rng.normal(0, 0.45, 2)
    vergence_mm = rng.uniform(-0.1, 0.8)

    image = face.image.copy()
    for lids, iris, inward in zip(face.lids, face.irises, (1, -1), strict=True):
        shift = _ORBIT_MM * (new - old) + (inward * vergence_mm, 0)
        drops = shift[1] * np.array([travel.upper, travel.lower, travel.corners]) + [*squint, 0]
        _move_eye(
            image, iris, axes, (lids - iris) @ np.linalg.inv(axes), shift, squash, drops, closure
        )
    direction = after if np.isfinite(face.direction[0]) else face.direction
    return replace(face, image=image, direction=direction, closure=closure)


def _move_eye(
    image: Image,
    iris: Array,
    axes: Array,
    lids: Array,
    shift: Array,
    squash: Array,
    drops: Array,
    closure: float,
) -> None:
    """Warp one eye in place. `axes` holds one millimetre across and one down, in pixels.

    The rest is in those millimetres, from the iris. `drops` are of the upper lid, the lower lid and
    the corners.
    """
    reach = _REACH_MM * np.linalg.norm(axes[0])
    box = np.array([iris - reach, iris + reach]).clip(0, image.shape[1::-1]).astype(int)
    (left, top), (right, bottom) = box.tolist()
    if left == right or top == bottom:
        return
    pixels = np.stack(np.meshgrid(np.arange(left, right), np.arange(top, bottom)), 2)
    x, y = np.moveaxis((pixels - iris) @ np.linalg.inv(axes), 2, 0)

    def margins(at: Array) -> list[Array]:
        return [np.interp(at, np.maximum.accumulate(lid[:, 0]), lid[:, 1]) for lid in lids]

    first, last = lids[0, [0, -1], 0]
    along = (x - first) / max(last - first, 1)
    arch = np.sin(np.pi * along.clip(0, 1)).clip(0) ** 0.6
    near = (3 - 4 * abs(along - 0.5)).clip(0, 1)
    upper, lower = margins(x)
    new_upper, new_lower = (
        lid + near * drops[2] + arch * (drop - drops[2])
        for lid, drop in zip((upper, lower), drops[:2], strict=True)
    )
    new_upper = np.minimum(new_upper, new_lower - 0.4 * (lower - upper))
    new_upper += closure * (new_lower - new_upper)

    def follows(distance: Array, moved: Array) -> Array:
        return moved * (1 - (distance - _LASHES_MM) / (_FOLD_MM + abs(moved))).clip(0, 1)

    skin_y = y - np.where(
        2 * y < new_upper + new_lower,
        follows(new_upper - y, new_upper - upper),
        follows(y - new_lower, new_lower - lower),
    )

    # The iris moves whole, and the white on each side of it stretches or shrinks.
    rim = np.array([-_IRIS_MM, _IRIS_MM])
    old_rim, new_rim = rim, shift[0] + squash[0] * rim
    ends = [min(first, old_rim[0], new_rim[0]) - 0.5, max(last, old_rim[1], new_rim[1]) + 0.5]
    ball_x = np.interp(x, np.insert(ends, 1, new_rim), np.insert(ends, 1, old_rim))
    old_upper, old_lower = margins(ball_x)
    rigid = ((y - shift[1]) / squash[1]).clip(old_upper, np.maximum(old_lower, old_upper))
    share = (y - new_upper) / np.maximum(new_lower - new_upper, 0.5)
    stretched = old_upper + share.clip(-0.1, 1.1) * (old_lower - old_upper)
    ball_y = stretched + (rigid - stretched) * ((_IRIS_MM + 1.5 - abs(ball_x)) / 2.5).clip(0, 1)

    def sampled(*place: Array) -> Image:
        source = (np.stack(place, 2) @ axes + iris).astype(np.float32)
        return cv2.remap(image, source, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]

    inside = (0.7 + np.minimum(y - new_upper, new_lower - y)).clip(0, 1)
    inside = (inside * (new_lower - new_upper).clip(0, 1) * (arch > 0)).astype(np.float32)
    image[top:bottom, left:right] = cv2.blendLinear(
        sampled(ball_x, ball_y), sampled(x, skin_y), inside, 1 - inside
    )
