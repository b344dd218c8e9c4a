"""Renders the pictures that ship in the packages: `python scripts/render_assets.py`."""

from importlib.resources import files
from pathlib import Path

import numpy as np

from alfa_runtime.common.atomic import write_file
from alfa_sdk.data.embedded import ASSETS
from alfa_sdk.data.portraits import PORTRAIT_PX, write_shard
from alfa_sdk.data.render.mesh import HeadMesh
from alfa_sdk.data.render.person import Person
from alfa_sdk.data.render.portraits import portraits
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

SEED = 1
"""Not the training set's, so these people are new to the model."""


def write_demo(mesh: HeadMesh) -> None:
    rng, folder = np.random.default_rng([SEED, 1005]), ASSETS / "demo"
    grid = np.array([(x, y) for y in (0.2, 0.55, 0.8) for x in (0.15, 0.4, 0.6, 0.85)])
    renderer, laptop, sensor = Renderer(mesh, FRAME), DEVICES["laptop"], Sensor()
    person, room = Person.random(mesh, rng), Room.random(rng, FRAME)
    frames = (
        sensor(renderer.draw(person, room, pose, laptop.camera.matrix).image, rng)
        for pose in seated_poses(laptop, rng, np.r_[FIVE_DOTS, grid], 450)
    )
    write_session(folder, laptop, {"calibration": FIVE_DOTS, "test": grid}, frames)
    sample = Path(str(files("alfa_runtime"))) / "assets" / "sample.jpg"
    write_file(sample, (folder / "calibration" / "02.jpg").read_bytes())


def write_portraits(mesh: HeadMesh) -> None:
    renderer = Renderer(mesh, (PORTRAIT_PX, PORTRAIT_PX))
    people = (portraits(renderer, SEED, person) for person in range(48))
    chosen = [next(each for each in person if not each.blinking) for person in people]
    write_shard(ASSETS / "portraits.safetensors", chosen)


if __name__ == "__main__":
    head = HeadMesh()
    write_demo(head)
    write_portraits(head)
