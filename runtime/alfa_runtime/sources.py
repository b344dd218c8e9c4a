"""Frames from a video, a photo, a folder of photos or a camera, one at a time."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from time import monotonic

import cv2
import numpy as np

from alfa_runtime.arrays import Image
from alfa_runtime.errors import AlfaError
from alfa_runtime.files import PathLike, read_file

PHOTO_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff")
_UNREAD_SUFFIXES = (".heic", ".heif")
"""Photos all the same: passing over them in silence would lose them."""
_INDEXED_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi")
"""Containers that state how many frames they hold."""
_USUAL_FPS = 30.0


@dataclass(frozen=True)
class Frame:
    image: Image
    time_s: float
    file: str | None = None
    """A photo's name."""


@dataclass(frozen=True)
class Source:
    frames: Iterator[Frame]
    length: int | None
    fps: float = _USUAL_FPS


@dataclass(frozen=True)
class VideoFacts:
    frames: int
    """0 if the file does not say."""
    fps: float
    size: tuple[int, int]


def open_source(source: PathLike) -> Source:
    """A whole number that names no file is a camera."""
    path = Path(source)
    if path.is_dir() or is_photo(path):
        photos = photos_in(path) if path.is_dir() else [path]
        frames = (
            Frame(read_photo(photo), index / _USUAL_FPS, photo.name)
            for index, photo in enumerate(photos)
        )
        return Source(frames, len(photos))
    if path.exists():
        return open_video(path)
    if str(source).isdecimal():
        return _camera(int(str(source)))
    raise AlfaError(
        f"{source} does not exist. Give a video, a photo, a folder or a camera's number."
    )


def is_photo(path: Path) -> bool:
    return path.suffix.lower() in PHOTO_SUFFIXES + _UNREAD_SUFFIXES


def photos_in(folder: Path) -> list[Path]:
    """In the order of a file manager: 2.jpg comes before 10.jpg. Other files are passed over."""

    def order(path: Path) -> list[str]:
        parts = re.split(r"(\d+)", path.name.lower())
        return [part.zfill(20) if part.isdecimal() else part for part in parts]

    photos = [path for path in folder.iterdir() if is_photo(path) and not path.name.startswith(".")]
    if not photos:
        raise AlfaError(
            f"there are no photos in {folder}. They end in {', '.join(PHOTO_SUFFIXES)}."
        )
    return sorted(sorted(photos), key=order)


def read_photo(path: PathLike) -> Image:
    """Upright as its EXIF tag says, in 8-bit BGR."""
    content = np.frombuffer(read_file(path), np.uint8)
    image = cv2.imdecode(content, cv2.IMREAD_COLOR) if content.size else None
    if image is None:
        raise AlfaError(f"{path} is cut off, or is not a picture. Save it again as JPEG or PNG.")
    return image


def video_facts(path: Path) -> VideoFacts:
    return _open(path)[1]


def _open(path: Path) -> tuple[cv2.VideoCapture, VideoFacts]:
    capture = cv2.VideoCapture(str(path.resolve()))
    if not capture.isOpened():
        raise _unreadable(path)
    stated = cv2.CAP_PROP_FRAME_COUNT, cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT
    frames, width, height = (int(capture.get(each)) for each in stated)
    return capture, VideoFacts(max(frames, 0), _fps(capture), (width, height))


def _unreadable(path: Path) -> AlfaError:
    return AlfaError(f"{path} is cut off, or is not a video. Copy or record it again.")


def open_video(path: Path, first: int = 0) -> Source:
    """From the frame numbered `first` on."""
    capture, facts = _open(path)
    stated, fps = facts.frames, facts.fps

    def frames() -> Iterator[Frame]:
        read, time_s = first, 0.0
        if first:
            capture.set(cv2.CAP_PROP_POS_FRAMES, first)
        for image in _images(capture):
            read, time_s = read + 1, capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            yield Frame(image, time_s)
        # A trimmed video also shows fewer frames than it states, but it still holds them all.
        early = (
            path.suffix.lower() in _INDEXED_SUFFIXES and max(read, time_s * fps + 1) < stated - 1
        )
        if not read or (early and _packets(path) < stated):
            raise _unreadable(path)

    return Source(frames(), stated or None, fps)


def _camera(number: int) -> Source:
    capture = cv2.VideoCapture(number)
    if not capture.isOpened():
        raise AlfaError(f"camera {number} did not open. Is it plugged in, allowed and not in use?")

    def frames() -> Iterator[Frame]:
        start = monotonic()
        for image in _images(capture):
            yield Frame(image, monotonic() - start)

    return Source(frames(), None, _fps(capture))


def _fps(capture: cv2.VideoCapture) -> float:
    fps = capture.get(cv2.CAP_PROP_FPS)
    return fps if 0 < fps < 1000 else _USUAL_FPS


def _images(capture: cv2.VideoCapture) -> Iterator[Image]:
    try:
        while (image := capture.read()[1]) is not None:
            yield image
    finally:
        capture.release()


def _packets(path: Path) -> int:
    undecoded = cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG, [cv2.CAP_PROP_FORMAT, -1])
    return next(packets for packets in count() if not undecoded.grab())
