"""Thin things, drawn as ribbons that face the camera: hair, lashes and the frames of glasses."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from alfa_runtime.common.base import Array
from alfa_runtime.geometry.angles import unit
from alfa_sdk.data.render.eyes import along_margin


@dataclass(frozen=True)
class Strands:
    points: Array
    """(strands, points, 3)."""
    width_mm: Array | float
    colour: Array
    """Linear RGB and opacity; like `width_mm`, it is broadcast over the points."""

    def ribbons(self, viewer: Array, pixel_mm: float) -> Array:
        """A (vertices, 7) triangle strip of positions and colours.

        A strand thinner than a pixel is drawn a pixel wide, and fainter to match.
        """
        count, length, _ = self.points.shape
        width = np.broadcast_to(self.width_mm, (count, length))[..., None]
        drawn = np.maximum(width, pixel_mm)
        aside = unit(np.cross(np.gradient(self.points, axis=1), self.points - viewer) + 1e-9)
        strip = np.empty((count, 2 * length + 2, 7), np.float32)
        for first, sign in ((1, 0.5), (2, -0.5)):
            edge = strip[:, first:-1:2]
            edge[..., :3] = self.points + sign * drawn * aside
            edge[..., 3:] = self.colour
            edge[..., 6:] *= width / drawn
        # Repeated ends join one ribbon to the next with triangles of no area.
        strip[:, 0], strip[:, -1] = strip[:, 1], strip[:, -2]
        return strip.reshape(-1, 7)


def hair(rng: Generator, colour: Array, skull: Array, long: bool) -> Strands:
    """Locks that run from the crown over `skull`, the (vertices, 3) above the eyes, then hang."""
    count, t = 260, np.linspace(0, 1, 8)
    low, high = skull.min(0), skull.max(0)
    centre = np.array([0, -25, (low[2] + high[2]) / 2])
    radii = np.array([high[0], -25 - low[1], (high[2] - low[2]) / 2 + 3])
    around = rng.uniform(-2.3, 2.3, (count, 1))
    fringe = rng.uniform(-30, -8) if rng.random() < 0.25 else rng.uniform(-100, -55)
    hang = rng.uniform(50, 220) if long else rng.uniform(-20, 15)
    beside = ((np.abs(around) - rng.uniform(0.55, 0.95)) / 0.25).clip(0, 1)
    end = fringe + beside**2 * (hang - fringe) - rng.uniform(0, 16, (count, 1))
    y = centre[1] - radii[1] + (end - centre[1] + radii[1]) * t**1.6
    girth = np.sqrt(1 - ((y - centre[1]) / radii[1]).clip(-1, 0) ** 2) ** 0.8
    around = around + rng.normal(rng.normal(0, 0.15), 0.08, (count, 1)) * (1 - t)
    puff = rng.uniform(1, rng.uniform(5, 22), (count, 1)) * (0.4 + 0.6 * beside)
    x = (radii[0] + puff) * girth * np.sin(around)
    z = centre[2] - (radii[2] + puff) * girth * np.cos(around)
    points = np.stack([x, y - puff * (1 - t), z], 2)
    points += rng.normal(0, rng.uniform(0.3, 4), points.shape)
    shine = np.exp(rng.normal(0, 0.35, (count, 1, 1)) + rng.normal(0, 0.25, (count, len(t), 1)))
    width = rng.uniform(0.5, 6, (count, 1)) * (1 - 0.8 * t**3)
    return Strands(points, width, np.concatenate([colour * shine, np.ones_like(shine)], 2))


@dataclass(frozen=True)
class Lashes:
    length_mm: float
    width_mm: float
    lift: float
    """Radians by which the upper lashes start above the lid's own direction."""
    curl: float
    lower_share: float
    """The lower lashes' width over the upper ones'."""
    colour: Array
    scatter: Array
    """(lashes, 3) from 0 to 1: each one's place, length and lean."""

    @classmethod
    def random(cls, rng: Generator, hair: Array, mascara: bool) -> "Lashes":
        return cls(
            length_mm=rng.uniform(3, 8) + 2.5 * mascara,
            width_mm=rng.uniform(0.05, 0.22) + 0.15 * mascara,
            lift=rng.uniform(-0.7, 0) + 0.2 * mascara,
            curl=rng.uniform(0.2, 1) + 0.4 * mascara,
            lower_share=rng.uniform(0.05, 0.7),
            colour=np.r_[hair * (0.03 if mascara else rng.uniform(0.05, 0.4)), 1],
            scatter=rng.random((70, 3)),
        )

    def on(self, margin: Array, centre: Array, upper: bool) -> Strands:
        """The lashes of one lid, whose margin runs from the inner corner to the outer."""
        place, size, lean = self.scatter[:: 1 if upper else 2].T
        share = 0.13 + 0.87 * place
        roots = along_margin(margin, share)
        away = unit(roots - centre)
        roots = roots + away * 1.5 + (0, 0 if upper else 0.5, 0)
        rise = np.arcsin(-away[:, 1]) + 0.4 * (lean - 0.5)
        steps = np.array([0, 0.5, 1])
        rise = rise[:, None] + (self.lift + self.curl * steps if upper else -0.2 - 0.4 * steps)
        spread = np.broadcast_to((0.7 * away[:, 0] + 0.6 * (size - 0.5))[:, None], rise.shape)
        length = self.length_mm * (0.5 + 0.5 * size) * np.sin(0.3 + 2.1 * share)
        segments = unit(np.stack([spread, -np.sin(rise), -np.cos(rise)], 2))
        segments *= length[:, None, None] / (3 if upper else 5.5)
        points = roots[:, None] + np.pad(segments.cumsum(1), ((0, 0), (1, 0), (0, 0)))
        width = self.width_mm * (1 if upper else self.lower_share)
        return Strands(points, width * np.array([1.3, 1, 0.7, 0.2]), self.colour)


def glasses(rng: Generator, eye_x: float, bridge_z: float) -> list[Strands]:
    """Two rims, a bridge and two arms, then the reflections in the lenses."""
    t = np.linspace(0, 2 * np.pi, 25)
    square = rng.uniform(0.45, 1)
    half_width, half_height = eye_x - rng.uniform(5, 9), rng.uniform(13, 23)
    drop, z = rng.uniform(1, 9), bridge_z - rng.uniform(3, 9)
    x = eye_x + 2 + half_width * np.sign(np.cos(t)) * np.abs(np.cos(t)) ** square
    y = drop + half_height * np.sign(np.sin(t)) * np.abs(np.sin(t)) ** square
    rim = np.c_[x, y, z + 0.002 * x**2]
    arm = np.linspace(rim[23], (82, 2, 85), len(t))
    bridge = np.linspace(rim[13], (0, rim[13, 1] - 2, z), len(t))
    half = np.stack([rim, arm, bridge])
    colour = rng.random() ** 3 * rng.uniform(0.2, 1, 3)
    frame = Strands(np.r_[half, half * (-1, 1, 1)], 0.8 + 5 * rng.random() ** 1.5, np.r_[colour, 1])

    spots = rng.uniform(-0.55, 0.55, (2, 1, 3)) * (half_width, half_height, 0)
    smears = spots + np.linspace(-1, 1, 3)[:, None] * rng.normal(0, (6, 3, 0), (2, 1, 3))
    smears = np.concatenate([smears + (side * eye_x, drop, z) for side in (-1, 1)])
    tint = np.r_[rng.uniform(0.4, 1, 3), 0.45 * rng.random() ** 2]
    return [frame, Strands(smears, rng.uniform(2, 12), tint)]
