"""A rendered person who sits before a screen and looks at dots on it."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from alfa_runtime.angles import to_angles
from alfa_runtime.arrays import Array, Image
from alfa_runtime.camera import Camera
from alfa_runtime.screen import Screen
from alfa_sdk.data.render.person import Person
from alfa_sdk.data.render.renderer import Renderer
from alfa_sdk.data.render.shot import Pose, Room, head_rotation

FIVE_DOTS = np.array([(0.1, 0.1), (0.9, 0.1), (0.5, 0.5), (0.1, 0.9), (0.9, 0.9)])
WEBCAM = Camera(fx=600, fy=600, cx=319.5, cy=239.5, width=640, height=480)
LAPTOP = Screen(
    width_mm=345, height_mm=215, width_px=1920, height_px=1200, camera_x_mm=172.5, camera_y_mm=-8
)


def sitting(
    renderer: Renderer, person: Person, rng: Generator, dots: Array, distance_mm: float
) -> Iterator[Image]:
    """A frame for each of (n, 2) dots on the laptop. The head drifts, and turns to each."""
    room = Room.random(rng, renderer.size)
    seat = distance_mm * np.array([rng.normal(0, 0.05), rng.normal(-0.04, 0.04), 1])
    facing = to_angles(LAPTOP.to_camera(np.array([0.5, 0.1])) - seat) + rng.normal(0, (0.1, 0.05))
    share = rng.uniform(0, 0.3)
    for dot in dots:
        position, target = seat + rng.normal(0, (8, 5, 12)), LAPTOP.to_camera(dot)
        pitch, yaw = (
            facing + share * (to_angles(target - position) - facing) + rng.normal(0, 0.03, 2)
        )
        rotation = head_rotation(pitch, yaw, rng.normal(0, 0.03))
        pose = Pose(rotation, position, target, squint=rng.normal(0, 0.07))
        image = renderer.draw(person, room, pose, WEBCAM.matrix).image
        yield (image + rng.normal(0, 2, image.shape)).round().clip(0, 255).astype(np.uint8)
