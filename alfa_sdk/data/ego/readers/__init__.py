"""A reader for each format of recording. Register a new one in `recordings_in`."""

import logging
from collections import Counter
from pathlib import Path

from alfa_runtime.common.base import AlfaError
from alfa_runtime.common.overwrite import is_output
from alfa_sdk.data.ego.readers.ego4d import ego4d
from alfa_sdk.data.ego.readers.egoexo4d import egoexo4d
from alfa_sdk.data.ego.readers.egtea import egtea
from alfa_sdk.data.ego.readers.neon import neon
from alfa_sdk.data.ego.readers.plain import plain
from alfa_sdk.data.ego.readers.tobii import tobii
from alfa_sdk.data.ego.recording import Recording

_VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm")

_log = logging.getLogger(__name__)


def recordings_in(path: Path) -> list[Recording]:
    """The recordings at `path`: a video, or a folder that is searched recursively."""
    if not path.exists():
        raise AlfaError(f"{path} does not exist. Give a recording, or a folder of them.")
    root = path.absolute()
    near = sorted(filter(_is_video, root.rglob("*") if root.is_dir() else root.parent.iterdir()))
    crowds = Counter(video.parent for video in near)
    found: dict[Path, Recording] = {}
    bare = []
    for video in near if root.is_dir() else filter(_is_video, [root]):
        device = tobii(video) or neon(video) or egoexo4d(video)
        if (
            each := device
            or plain(video, crowds[video.parent] == 1)
            or egtea(video)
            or ego4d(video)
        ):
            found[each.video] = each
        else:
            bare.append(video)
    if not found:
        raise AlfaError(
            f"there is no video with gaze in {path}. Give EGTEA Gaze+, Ego4D, Ego-Exo4D, Tobii "
            "Glasses 3, Pupil Labs Neon, or a video with a CSV of the same name: time_s,x,y. "
            "What alfa run wrote does not count."
        )
    if bare:
        _log.warning("Videos with no gaze are left out: %d, such as %s.", len(bare), bare[0])
    return list(found.values())


def _is_video(path: Path) -> bool:
    return (
        path.suffix.lower() in _VIDEO_SUFFIXES
        and not path.name.startswith(".")
        and path.is_file()
        and not is_output(path, "overlay")
    )
