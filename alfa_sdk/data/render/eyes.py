"""Eye anatomy: where the eyeball turns, and how the lids follow it.

The mesh's own eyeball is a third too large, so only its lids are used. The opening between them is
filled with a strip, on which the shader traces an eye of true size.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from alfa_runtime.common.base import Array
from alfa_runtime.geometry.angles import to_angles, to_direction, unit
from alfa_sdk.data.render.mesh import HeadMesh, Socket

# How much of a lid margin's movement reaches each ring of skin beyond it.
_FOLLOW = np.array([1, 1, 1, 0.97, 0.85, 0.62, 0.4, 0.2, 0.08, 0.02, 0, 0, 0])
# How much of the lids' thinning each ring takes.
_THIN = np.array([0, 0.5, 0.9, 1, 1, 0.9, 0.6, 0.3, 0.1, 0, 0, 0, 0])
# How much of the fold that hangs over the upper lid each ring makes.
_HOOD = np.array([0, 0, 0, 0, 0.1, 0.55, 1, 0.9, 0.55, 0.25, 0.08, 0, 0])
_STRIP_COLUMNS = 20


@dataclass(frozen=True)
class EyeAnatomy:
    """One person's eyes. Lengths are in millimetres, lid travel in millimetres a radian.

    The opening narrows by a third from looking ahead to looking 40 degrees down (Read et al.,
    Optometry and Vision Science 83, 2006). The gaps and the corners are set so that the teachers
    read a render that looks into the lens as they read a real face that does. A millimetre of
    `corner_drop` is worth five degrees of pitch.
    """

    scale: float
    """Eyeball size over the usual 12 mm radius."""
    iris_radius: float
    offset: Array
    """The centre of rotation from where the mesh's corners put it: outward, down, back."""
    kappa: Array
    """The optical axis from the line of sight: up, outward, in radians."""
    upper_gap: float
    lower_gap: float
    """From the pupil to each lid, when looking straight ahead."""
    upper_travel: float
    lower_travel: float
    corner_drop: Array
    """How far the inner and the outer corner lie below the mesh's. An eye is no almond: its pupil
    is about 3 mm above the line between its corners, and a network reads pitch from that."""
    corner_travel: Array
    peaks: Array
    """Exponents that move the widest point of the upper and of the lower lid."""
    fullness: Array
    """Exponents that round the upper and the lower lid's arch."""
    thinning: float
    """How much thinner the lids are than the mesh's, which are 3.5 mm thick."""
    stretch: Array
    """How far the inner and the outer corner reach beyond the mesh's."""
    hood: float
    """How far the skin under the brow hangs over the upper lid."""

    @classmethod
    def random(cls, rng: Generator, age: float) -> "EyeAnatomy":
        """`age` runs from 0 to 1."""
        return cls(
            scale=rng.normal(1, 0.03),
            iris_radius=rng.normal(5.8, 0.3),
            offset=rng.normal((0, -0.7, 0), (0.4, 0.3, 0.7)),
            kappa=np.radians(rng.normal((-1, 4), (1, 1.3))),
            upper_gap=np.clip(rng.normal(4.9 - 1.2 * age, 0.85), 2, 6.5),
            lower_gap=np.clip(rng.normal(5.9, 0.7), 4, 7.5),
            upper_travel=rng.uniform(8.3, 12),
            lower_travel=rng.uniform(3.5, 6.5),
            corner_drop=rng.normal((2, 1.9 + 0.8 * age), (0.4, 0.65)),
            corner_travel=rng.uniform((0, 0.8), (1.2, 3)),
            peaks=rng.normal((0.9, 1.2), 0.14),
            fullness=rng.uniform((0.6, 0.7), (1.1, 1.3)),
            thinning=rng.uniform(0.4, 2),
            stretch=rng.uniform((0.5, -1), (3.5, 2)),
            hood=(2.5 + 3 * age) * rng.random() ** 1.3,
        )


@dataclass(frozen=True)
class PosedEye:
    centre: Array
    axis: Array
    """The optical axis."""
    strip: Array
    """(vertices, 6) triangle strip: position, then mm from each lid and the inner corner."""


