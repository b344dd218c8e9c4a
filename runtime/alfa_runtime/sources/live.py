"""A live camera, plugged in or on the network, which does not wait for whoever reads it."""

from contextlib import closing, suppress
from dataclasses import replace
from time import monotonic, sleep
from urllib.parse import urlsplit

import cv2

from alfa_runtime.common.base import AlfaError
from alfa_runtime.geometry.camera import Camera
from alfa_runtime.sources.frame import STALL_S, Frame, Frames, FramesLost, Source
from alfa_runtime.sources.reader_thread import latest_only, prefetch
from alfa_runtime.sources.video import Video

_USUAL_SIZE = 640, 480
"""A webcam's field of view changes with the size, so calibration and streams ask for the same."""
_RETRIES, _RETRY_S = 10, 0.05
"""Some cameras fail a few reads as they wake, or over a busy cable."""


def size_for(camera: Camera | None) -> tuple[int, int]:
    return (camera.width, camera.height) if camera else _USUAL_SIZE


def open_camera(name: int | str, camera: Camera | None) -> Source:
    capture = cv2.VideoCapture(name)
    if not capture.isOpened():
        raise AlfaError(f"camera {name} did not open. Is it plugged in, allowed and not in use?")
    width, height = size_for(camera)
    capture.set(cv2.CAP_PROP_FRAME_WIDTH, width)
    capture.set(cv2.CAP_PROP_FRAME_HEIGHT, height)
    return _live(_captured(capture), f"camera {name}", "Is it still plugged in?")


def open_address(address: str) -> Source:
    """A network camera. An address that serves a whole video gives all its frames."""
    parts = urlsplit(address)
    # The rest may hold a password or a token.
    name = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
    video = Video(parts.geturl(), name)
    if not video.live:
        return Source(prefetch(video.frames()), video.length, video.fps)
    return _live(_as_they_arrive(video.frames()), name, "Is it still on?")


def _live(captured: Frames, name: str, question: str) -> Source:
    def frames() -> Frames:
        with suppress(TimeoutError, FramesLost):
            yield from latest_only(captured, STALL_S)
        raise FramesLost(f"{name} stopped sending frames. {question}")

    return Source(frames(), None)


def _as_they_arrive(frames: Frames) -> Frames:
    """Stamp frames with their arrival, since FFmpeg invents times for cameras that send none."""
    start = monotonic()
    with closing(frames):
        for frame in frames:
            yield replace(frame, time_s=monotonic() - start)


def _captured(capture: cv2.VideoCapture) -> Frames:
    start, failures = monotonic(), 0
    try:
        while failures < _RETRIES:
            if (image := capture.read()[1]) is None:
                failures += 1
                sleep(_RETRY_S)
            else:
                failures = 0
                yield Frame(image, monotonic() - start)
    finally:
        capture.release()
