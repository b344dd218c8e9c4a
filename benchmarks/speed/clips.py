"""A rendered video of someone who looks from dot to dot, and blinks; and a pointer's score."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from alfa_runtime import Face, Screen
from alfa_runtime.common.base import Image
from alfa_runtime.geometry.angles import error_deg, to_angles
from alfa_sdk.data.render.person import Person
from alfa_sdk.data.render.renderer import Renderer
from alfa_sdk.data.render.scene import Room, head_rotation
from alfa_sdk.data.render.seated import FIVE_DOTS, FRAME, Device, Sensor, seated_poses

FPS = 30
FIXATION = 45
"""Frames on each dot."""

_JUMP = 0.5, 1
"""How far the eyes have gone in the first frames of a fixation: a saccade takes about 50 ms."""
_BLINK = 0.3, 0.85, 1, 0.9, 0.65, 0.4, 0.2, 0.08
"""A lid closes in a tenth of a second, and opens more slowly."""
_BLINK_AT, _SETTLED = 22, 9


def random_clip(renderer: Renderer, device: Device, dots: int, rng: Generator) -> Iterator[Image]:
    """The head sways by a few millimetres. There is a blink on every other dot."""
    person, room, sensor = (
        Person.random(renderer.mesh, rng),
        Room.random(rng, FRAME),
        Sensor.random(rng),
    )
    (seat,) = seated_poses(device, rng, np.array([(0.5, 0.5)]), rng.uniform(*device.reach_mm))
    targets = device.screen.to_camera(np.resize(rng.permutation(FIVE_DOTS), (dots, 2)))
    phases = rng.uniform(0, 2 * np.pi, 6)
    for number, step in np.ndindex(dots, FIXATION):
        sway = np.sin(phases + (number * FIXATION + step) / FPS * np.linspace(1, 2, 6))
        start, gone = targets[max(number - 1, 0)], _JUMP[min(step, len(_JUMP) - 1)]
        pose = replace(
            seat,
            rotation=head_rotation(*0.005 * sway[:3]) @ seat.rotation,
            position=seat.position + 2 * sway[3:],
            target=start + gone * (targets[number] - start),
            blink=dict(enumerate(_BLINK, _BLINK_AT)).get(step, 0) if number % 2 else 0,
        )
        yield sensor(renderer.draw(person, room, pose, device.camera.matrix).image, rng)


def pointer_figures(faces: Sequence[Face], screen: Screen) -> dict[str, float]:
    """Of a clip's frames. Angles are those of the point on the screen, seen from the eyes."""
    points = screen.to_camera(np.array([face.screen_point for face in faces]))
    angles = to_angles(points - np.mean([face.origin for face in faces], 0)).reshape(
        -1, FIXATION, 2
    )
    flags = np.reshape([face.blinking for face in faces], (-1, FIXATION))
    resting = np.reshape([face.fixating for face in faces], (-1, FIXATION))
    settled = angles[:, _SETTLED:_BLINK_AT].mean(1)
    apart = error_deg(angles, settled[:, None])
    open_eyes = angles[::2, _SETTLED:]
    far = apart[1:, :_SETTLED] > 0.1 * error_deg(settled[1:], settled[:-1])[:, None]
    return {
        "jitter_deg": float(
            np.sqrt((error_deg(open_eyes, open_eyes.mean(1)[:, None]) ** 2).mean())
        ),
        # From the last frame on the old dot, until the pointer has gone nine tenths of the way.
        "jump_ms": float(1000 * (1 + np.c_[far, 0 * far[:, 0]].argmin(1)).mean() / FPS),
        "blink_move_deg": float(apart[1::2, _BLINK_AT:].max(1).mean()),
        "blinks_missed": float((~flags[1::2, _BLINK_AT:].any(1)).mean()),
        "false_blinks": float(flags[::2].mean()),
        "fixations_missed": float(1 - resting[::2, _SETTLED:].mean()),
        "fixating_in_jumps": float(resting[1:, 1:3].mean()),
    }
