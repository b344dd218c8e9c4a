"""The jobs that need no torch. Each gets ready, and returns the turn that is timed."""

import sys
from collections import deque
from contextlib import suppress
from functools import partial
from importlib.resources import files
from itertools import cycle, islice, repeat
from pathlib import Path

import numpy as np
from worker import frame_by_frame, looped

from alfa_runtime import Camera, EgoGaze, FaceGaze
from alfa_runtime.face.bundle import FaceBundle
from alfa_runtime.face.detect import Detector, FaceFinder
from alfa_runtime.geometry.camera import camera_for
from alfa_runtime.geometry.head import CROP_PX, head_pose
from alfa_runtime.geometry.normalise import Normalisation
from alfa_runtime.kinds import open_bundle, open_rows
from alfa_runtime.sources import open_source
from alfa_runtime.tools.bench import step

DEMO = Path(str(files("alfa_sdk") / "assets" / "demo"))
CAMERA, SCREEN = DEMO / "camera.json", DEMO / "screen.json"


def help_imports():
    def turn():
        from alfa_sdk.cli import main

        sys.argv = ["alfa", "--help"]
        with suppress(SystemExit):
            main()
        return {"torch": sum(name.partition(".")[0] == "torch" for name in sys.modules)}

    return turn


def decode(source):
    return lambda: deque(open_source(source).frames, 0)


def detect(video, number):
    find = Detector()

    def search(frame, _):
        assert find(frame), "no face was found"

    return frame_by_frame(search, looped(video), number)


def normalise(video, number):
    """The head's pose and the patch, for each face, from the first frame's landmarks."""
    first, view = next(looped(video)), Normalisation()
    camera, detections = camera_for(first, None), FaceFinder()(first)
    assert detections, "no face was found"

    def patches(frame, _):
        for detection in detections:
            view.patch(frame, camera, head_pose(detection.landmarks, camera))

    return frame_by_frame(patches, looped(video), number)


def network(bundle, landmarks, number):
    opened, picture = open_bundle(bundle).gaze_runner(), open_bundle(bundle).probes()[0]
    if landmarks:
        opened, picture = FaceBundle(bundle).landmarks(), np.resize(picture, (CROP_PX, CROP_PX, 3))
    return frame_by_frame(lambda picture, _: step(opened, picture), repeat(picture), number)


def face(bundle, video, faces, number, held=0):
    """Pixels in, points on the screen out. A frame that loses a face would be quick, and fails."""
    camera = Camera.load(CAMERA)
    fits = next(looped(video)).shape[:2] == (camera.height, camera.width)
    tracker = FaceGaze(bundle, camera=camera if fits else None, screen=SCREEN, backend="cpu")

    def whole(frame, time_s):
        points = sum(each.screen_point is not None for each in tracker(frame, time_s))
        assert points == faces, f"{points} points on the screen for {faces} faces, at {time_s} s"

    return frame_by_frame(whole, _frames(video, held), number)


def ego(bundle, video, number, held=0):
    return frame_by_frame(EgoGaze(bundle, backend="cpu"), _frames(video, held), number)


def switch(bundle, profile):
    stream = open_rows(bundle, backend="cpu").gaze
    return partial(stream.use_profile, profile)


def score(model, data):
    from alfa_sdk.kinds import evaluate, model_class
    from alfa_sdk.models.protocol import EvalOptions

    if embedded := model == "embedded":
        model_class("face")  # So that torch's import is not timed.
    desk = (
        (CAMERA, SCREEN) if embedded or open_bundle(model).manifest.kind == "face" else (None, None)
    )
    options = EvalOptions(None, *desk)
    return lambda: {"score": evaluate(None if embedded else Path(model), Path(data), options)}


def _frames(video, held):
    """With `held`, that many are decoded first, so that nothing runs between frames."""
    return cycle(list(islice(looped(video), held))) if held else looped(video)
