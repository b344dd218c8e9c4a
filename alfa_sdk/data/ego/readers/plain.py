"""Any video, with a CSV of the same name: `time_s` or `frame`, `x`, `y`, and maybe `fixation`."""

from functools import partial
from pathlib import Path

import numpy as np

from alfa_runtime.common.base import AlfaError
from alfa_runtime.common.overwrite import is_output
from alfa_runtime.common.table import read_table
from alfa_runtime.ego.output import EgoRows
from alfa_sdk.data.ego.recording import Recording, Track

_YES, _NO = ("1", "1.0", "true", "yes"), ("0", "0.0", "false", "no", "")


def plain(video: Path, alone: bool) -> Recording | None:
    """Recognise a video by a CSV of its name or, if it is `alone` in its folder, `gaze.csv`."""
    for stem in (video.stem, "gaze") if alone else (video.stem,):
        for suffix in (".csv", ".CSV"):
            if (path := video.with_name(stem + suffix)).is_file() and not is_output(path, "table"):
                return Recording(video, video, partial(_track, path))
    return None


def _track(path: Path, recording: Recording) -> Track:
    table = read_table(path, ("x", "y"), ("time_s", "frame", "fixation", *EgoRows.columns))
    if set(EgoRows.columns) < set(table.columns):
        raise AlfaError(f"{path} holds a model's outputs, from alfa run. Give the recorded gaze.")
    if "time_s" in table.columns:
        times_s = table.numbers("time_s")
    elif "frame" in table.columns:
        times_s = table.numbers("frame") / recording.fps
    else:
        raise AlfaError(f"{path} has no time. Add a column time_s, or frame, counted from 0.")
    length_s = recording.frames / recording.fps
    if not ((times_s > -1) & (times_s <= length_s)).sum() > len(times_s) / 50:
        raise AlfaError(
            f"the times in {path} lie outside its video, which lasts {length_s:.1f} s. "
            "Give seconds from its first frame."
        )
    points = np.c_[table.numbers("x"), table.numbers("y")]
    if (abs(points) > 2).sum() > np.isfinite(points).sum() / 2:
        raise AlfaError(f"x and y in {path} look like pixels. Give fractions from the top left.")
    if not any(table.columns.get("fixation", ())):
        return Track(times_s, points)
    flags = np.char.lower(table.columns["fixation"])
    if len(unclear := np.flatnonzero(~np.isin(flags, _YES + _NO))):
        raise table.error(int(unclear[0]), f'fixation is "{flags[unclear[0]]}". Write 1 or 0.')
    return Track(times_s, points, np.isin(flags, _YES))
