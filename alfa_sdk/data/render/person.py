"""A random person: the shape of their head, and everything on it."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from alfa_runtime.common.base import Array
from alfa_sdk.data.render import strands, textures
from alfa_sdk.data.render.eyes import EyeAnatomy
from alfa_sdk.data.render.mesh import HeadMesh

Uniforms = dict[str, float | Array]

# The deviation of each family of Anny's local changes. The first prefix that matches counts.
_FEATURE_SPREAD = {
    "head-trans": 0, "head-angle": 0, "nose-trans-out": 0.08, "mouth-trans-out": 0.08,
    "head-scale": 0.25, "eye-scale": 0.25, "eye-push": 0.25, "eye-trans": 0.3, "eye": 0.42,
    "head": 0.4, "nose": 0.33, "mouth": 0.3, "chin": 0.35, "cheek": 0.4, "forehead": 0.35,
    "ear": 0.35,
}  # fmt: skip


@dataclass(frozen=True)
class Person:
    vertices: Array
    eyes: EyeAnatomy
    skin: Array
    iris: Array
    lashes: strands.Lashes
    worn: list[strands.Strands]
    """Hair and glasses."""
    surfaces: Uniforms
    """The shaders' settings for this person."""
    tone: float
    """Of the skin, from 0, the lightest, to 1."""
    glasses: bool

    @classmethod
    def random(cls, mesh: HeadMesh, rng: Generator) -> "Person":
        tone, gender, age = rng.random(), rng.beta(0.4, 0.4), rng.random()
        vertices = _shape(mesh, rng, gender, age)
        colour, hair = textures.skin_colour(rng, tone), textures.hair_colour(rng, tone)
        made_up = rng.random() < 0.4 * gender
        beard = rng.uniform(0.1, 1.1) if gender < 0.4 and rng.random() < 0.6 else 0

        worn = []
        if rng.random() < 0.9:
            skull = vertices[mesh.template[:, 1] < -15]
            worn.append(strands.hair(rng, hair, skull, long=rng.random() < 0.1 + 0.7 * gender))
        if glasses := rng.random() < 0.27:
            eye_x = vertices[mesh.landmarks[2:4], 0].mean()
            worn += strands.glasses(rng, eye_x, bridge_z=vertices[mesh.landmarks[4], 2])

        sclera = np.exp(rng.uniform(-1.5, -0.3))
        lipstick = (
            (0.45, 0.05, 0.07) if made_up and rng.random() < 0.5 else colour * (0.8, 0.5, 0.55)
        )
        surfaces: Uniforms = {
            "lip_colour": np.multiply(lipstick, rng.uniform(0.7, 1.15)),
            "shirt_colour": rng.random() ** 2 * rng.uniform(0.3, 1, 3),
            "margin_colour": (0.6 * colour + (0.2, 0.07, 0.06)) * rng.uniform(0.55, 1.35),
            "shadow_colour": rng.uniform(0.35, 0.9) * rng.uniform(0.8, 1.1, 3)
            if made_up
            else rng.uniform(0.35, 1.08) * np.array([1, *[rng.uniform(0.82, 1)] * 2]),
            "liner": rng.uniform((0.8, 0.1, 3), (1, 0.7, 4.6))
            if made_up
            else rng.uniform((0.3, 0, 2.2), (0.95, 0.3, 4.4)),
            "crease": rng.uniform((4, 0), (7.2, 0.8)),
            "gloss": rng.uniform((0.01, 8), (0.14, 45)),
            "collar": rng.uniform(135, 200),
            "sclera_colour": sclera
            * (1 - 0.3 * tone)
            * np.r_[1, np.cumprod(rng.uniform(0.76, 1, 2))],
            "rim": rng.uniform((0, 1.4), (1.6, 3)),
            "corner_shade": rng.uniform(0, 0.7),
            "caruncle_mm": rng.uniform(2, 4.5),
        }
        return cls(
            vertices=vertices,
            eyes=EyeAnatomy.random(rng, age),
            skin=textures.skin(rng, colour, hair, beard, age),
            iris=textures.iris(rng, tone) * np.float32(1.25 * sclera),
            lashes=strands.Lashes.random(rng, hair, made_up),
            worn=worn,
            surfaces=surfaces,
            tone=tone,
            glasses=glasses,
        )


def _shape(mesh: HeadMesh, rng: Generator, gender: float, age: float) -> Array:
    ancestry = rng.dirichlet((0.4, 0.4, 0.5)).tolist()
    phenotype = dict(zip(("african", "asian", "caucasian"), ancestry, strict=True))
    phenotype |= {"gender": gender, "age": 0.35 + 0.65 * age, "weight": rng.uniform(0.2, 1)}
    shared: dict[str, float] = {}
    features = {}
    for label in mesh.features:
        name = label[2:] if label[:2] in ("l-", "r-") else label
        spread = next((s for prefix, s in _FEATURE_SPREAD.items() if name.startswith(prefix)), 0)
        both_sides = shared.setdefault(name, rng.normal())
        features[label] = float(np.clip(spread * (both_sides + rng.normal(0, 0.12)), -1, 1))
    vertices = mesh.shape(phenotype, features)
    # The mesh's face is long: a nose's base is about 44 mm below the corners of the eyes.
    vertices[:, 1] += rng.normal(-0.07, 0.05) * (vertices[:, 1] - 10).clip(0, 70)
    vertices[:, 1] += rng.normal(0, 0.12) * (vertices[:, 1] + 9).clip(-14, 0)
    between_eyes = np.ptp([vertices[socket.ball, 0].mean() for socket in mesh.sockets])
    return vertices * np.float32(rng.normal(63, 2.5) / between_eyes)
