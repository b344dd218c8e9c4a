"""Usage: python examples/dwell_click.py BUNDLE SOURCE --screen F [--camera F] [--seconds 0.8]

Prints a click wherever the gaze rests. SOURCE is a video, or a camera's number.
"""

import argparse
import math
from contextlib import suppress

import numpy as np

from alfa_runtime import AlfaError, FaceGaze, Screen, frames_of

Point = tuple[float, float]

LONGEST_GAP_S = 1.0
"""Eyes that are shut or unseen for longer than this start the dwell again."""


class Dwell:
    """Clicks once when the gaze has stayed within `radius_mm` of its own mean for `seconds`."""

    def __init__(self, screen: Screen, seconds: float = 0.8, radius_mm: float = 25) -> None:
        self._size_mm = np.array([screen.width_mm, screen.height_mm])
        self._seconds, self._radius_mm = seconds, radius_mm
        self._centre, self._count = np.full(2, math.inf), 0
        self._held_s, self._seen_s = 0.0, -math.inf
        self._paused = self._clicked = False

    def __call__(self, point: Point | None, time_s: float) -> Point | None:
        """Where to click now, if anywhere. Give None in a blink: it stops the clock, no more."""
        if point is None:
            self._paused = True
            return None
        elapsed_s, self._seen_s = time_s - self._seen_s, time_s
        if np.linalg.norm((point - self._centre) * self._size_mm) > self._radius_mm:
            self._centre, self._count = np.array(point, float), 0
            self._held_s, self._clicked = 0, False
        elif elapsed_s > LONGEST_GAP_S:
            self._held_s = 0
        elif not self._paused:
            self._held_s += elapsed_s
        self._paused = False
        if self._clicked:
            return None
        self._count += 1
        self._centre += (point - self._centre) / self._count
        x, y = self._centre.tolist()
        self._clicked = self._held_s >= self._seconds and 0 <= x <= 1 and 0 <= y <= 1
        return (x, y) if self._clicked else None


def watch(bundle: str, source: str, screen: str, camera: str | None, seconds: float) -> None:
    display = Screen.load(screen)
    dwell = Dwell(display, seconds)
    with FaceGaze(bundle, screen=display, camera=camera) as tracker:
        for frame in frames_of(source, tracker.camera):
            faces = tracker(frame.image, time_s=frame.time_s)
            user = faces[0] if faces else None  # The nearest.
            point = user.screen_point if user and not user.blinking else None
            if click := dwell(point, frame.time_s):
                x, y = click[0] * display.width_px, click[1] * display.height_px
                print(f"{frame.time_s:.2f} s: click at {x:.0f} {y:.0f} px", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("bundle", "source", "--camera"):
        parser.add_argument(name)
    parser.add_argument("--screen", required=True)
    parser.add_argument("--seconds", type=float, default=0.8)
    try:
        with suppress(KeyboardInterrupt):
            watch(**vars(parser.parse_args()))
    except AlfaError as error:
        parser.exit(2, f"error: {error}\n")


if __name__ == "__main__":
    main()
