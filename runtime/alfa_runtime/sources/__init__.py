"""Frames from a video, a photo, a folder of photos or a camera, one at a time."""

import re
from collections.abc import Generator
from dataclasses import replace
from pathlib import Path

from alfa_runtime.common.base import AlfaError, PathLike
from alfa_runtime.geometry.camera import Camera
from alfa_runtime.sources.frame import USUAL_FPS, Frame, Source
from alfa_runtime.sources.live import open_address, open_camera
from alfa_runtime.sources.photos import is_photo, photos_in, read_photo
from alfa_runtime.sources.reader_thread import prefetch
from alfa_runtime.sources.video import open_video

_ADDRESS = re.compile(r"(https?|rtsps?|rtmps?)://", re.IGNORECASE)


def frames_of(
    source: PathLike | int, camera: Camera | PathLike | None = None
) -> Generator[Frame, None, None]:
    """Yield the frames of a camera, a video, a photo or a folder of photos.

    A file gives every frame in order, decoded a little ahead on another thread. A camera gives its
    newest frame, so a slow loop skips frames and never lags. The source is opened for the first
    frame, and released when the loop ends or the generator is closed.

    Args:
        source: A path, or a camera's number, device or address (`http://`, `rtsp://` or
            `rtmp://`, or their forms with `s`).
        camera: A `Camera` or its file. A plugged-in camera is asked for that size, or else for
            640 x 480.

    Raises:
        AlfaError: The source cannot be opened. Or, after the frames that could be read, a camera
            has sent nothing for five seconds or a video is damaged.
    """
    lens = None if camera is None else Camera.load(camera)
    yield from open_source(source, lens, decode_ahead=True).frames


def open_source(
    source: PathLike | int, camera: Camera | None = None, *, decode_ahead: bool = False
) -> Source:
    """Open a path, an address or a camera. A number is a camera, unless a file has that name."""
    if isinstance(source, int) or (str(source).isdecimal() and not Path(source).exists()):
        return open_camera(int(str(source)), camera)
    if _ADDRESS.match(str(source)):
        return open_address(str(source))
    if Path(source).is_char_device():
        return open_camera(str(source), camera)
    stored = _open_path(Path(source))
    return replace(stored, frames=prefetch(stored.frames)) if decode_ahead else stored


def _open_path(path: Path) -> Source:
    if not path.exists():
        raise AlfaError(
            f"{path} does not exist. Give a video, a photo, a folder, or a camera's number or "
            "address."
        )
    if not (path.is_dir() or is_photo(path)):
        return open_video(path)
    photos = photos_in(path) if path.is_dir() else [path]
    frames = (
        Frame(read_photo(photo), index / USUAL_FPS, photo.name)
        for index, photo in enumerate(photos)
    )
    return Source(frames, len(photos))