def pose_eye(
    mesh: HeadMesh, socket: Socket, vertices: Array, eyes: EyeAnatomy,
    target: Array, squint: float, blink: float,
) -> PosedEye:  # fmt: skip
    """Turn one eye toward `target`, and move its lids in `vertices` to match."""
    inner, outer = vertices[socket.upper[[0, -1]]]
    side = np.sign(outer[0])
    front = vertices[np.r_[socket.upper, socket.lower], 2].min()
    centre = np.array([0.55 * inner[0] + 0.45 * outer[0], (inner[1] + outer[1]) / 2 - 1, front])
    centre += eyes.offset * (side, 1, 1) + (0, 0, 12.7 * eyes.scale)
    pitch, yaw = to_angles(unit(target - centre))
    axis = to_direction(np.array([pitch, yaw]) + eyes.kappa * (1, -side))

    lower = eyes.lower_gap - eyes.lower_travel * pitch - 2.6 * squint
    upper = -eyes.upper_gap - eyes.upper_travel * pitch * (0.75 if pitch > 0 else 1) + 1.1 * squint
    upper = min(upper, lower - 3.5)
    upper += blink * (lower - upper)

    hinge = vertices[socket.ball].mean(0)
    across = ((vertices[:, 0] - inner[0]) / (outer[0] - inner[0])).clip(0, 1)
    corners = (inner[1], outer[1]) + eyes.corner_drop - eyes.corner_travel * pitch
    corner_line, middle = np.interp(across, (0, 1), corners), corners.mean()
    turn = np.zeros(len(vertices))
    # A closing upper lid takes on the lower one's arch, so that the two meet all along.
    for margin, height, likeness in ((socket.upper, upper, blink), (socket.lower, lower, 1)):
        peak, fullness = (np.interp(likeness, (0, 1), each) for each in (eyes.peaks, eyes.fullness))
        arch = np.sin(np.pi * across[margin] ** peak).clip(0) ** fullness
        wanted = corner_line[margin] + arch * (centre[1] + height - middle) - hinge[1]
        _, y, z = (vertices[margin] - hinge).T
        turn[margin] = np.arcsin((wanted / np.hypot(y, z)).clip(-0.95, 0.95)) - np.arctan2(y, -z)

    ring = mesh.ring[socket.skin].astype(int)
    follow = _FOLLOW[ring]
    angle, along = turn[socket.anchor] * follow, across[socket.anchor]
    x, y, z = (vertices[socket.skin] - hinge).T
    x = x + side * follow * (eyes.stretch[1] * along**3 - eyes.stretch[0] * (1 - along) ** 3)
    shrink = 1 - eyes.thinning * _THIN[ring] * np.sin(np.pi * along) / np.hypot(y, z)
    cos, sin = shrink * np.cos(angle), shrink * np.sin(angle)
    vertices[socket.skin] = hinge + np.stack([x, y * cos - z * sin, z * cos + y * sin], 1)
    hanging = np.isin(socket.anchor, socket.upper) * np.sin(np.pi * along**1.3).clip(0) ** 0.5
    vertices[socket.skin] += (eyes.hood * _HOOD[ring] * hanging)[:, None] * (0, 1, -0.7)
    return PosedEye(centre, axis, _strip(vertices[socket.upper], vertices[socket.lower]))


def along_margin(margin: Array, shares: Array) -> Array:
    """Points on a lid margin, at shares of the way from the inner corner to the outer."""
    reach = np.maximum.accumulate(np.abs(margin[:, 0] - margin[0, 0]))
    return np.stack([np.interp(shares * reach[-1], reach, axis) for axis in margin.T], 1)


def _strip(upper: Array, lower: Array) -> Array:
    shares = (1 - np.cos(np.linspace(0, np.pi, _STRIP_COLUMNS))) / 2
    top, bottom = along_margin(upper, shares), along_margin(lower, shares)
    gap, zero = (bottom - top)[:, 1].clip(0), np.zeros(_STRIP_COLUMNS)
    inward = np.abs(top[:, 0] - top[0, 0])
    # The strip reaches a little under both lids, so that no crack shows between them.
    tuck = np.array([0, 0.4, 0.15])
    rows = (
        np.c_[top + tuck * (1, -1, 1), zero, gap, inward],
        np.c_[bottom + tuck, gap, zero, inward],
    )
    return np.stack(rows, 1).reshape(-1, 6)
