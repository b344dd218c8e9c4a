"""Pupil Labs Neon: a native recording, or the cloud's export of one."""

from functools import partial
from pathlib import Path

import numpy as np

from alfa_runtime.common.base import AlfaError, needs
from alfa_runtime.common.table import read_table
from alfa_sdk.data.ego.recording import Recording, Track

_TIME, _X, _Y = "timestamp [ns]", "gaze x [px]", "gaze y [px]"


def neon(video: Path) -> Recording | None:
    folder = video.parent
    if video.name.startswith("Neon Scene Camera") and video.with_suffix(".time").exists():
        return Recording(video, folder, _native)
    if (folder / "world_timestamps.csv").exists() and (folder / "gaze.csv").exists():
        return Recording(video, folder, partial(_exported, folder))
    return None


def _native(recording: Recording) -> Track:
    """Read Neon's own files. Each part of a recording has its own video and frame times."""
    with needs("pupil-labs-neon-recording", "reading Neon's own files"):
        from pupil_labs.neon_recording import NeonRecording
    try:
        native = NeonRecording(recording.session)
        times, points = np.array(native.gaze.time), np.array(native.gaze.point, float)
        start = np.fromfile(recording.video.with_suffix(".time"), "<i8", count=1)[0]
        if any(recording.session.glob("worn*.raw")):
            points[np.array(native.worn.sample(times).worn) == 0] = np.nan
    except (NeonRecording.SensorError, IndexError) as error:
        raise AlfaError(
            f"{recording.session} has no gaze, or is cut off. Copy it again."
        ) from error
    return Track((times - start) / 1e9, points / recording.size)


def _exported(folder: Path, recording: Recording) -> Track:
    start = read_table(folder / "world_timestamps.csv", [_TIME]).numbers(_TIME)[0]
    table = read_table(folder / "gaze.csv", (_TIME, _X, _Y), ("worn", "blink id", "fixation id"))
    points, fixation = np.c_[table.numbers(_X), table.numbers(_Y)] / recording.size, None
    if "worn" in table.columns:
        points[np.isin(np.char.lower(table.columns["worn"]), ("0", "0.0", "false"))] = np.nan
    if "blink id" in table.columns:
        points[np.isfinite(table.numbers("blink id"))] = np.nan
    if "fixation id" in table.columns and any(table.columns["fixation id"]):
        fixation = np.isfinite(table.numbers("fixation id"))
    return Track((table.numbers(_TIME) - start) / 1e9, points, fixation)
