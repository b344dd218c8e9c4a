"""The many ways to hand over photos and their targets, as one list."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path, PureWindowsPath

import cv2
import numpy as np

from alfa_runtime.common.base import AlfaError, Array, Colour, Image, PathLike
from alfa_runtime.common.table import plain_name, read_table
from alfa_runtime.sources import is_photo, open_source, photos_in, read_photo
from alfa_runtime.sources.frame import as_bgr

Photos = PathLike | Iterable[PathLike | Image]
Targets = PathLike | Mapping[str, Sequence[float]] | Sequence[Sequence[float]] | Array

MOST_PHOTOS = 1000
MOST_HELD_GB = 2
"""Of arrays from an iterator, which would all have to be kept here."""
_VIDEO_FRAMES, _VIDEO_SIDE_PX = 20, 1920


@dataclass(frozen=True)
class Photo:
    name: str
    content: Path | Image
    target: tuple[float, float] | None = None
    optional: bool = False
    """A video's frame, which nobody chose: it may be passed over."""

    def read(self, color: Colour = "bgr", mirrored: bool = False) -> Image:
        """Decode to unmirrored BGR. `color` is the channel order if the content is an array."""
        if isinstance(self.content, Path):
            return as_bgr(read_photo(self.content), mirrored=mirrored)
        return as_bgr(self.content, "bgr" if self.optional else color, mirrored)


def collect_photos(
    photos: Photos, targets: Targets | None = None, most: int | None = None
) -> list[Photo]:
    """List photos with their targets, without decoding files. Named targets filter a folder."""
    folder = False
    if isinstance(photos, str | os.PathLike):
        path = Path(photos)
        if not path.exists():
            raise AlfaError(f"{path} does not exist. Give a folder of photos, or a video.")
        if not (folder := path.is_dir()) and not is_photo(path):
            if targets is not None:
                raise AlfaError(
                    f"targets belong to photos, and {path} is a video. Save its frames."
                )
            return _video_frames(path)
        photos = photos_in(path) if folder else [path]
    elif isinstance(photos, np.ndarray) and photos.ndim == 3:
        photos = [photos]
    elif isinstance(photos, Iterator):
        photos = _within_memory(photos)
    listed = [
        Photo(str(each), Path(each))
        if isinstance(each, str | os.PathLike)
        else Photo(f"photo {n}", each)
        for n, each in enumerate(photos if folder or not most else islice(photos, most + 1), 1)
    ]
    if not listed:
        raise AlfaError("no photos were given. About five are needed.")
    if isinstance(targets, str | os.PathLike):
        targets = read_targets(targets)
    if isinstance(targets, Mapping):
        listed = _by_name(listed, targets, folder)
    elif targets is not None:
        listed = _in_order(listed, list(targets), folder)
    if most and len(listed) > most:
        raise AlfaError(f"there are more than {most} photos. Pick some of them.")
    return listed


def _within_memory(photos: Iterator[PathLike | Image]) -> Iterator[PathLike | Image]:
    held = 0
    for each in photos:
        held += getattr(each, "nbytes", 0)
        if held > MOST_HELD_GB * 10**9:
            raise AlfaError(
                f"the arrays come to more than {MOST_HELD_GB} GB. Give fewer, or their files."
            )
        yield each


def _video_frames(video: Path) -> list[Photo]:
    """Evenly spaced frames. Every other one is dropped whenever there are too many."""
    frames: list[Photo] = []
    step = 1
    for index, frame in enumerate(open_source(video).frames):
        if index % step == 0:
            frames.append(Photo(str(video), _shrunk(frame.image), optional=True))
        if len(frames) > _VIDEO_FRAMES:
            frames, step = frames[::2], step * 2
    return frames


def _shrunk(image: Image) -> Image:
    scale = _VIDEO_SIDE_PX / max(image.shape)
    if scale >= 1:
        return image
    size = [max(round(scale * side), 1) for side in image.shape[1::-1]]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def _in_order(photos: list[Photo], targets: list[Sequence[float]], folder: bool) -> list[Photo]:
    if len(targets) != len(photos):
        raise AlfaError(
            f"there are {len(photos)} photos and {len(targets)} targets. Give one each."
        )
    names = [photo.name for photo in photos]
    if folder and names != sorted(names):
        raise AlfaError(
            "these photos sort one way by letter and another by number, so a list of targets is "
            "ambiguous. Give a list of paths, or targets by file name."
        )
    return [_labelled(photo, target) for photo, target in zip(photos, targets, strict=True)]


def _by_name(
    photos: list[Photo], targets: Mapping[str, Sequence[float]], folder: bool
) -> list[Photo]:
    files: dict[str, list[Photo]] = {}
    for photo in photos:
        files.setdefault(plain_name(Path(photo.name).name), []).append(photo)
    found: dict[str, Photo] = {}
    for name, target in targets.items():
        alike = files.get(plain_name(Path(name).name), [])
        alike = [photo for photo in alike if Path(photo.name).name == name] or alike
        if len(alike) > 1 or (alike and alike[0].name in found):
            raise AlfaError(f"the name {name} is ambiguous. Give each photo a name of its own.")
        if alike:
            found[alike[0].name] = _labelled(alike[0], target)
        elif folder:
            raise AlfaError(
                f"{name} has a target, but is not among the photos. Add it, or drop its row."
            )
    if not folder and (bare := [photo.name for photo in photos if photo.name not in found]):
        raise AlfaError(f"{bare[0]} has no target. Add one, or leave the photo out.")
    return [found[photo.name] for photo in photos if photo.name in found]


def as_point(point: Sequence[float], name: str) -> tuple[float, float]:
    try:
        x, y = map(float, point)
    except (TypeError, ValueError) as error:
        raise AlfaError(f"{name} is not two numbers. Give (x, y).") from error
    return x, y


def _labelled(photo: Photo, target: Sequence[float]) -> Photo:
    x, y = as_point(target, f"the target of {photo.name}")
    if not (0 <= x <= 1 and 0 <= y <= 1):
        raise AlfaError(
            f"the target of {photo.name}, ({x:g}, {y:g}), is outside the screen. "
            "Give fractions from 0 to 1, from the top left."
        )
    return replace(photo, target=(x, y))


def read_targets(path: PathLike) -> dict[str, tuple[float, float]]:
    """Read a `targets.csv`: each file's name, and its (x, y)."""
    table = read_table(path, ("file", "x", "y"))
    points = np.c_[table.numbers("x"), table.numbers("y")].tolist()
    targets: dict[str, tuple[float, float]] = {}
    for row, (file, (x, y)) in enumerate(zip(table.columns["file"], points, strict=True)):
        name = PureWindowsPath(file).name
        if not name or np.isnan(x + y):
            raise table.error(row, "it needs a file, an x and a y, such as 01.jpg, 0.1 and 0.9.")
        if targets.setdefault(name, (x, y)) != (x, y):
            raise table.error(row, f"{name} has a second, other target. Keep one.")
    return targets
