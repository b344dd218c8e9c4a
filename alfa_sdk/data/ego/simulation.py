"""A seeded scene with gaze, for proving that training learns.

Four discs drift over a background that pans. One lights up for half a second; the gaze jumps to it,
and dwells on it after the light has gone. One frame alone then cannot tell which disc that is.
"""

from collections.abc import Iterator, Sequence
from itertools import count, islice
from pathlib import Path

import cv2
import numpy as np

from alfa_runtime.common.base import Array, Image
from alfa_runtime.common.progress import progress_bar
from alfa_runtime.tools.sinks import table, video_writer

FPS = 30

_COLOURS = np.array([(50, 50, 220), (60, 190, 60), (220, 110, 40), (40, 200, 220)])
_RADIUS = 0.07
_LIT_S, _DWELL_S = 0.5, (1.2, 2.6)
_TREMOR = 0.004


def simulated(
    seed: Sequence[int], size: tuple[int, int] = (160, 120), habit: tuple[float, float] = (0, 0)
) -> Iterator[tuple[Image, Array]]:
    """Frames without end, each with its gaze. A wearer with a `habit` looks that far off a disc."""
    rng, (width, height) = np.random.default_rng(seed), size
    wall = cv2.resize(rng.uniform(40, 130, (9, 12, 3)), (2 * width, 2 * height)).astype(np.uint8)
    colours = rng.permutation(_COLOURS).tolist()
    # Each coordinate of each disc, and of the head, is the sum of two slow waves.
    rates, phases = rng.uniform(0.2, 0.8, (2, 5, 2)), rng.uniform(0, 2 * np.pi, (2, 5, 2))
    target, chosen_s, next_s = 0, 0.0, 0.0
    for time_s in (number / FPS for number in count()):
        if time_s >= next_s:
            target = (target + int(rng.integers(1, len(colours)))) % len(colours)
            chosen_s, next_s = time_s, time_s + rng.uniform(*_DWELL_S)
        *discs, head = np.sin(rates * time_s + phases).mean(0)
        left, top = ((0.5 + 0.3 * head) * size).astype(int)
        image = wall[top : top + height, left : left + width].copy()
        places = 0.5 + 0.42 * np.array(discs)
        for index in sorted(range(len(colours)), key=lambda index: index == target):
            middle = (16 * (places[index] * size - 0.5)).round().astype(int).tolist()
            radius = round(16 * _RADIUS * height)
            if index == target and time_s - chosen_s < _LIT_S:
                cv2.circle(image, middle, radius * 3 // 2, (255, 255, 255), -1, cv2.LINE_AA, 4)
            cv2.circle(image, middle, radius, colours[index], -1, cv2.LINE_AA, 4)
        yield image, places[target] + habit + rng.normal(0, _TREMOR, 2)


def write_simulation(
    folder: Path, recordings: int, seconds: float, seed: int, habit: tuple[float, float] = (0, 0)
) -> None:
    """Write simulated videos into `folder`, each with a CSV of its gaze."""
    for number in progress_bar(range(recordings), "simulating"):
        path = folder / f"simulated-{seed}-{number:04}.mp4"
        scene = islice(simulated([seed, number], habit=habit), round(seconds * FPS))
        with (
            video_writer(path) as draw,
            table(str(path.with_suffix(".csv")), ("frame", "x", "y")) as write,
        ):
            for frame, (image, (x, y)) in enumerate(scene):
                draw(image, frame / FPS)
                write({"frame": frame, "x": round(x, 4), "y": round(y, 4)})
