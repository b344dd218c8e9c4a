"""Renders a training set: random people, poses and rooms, through a camera aimed at the face."""

import os
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from numpy.random import Generator

from alfa_runtime.common.progress import progress_bar
from alfa_runtime.geometry.angles import to_direction, unit
from alfa_sdk.data.portraits import (
    PICTURES_A_PERSON,
    PORTRAIT_PX,
    Portrait,
    shard_path,
    write_shard,
)
from alfa_sdk.data.render.mesh import HeadMesh
from alfa_sdk.data.render.person import Person
from alfa_sdk.data.render.renderer import Renderer
from alfa_sdk.data.render.scene import Pose, Room, head_rotation, random_expression

_PIXELS_A_MM = 1.7

PEOPLE_A_SHARD = 100


def portraits(renderer: Renderer, seed: int, person_number: int) -> Iterator[Portrait]:
    """The pictures of one person, which depend on nothing but the two numbers."""
    rng = np.random.default_rng([seed, person_number])
    person = Person.random(renderer.mesh, rng)
    for _ in range(PICTURES_A_PERSON):
        pose = _random_pose(rng)
        focal = _PIXELS_A_MM * pose.position[2]
        face_x, face_y, _ = _PIXELS_A_MM * pose.rotation @ (0, 30, 0)
        middle = PORTRAIT_PX / 2
        camera = np.array([[focal, 0, middle - face_x], [0, focal, middle - face_y], [0, 0, 1]])
        render = renderer.draw(person, Room.random(rng, renderer.size), pose, camera)
        projected = render.landmarks_mm @ camera.T
        yield Portrait(
            image=render.image,
            camera=camera,
            landmarks=projected[:, :2] / projected[:, 2:],
            direction=unit(pose.target - render.landmarks_mm[:4].mean(0)),
            closure=pose.blink,
        )


def _random_pose(rng: Generator) -> Pose:
    spread = (14, 12, 5) if rng.random() < 0.72 else (20, 32, 8)
    limits = np.array([42, 70, 25])
    head = np.radians(np.clip(rng.normal((2, 0, 0), spread), -limits, limits))
    rotation = head_rotation(*head)
    position = np.array([0, 0, np.exp(rng.uniform(np.log(240), np.log(1300)))])
    eyes = np.radians([rng.triangular(-48, -6, 30), rng.triangular(-42, 0, 42)])
    target = position + rotation @ to_direction(eyes) * position[2] * rng.uniform(1, 2)
    actions, squint = random_expression(rng)
    blink = min(rng.uniform(0.1, 1.3), 1) if rng.random() < 0.16 else rng.normal(0, 0.06)
    return Pose(rotation, position, target, actions, squint, blink)


def render_dataset(folder: Path, people: int, seed: int = 0) -> None:
    """Render `people` people into `folder`, on every core. Shards that are there are kept."""
    everyone = range(people)
    shards = [everyone[first : first + PEOPLE_A_SHARD] for first in everyone[::PEOPLE_A_SHARD]]
    missing = [shard for shard in shards if not _path(folder, seed, shard).exists()]
    # Each worker has a core to itself; these libraries read their thread counts as they load.
    os.environ.update(LP_NUM_THREADS="0", OMP_NUM_THREADS="1", OPENCV_FOR_THREADS_NUM="1")
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        done = pool.map(partial(_render_shard, folder, seed), missing)
        for _ in progress_bar(done, "rendering", len(missing)):
            pass


def _path(folder: Path, seed: int, people: range) -> Path:
    return shard_path(folder, f"{seed}-{people.start:06}")


@cache
def _renderer() -> Renderer:
    return Renderer(HeadMesh(), (PORTRAIT_PX, PORTRAIT_PX))


def _render_shard(folder: Path, seed: int, people: range) -> None:
    pictures = [each for person in people for each in portraits(_renderer(), seed, person)]
    write_shard(_path(folder, seed, people), pictures)
