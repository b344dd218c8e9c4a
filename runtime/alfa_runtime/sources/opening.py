"""A source of any kind, by its path or number."""

import re
from dataclasses import replace
from pathlib import Path

from alfa_runtime.camera import Camera
from alfa_runtime.errors import AlfaError
from alfa_runtime.files import PathLike
from alfa_runtime.sources.ahead import ahead
from alfa_runtime.sources.decode import read_photo
from alfa_runtime.sources.live import open_address, open_camera
from alfa_runtime.sources.photos import is_photo, photos_in
from alfa_runtime.sources.source import USUAL_FPS, Frame, Frames, Source
from alfa_runtime.sources.video import open_video

_ADDRESS = re.compile(r"(https?|rtsps?|rtmps?)://", re.IGNORECASE)


def frames_of(source: PathLike | int, camera: Camera | PathLike | None = None) -> Frames:
    """The frames of a video, a photo, a folder of photos, or a camera: its number or address.

    A file's frames all come, in order, decoded a few ahead on another thread. A camera gives its
    newest frame, so a slow loop skips frames and never lags. If a camera is lost or a video is
    damaged, this raises AlfaError, after the frames that could be read.

    The source is opened for the first frame, and released when the generator is closed or dropped.
    A plugged-in camera is asked for the size that `camera` describes, or else for 640 x 480.
    """
    lens = None if camera is None else Camera.load(camera)
    yield from open_source(source, lens, decode_ahead=True).frames


def open_source(
    source: PathLike | int, camera: Camera | None = None, *, decode_ahead: bool = False
) -> Source:
    """A whole number that names no file is a camera, and so is a device such as /dev/video0."""
    if isinstance(source, int) or (str(source).isdecimal() and not Path(source).exists()):
        return open_camera(int(str(source)), camera)
    if _ADDRESS.match(str(source)):
        return open_address(str(source))
    if Path(source).is_char_device():
        return open_camera(str(source), camera)
    stored = _open_path(Path(source))
    return replace(stored, frames=ahead(stored.frames)) if decode_ahead else stored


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
