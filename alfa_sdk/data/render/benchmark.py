"""The rendered benchmark: unseen people, with eyes, light and cameras that training never saw.

Its figures compare only while it stays as it is. Tune on another seed.
"""

import json
from dataclasses import replace
from itertools import chain, count
from pathlib import Path

import numpy as np
from numpy.random import Generator

from alfa_runtime.common.atomic import write_file
from alfa_runtime.common.base import Array
from alfa_runtime.common.progress import progress_bar
from alfa_runtime.geometry.angles import to_direction
from alfa_sdk.data.render.mesh import HeadMesh
from alfa_sdk.data.render.person import Person
from alfa_sdk.data.render.renderer import Renderer
from alfa_sdk.data.render.scene import Room
from alfa_sdk.data.render.seated import (
    DEVICES,
    FIVE_DOTS,
    FRAME,
    Sensor,
    seated_poses,
    write_session,
)

PEOPLE = 15
SKINS = "light", "medium", "dark"

_SEATS, _DOTS_A_SEAT, _LENS_LOOKS = 2, 20, 5
_STREAM = 7
"""Training's people are seeded by two numbers, and these by three."""
_LIGHTS = {
    # The lamp's pitch and yaw, its colour, and how much of the room's other light is left.
    "the screen alone": ((-0.45, 0), (0.55, 0.75, 1.15), 0.2),
    "a window beside": ((0.1, 1.25), (1.6, 1.75, 1.9), 0.45),
    "a lamp overhead": ((1.15, 0.2), (1.7, 1.15, 0.6), 0.55),
    "usual": None,
}


def write_benchmark(
    folder: Path, seed: int = 0, people: int = PEOPLE, turning: bool = False
) -> None:
    """A folder for each person. `calibration` has five dots. `test` has forty at random, of which
    the later half are from another seat. For fits with no dots, `lens` has five looks into the
    camera and `using` a hundred looks at work, each from a seat of its own. With `turning`, all
    wear glasses and turn their heads to each dot."""
    renderer = Renderer(HeadMesh(), FRAME)
    for number in progress_bar(range(people), "rendering"):
        _write_person(renderer, folder / f"{number:02}", seed, number, turning)


def _write_person(renderer: Renderer, folder: Path, seed: int, number: int, turning: bool) -> None:
    rng = np.random.default_rng([seed, number, _STREAM])
    # Every skin meets every device, and each of those meets glasses.
    skin, turn = number % 3, number // 3
    place, light = list(DEVICES)[(skin + turn) % 3], list(_LIGHTS)[number % len(_LIGHTS)]
    glasses = turning or number % 15 in (0, 4, 8, 10, 12)
    person = next(
        each
        for each in (Person.random(renderer.mesh, rng) for _ in count())
        if (int(3 * each.tone), each.glasses) == (skin, glasses)
    )
    person, room = _other_eyes(person, rng), _lit(Room.random(rng, FRAME), light, rng)
    device, sensor = DEVICES[place], Sensor.random(rng)

    dots = rng.uniform(0.03, 0.97, (_SEATS, _DOTS_A_SEAT, 2)).round(4)
    seats = np.r_[FIVE_DOTS, dots[0]], *dots[1:]
    # These have a generator of their own, and come last, so that they change no other frame.
    other = np.random.default_rng([seed, number, _STREAM + 1])
    more = {"lens": np.tile(device.screen.lens, (_LENS_LOOKS, 1)), "using": _looks_at_work(other)}
    poses = chain(*(
        seated_poses(device, source, each, source.uniform(*device.reach_mm), turning)
        for source, sittings in ((rng, seats), (other, more.values()))
        for each in sittings
    ))  # fmt: skip
    frames = (
        sensor(renderer.draw(person, room, pose, device.camera.matrix).image, rng) for pose in poses
    )
    parts = {"calibration": FIVE_DOTS, "test": np.concatenate(dots), **more}
    write_session(folder, device, parts, frames)
    facts = {"skin": SKINS[skin], "glasses": glasses, "device": place, "light": light}
    write_file(folder / "person.json", json.dumps(facts).encode())


def _looks_at_work(rng: Generator) -> Array:
    """Nobody looks evenly at a screen. Half the looks are at one window, and a few are off it."""
    size = rng.uniform(0.3, 0.7, 2)
    window = rng.uniform(0, 1 - size) + size * rng.random((50, 2))
    anywhere, away = rng.random((45, 2)), rng.uniform((-0.5, 1.1), (1.5, 1.6), (5, 2))
    return rng.permutation(np.r_[window, anywhere, away]).round(4)


def _other_eyes(person: Person, rng: Generator) -> Person:
    """Give a person unusual eyes: about twice as far from the mean as training's."""
    eyes = person.eyes
    eyes = replace(
        eyes,
        corner_drop=eyes.corner_drop + rng.normal(0, 0.9),
        offset=eyes.offset + rng.normal(0, (0.6, 0.5, 1)),
        kappa=eyes.kappa + np.radians(rng.normal(0, 1.5, 2)),
        upper_gap=np.clip(eyes.upper_gap + rng.normal(0, 0.8), 1.8, 6.5),
        lower_gap=np.clip(eyes.lower_gap + rng.normal(0, 0.8), 3, 7.5),
        iris_radius=eyes.iris_radius + rng.normal(0, 0.3),
    )
    return replace(person, eyes=eyes)


def _lit(room: Room, name: str, rng: Generator) -> Room:
    if (light := _LIGHTS[name]) is None:
        return room
    (pitch, yaw), colour, rest = light
    dimmed = {f"{n}_colour": rest * room.light[f"{n}_colour"] for n in ("fill", "sky", "ground")}
    direction = to_direction(np.array([pitch, yaw * rng.choice([-1, 1])]))
    key = {"key_direction": direction, "key_colour": np.array(colour)}
    return replace(room, light=room.light | dimmed | key)
