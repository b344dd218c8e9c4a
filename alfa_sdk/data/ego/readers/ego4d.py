"""Ego4D: `gaze/<uid>.csv`, with `<uid>.mp4` in a folder beside it."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from alfa_runtime.common.files import read_file
from alfa_runtime.common.table import read_table
from alfa_sdk.data.ego.recording import Recording, Track

_COLUMNS = "component_timestamp_s", "norm_pos_x", "norm_pos_y"


def ego4d(video: Path) -> Recording | None:
    for folder in video.parents[:3]:
        if (path := folder / "gaze" / f"{video.stem}.csv").exists():
            return Recording(video, video, partial(_track, path))
    return None


def _track(path: Path, recording: Recording) -> Track:
    """Read the gaze. Ego4D's y runs upward."""
    table = read_table(path, _columns(path))
    times_s, x, y = map(table.numbers, table.columns)
    return Track(times_s, np.c_[x, 1 - y])


def _columns(path: Path) -> Sequence[str]:
    """The time, x and y columns. If named otherwise, they are the second, sixth and seventh."""
    text = read_file(path)[:4096].decode("utf-8-sig", "replace").strip().lower()
    names = re.split(r"[,;\t]", text.partition("\n")[0])
    return _COLUMNS if _COLUMNS[1] in text or len(names) < 7 else (names[1], names[5], names[6])
