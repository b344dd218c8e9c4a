"""Ego4D: `gaze/<uid>.csv`, with `<uid>.mp4` in a folder beside it."""

from functools import partial
from pathlib import Path

import numpy as np

from alfa_runtime.errors import AlfaError
from alfa_sdk.data.ego.recording import Recording
from alfa_sdk.data.ego.track import Track


def ego4d(video: Path) -> Recording | None:
    for folder in video.parents[:3]:
        if (path := folder / "gaze" / f"{video.stem}.csv").exists():
            return Recording(video, video, partial(_track, path))
    return None


def _track(path: Path, recording: Recording) -> Track:
    """Its columns go by number, and its y runs upward."""
    try:
        rows = np.genfromtxt(path, delimiter=",", skip_header=1, usecols=(1, 5, 6), ndmin=2)
    except ValueError as error:
        raise AlfaError(
            f"{path} is not Ego4D's, which has seven columns. Put a plain CSV beside its video."
        ) from error
    return Track(rows[:, 0], np.c_[rows[:, 1], 1 - rows[:, 2]])
