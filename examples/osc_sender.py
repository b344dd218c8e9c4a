"""Usage: python examples/osc_sender.py BUNDLE SOURCE [--screen F] [--camera F] [--port N]

Sends gaze to Unity or another engine over OSC: to this machine, or to --host. Needs python-osc.

All is converted to Unity's conventions. Points are fractions from the BOTTOM left, as in a
viewport. Rays are in metres, in the real camera's left-handed axes: x right, y UP, z forward.
"""

import argparse
import json
from contextlib import suppress
from pathlib import Path

import numpy as np
from pythonosc.udp_client import SimpleUDPClient

from alfa_runtime import AlfaError, EgoGaze, Face, FaceGaze, Gaze, frames_of

Messages = dict[str, list[float]]

Y_UP = np.array([1.0, -1.0, 1.0])


def ray(origin_mm: np.ndarray, direction: np.ndarray) -> list[float]:
    return [*(origin_mm * Y_UP / 1000).tolist(), *(direction * Y_UP).tolist()]


def of_faces(faces: list[Face]) -> Messages:
    user = faces[0] if faces else None  # The nearest.
    if user is None or not user.eyes_visible:
        return {"/alfa/tracked": [0]}
    messages = {"/alfa/tracked": [1], "/alfa/blinking": [int(user.blinking)]}
    messages["/alfa/ray"] = ray(user.origin, user.direction)
    if user.screen_point:
        messages["/alfa/point"] = [user.screen_point[0], 1 - user.screen_point[1]]
    return messages


def of_wearer(gaze: Gaze) -> Messages:
    messages = {"/alfa/tracked": [1], "/alfa/point": [gaze.x, 1 - gaze.y]}
    if gaze.direction is not None:
        messages["/alfa/ray"] = ray(np.zeros(3), gaze.direction)
    return messages


def send(
    bundle: str, source: str, screen: str | None, camera: str | None, host: str, port: int
) -> None:
    if json.loads(Path(bundle, "manifest.json").read_bytes())["kind"] == "ego":
        tracker, describe = EgoGaze(bundle, camera=camera), of_wearer
    else:
        tracker, describe = FaceGaze(bundle, camera=camera, screen=screen), of_faces
    with tracker, SimpleUDPClient(host, port) as client:
        for frame in frames_of(source, tracker.camera):
            for address, values in describe(tracker(frame.image, time_s=frame.time_s)).items():
                client.send_message(address, values)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("bundle", "source", "--screen", "--camera"):
        parser.add_argument(name)
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=9000)
    try:
        with suppress(KeyboardInterrupt):
            send(**vars(parser.parse_args()))
    except (AlfaError, OSError) as error:
        parser.exit(2, f"error: {error}\n")


if __name__ == "__main__":
    main()
