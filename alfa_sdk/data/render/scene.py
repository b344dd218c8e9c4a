"""What changes between pictures of one person: the pose, the expression and the room."""

from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.random import Generator

from alfa_runtime.common.base import Array, Image
from alfa_runtime.geometry.angles import to_direction
from alfa_sdk.data.render import textures
from alfa_sdk.data.render.person import Uniforms


@dataclass(frozen=True)
class Room:
    background: Image
    light: Uniforms
    """The shaders' settings for this light."""

    @classmethod
    def random(cls, rng: Generator, size: tuple[int, int]) -> "Room":
        def lamp(strength: float) -> Array:
            return strength * np.exp(rng.normal(0, 0.12) * np.array([1, 0, -1.3]))

        key, fill, sky = rng.dirichlet((2, 1, 1.3)) * rng.uniform(0.7, 1.9)
        light: Uniforms = {
            "key_direction": to_direction(rng.normal((0.4, 0), (0.5, 0.7))),
            "key_colour": lamp(key),
            "fill_direction": to_direction(rng.normal((0, 0), (0.35, 0.6))),
            "fill_colour": lamp(fill),
            "sky_colour": lamp(sky),
            "ground_colour": lamp(sky * rng.uniform(0.15, 0.9)),
            "softness": rng.uniform(0.002, 0.012),
            "occlusion": rng.uniform(0.7, 2.6),
            "lid_shadow": rng.uniform((0.35, 0.8), (0.97, 3.6)),
            "pupil_radius": rng.uniform(1.1, 2.9),
            "reflection": 0.4 * rng.random() ** 2,
            "caustic": rng.uniform(0, 0.16),
            "glint": np.exp(rng.uniform(5, 7.5)),
        }
        return cls(textures.clutter(rng, size), light)


@dataclass(frozen=True)
class Pose:
    """A head before a camera. Points are in the camera's axes, in millimetres."""

    rotation: Array
    position: Array
    target: Array
    """The point that both eyes look at."""
    actions: dict[str, float] = field(default_factory=dict)
    squint: float = 0
    blink: float = 0


def head_rotation(pitch: float, yaw: float, roll: float) -> Array:
    """The rotation of a head that points along (pitch, yaw)."""
    turns = np.diag([-pitch, yaw, roll])
    about_x, about_y, about_z = (cv2.Rodrigues(turn)[0] for turn in turns)
    return about_y @ about_x @ about_z


def random_expression(rng: Generator) -> tuple[dict[str, float], float]:
    """Facial actions, and the squint that goes with them."""
    smile = rng.random() if rng.random() < 0.3 else 0
    brows = rng.normal(0, 0.3)
    paired = {
        "mouthSmile": smile,
        "mouthUpperUp": smile * rng.uniform(0, 0.7),
        "mouthLowerDown": smile * rng.uniform(0, 0.5),
        "cheekSquint": 0.5 * smile,
        "browOuterUp" if brows > 0 else "browDown": min(abs(brows), 1),
    }
    actions = {name + side: weight for name, weight in paired.items() for side in ("Left", "Right")}
    actions |= {"jawOpen": 0.45 * rng.random() ** 5, "mouthPucker": 0.6 * rng.random() ** 6}
    squints = smile > 0.3 or rng.random() < 0.12
    return actions, rng.uniform(0.2, 1.05) if squints else rng.normal(0.03, 0.16)
