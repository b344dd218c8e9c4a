"""EGTEA Gaze+: `cropped_clips/<session>/<clip>.mp4`, and SMI BeGaze's `gaze_data/<session>.txt`."""

import re
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from alfa_runtime.common.base import AlfaError, Array
from alfa_runtime.common.table import read_table
from alfa_sdk.data.ego.recording import Recording, Track

_FPS = 24
_SIZE_PX = 1280, 960
_COLUMNS = [f"{eye} {name}" for eye in "bl" for name in ("por x [px]", "por y [px]", "event info")]


def egtea(video: Path) -> Recording | None:
    """Recognise a clip, or a whole session's video, by the gaze file of its session."""
    clip = re.fullmatch(r"(.+?)(?:-\d+-\d+-F(\d+)-F\d+)?", video.stem)
    assert clip
    for folder in video.parents[:3]:
        if (path := folder / "gaze_data" / f"{clip[1]}.txt").exists():
            return Recording(video, path, partial(_track, path, int(clip[2] or 1) - 1))
    return None


def _track(path: Path, first: int, recording: Recording) -> Track:
    frames, points, fixation = _session(path)
    own = (first <= frames) & (frames < first + recording.frames)
    return Track((frames[own] - first) / recording.fps, points[own], fixation[own])


@lru_cache(maxsize=128)
def _session(path: Path) -> tuple[Array, Array, Array]:
    """Frame numbers, and for each the mean of its rows, and whether they are all of a fixation."""
    table = read_table(path, ("time", "frame"), _COLUMNS)
    columns = next((c for c in (_COLUMNS[:3], _COLUMNS[3:]) if set(c) <= set(table.columns)), None)
    if columns is None:
        raise AlfaError(f"{path} has no point of regard, or no events. Export both from BeGaze.")
    x, y, event = columns
    points = np.c_[table.numbers(x), table.numbers(y)] / _SIZE_PX
    events = np.array(table.columns[event])
    tracked = np.isin(events, ("Fixation", "Saccade")) & np.isfinite(points).all(1) & points.any(1)
    numbers = np.zeros(len(events), int)
    for row, cell in enumerate(table.columns["frame"]):
        if not re.fullmatch(r"\d+|(\d+:){3}\d+", cell):
            raise table.error(row, f'the frame is "{cell}". It is a number, or h:m:s:f.')
        units = 1, _FPS, 60 * _FPS, 3600 * _FPS
        numbers[row] = sum(
            int(n) * unit for n, unit in zip(cell.split(":")[::-1], units, strict=False)
        )

    frames, owner = np.unique(numbers, return_inverse=True)
    rows, sums = np.zeros((len(frames), 1)), np.zeros((len(frames), 2))
    np.add.at(rows, owner[tracked], 1)
    np.add.at(sums, owner[tracked], points[tracked])
    others = np.bincount(owner, tracked & (events != "Fixation"))
    return frames, sums / np.where(rows, rows, np.nan), others == 0
