"""A rendered person who sits before a screen and looks at dots on it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from alfa_runtime import Camera, Screen
from alfa_runtime.common.atomic import write_file
from alfa_runtime.common.base import Array, Image
from alfa_runtime.geometry.angles import to_angles
from alfa_sdk.data.render.scene import Pose, head_rotation

FIVE_DOTS = np.array([(0.1, 0.1), (0.9, 0.1), (0.5, 0.5), (0.1, 0.9), (0.9, 0.9)])
FRAME = 640, 480


@dataclass(frozen=True)
class Device:
    camera: Camera
    screen: Screen
    reach_mm: tuple[float, float]
    """The least and the most distance that its users sit at."""
    eye_level: float
    """The height of their eyes, as a fraction of the screen's from its top."""


def _camera(focal_px: float) -> Camera:
    return Camera(fx=focal_px, fy=focal_px, cx=319.5, cy=239.5, width=FRAME[0], height=FRAME[1])


def _screen(width_mm: int, height_mm: int, camera_y_mm: int) -> Screen:
    return Screen(
        width_mm=width_mm, height_mm=height_mm, width_px=1920,
        height_px=round(1920 * height_mm / width_mm), camera_x_mm=width_mm / 2,
        camera_y_mm=camera_y_mm,
    )  # fmt: skip


DEVICES = {
    "laptop": Device(_camera(600), _screen(344, 215, -8), (400, 600), -0.15),
    "tablet": Device(_camera(500), _screen(160, 240, -8), (280, 400), -0.1),
    "camera below": Device(_camera(760), _screen(480, 270, 285), (550, 700), 0.75),
}


def seated_poses(
    device: Device, rng: Generator, dots: Array, distance_mm: float, turning: bool = False
) -> Iterator[Pose]:
    """A pose for each of (n, 2) dots, in one seat. The head drifts, and turns a little of the way
    to each or, if `turning`, most of it."""
    screen = device.screen
    seat = screen.to_camera(np.array([0.5, device.eye_level]))
    seat += distance_mm * np.array([rng.normal(0, 0.05), rng.normal(0, 0.04), 1])
    facing = to_angles(screen.to_camera(np.array([0.5, 0.2])) - seat) + rng.normal(0, (0.1, 0.05))
    share = rng.uniform(0.6, 1) if turning else rng.uniform(0, 0.3)
    for dot in dots:
        position, target = seat + rng.normal(0, (8, 5, 12)), screen.to_camera(dot)
        pitch, yaw = (
            facing + share * (to_angles(target - position) - facing) + rng.normal(0, 0.03, 2)
        )
        rotation = head_rotation(pitch, yaw, rng.normal(0, 0.03))
        yield Pose(rotation, position, target, squint=rng.normal(0, 0.07))


@dataclass(frozen=True)
class Sensor:
    """Simulates a webcam's sensor. It shares no step with training's augmentation."""

    noise: float = 2
    """Its deviation in grey levels, at mid-grey."""
    smoothing: float = 0
    """How many grey levels its noise filter evens out."""
    sharpening: float = 0

    @classmethod
    def random(cls, rng: Generator) -> "Sensor":
        noise = rng.uniform(1.5, 5)
        return cls(noise, noise * rng.uniform(1, 4), rng.uniform(0, 0.8))

    def __call__(self, image: Image, rng: Generator) -> Image:
        """Each pixel senses one colour, with noise that grows with the light."""
        mosaic = image[..., 1].astype(np.float32)
        mosaic[::2, ::2], mosaic[1::2, 1::2] = image[::2, ::2, 2], image[1::2, 1::2, 0]
        mosaic += self.noise * np.sqrt(0.4 + mosaic / 213) * rng.standard_normal(mosaic.shape, "f")
        frame = cv2.cvtColor(mosaic.round().clip(0, 255).astype(np.uint8), cv2.COLOR_BayerBG2BGR_EA)
        if self.smoothing:
            frame = cv2.bilateralFilter(frame, 5, 3 * self.smoothing, 1.5)
        soft = cv2.GaussianBlur(frame, (0, 0), 1.2)
        return cv2.addWeighted(frame, 1 + self.sharpening, soft, -self.sharpening, 0)


def write_session(
    folder: Path, device: Device, parts: dict[str, Array], frames: Iterable[Image]
) -> None:
    """`parts` are the dots of each labelled folder; `frames` are of them all, in that order."""
    supply = iter(frames)
    for part, dots in parts.items():
        rows = ["file,x,y\n"]
        for number, ((x, y), frame) in enumerate(zip(dots, supply, strict=False)):
            jpeg = cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()
            write_file(folder / part / f"{number:02}.jpg", jpeg)
            rows.append(f"{number:02}.jpg,{x},{y}\n")
        write_file(folder / part / "targets.csv", "".join(rows).encode())
    for name, record in (("camera.json", device.camera), ("screen.json", device.screen)):
        write_file(folder / name, record.model_dump_json(indent=1, exclude_defaults=True).encode())
