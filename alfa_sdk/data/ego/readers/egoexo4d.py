"""Ego-Exo4D: a take's `eye_gaze/*_eye_gaze_2d.csv`, and its Aria video at either size."""

from functools import partial
from pathlib import Path

import numpy as np

from alfa_runtime.common.table import read_table
from alfa_sdk.data.ego.recording import Recording, Track

_RATE_HZ = 10
_SIDE_PX = 1408


def egoexo4d(video: Path) -> Recording | None:
    """Recognise the glasses' colour video, `214-1`. Personalised gaze is preferred."""
    if not video.stem.endswith("_214-1"):
        return None
    for take in video.parents[:4]:
        for kind in ("personalized", "general"):
            if (path := take / "eye_gaze" / f"{kind}_eye_gaze_2d.csv").exists():
                full = take / "frame_aligned_videos" / video.name
                small = full.parent / "downscaled" / "448" / video.name
                # Both sizes show the same frames, and the small one decodes faster.
                chosen = small if video == full and small.exists() else video
                return Recording(chosen, take, partial(_track, path))
    return None


def _track(path: Path, recording: Recording) -> Track:
    table = read_table(path, ("frame_num", "x", "y"))
    points = np.c_[table.numbers("x"), table.numbers("y")] / _SIDE_PX
    return Track(table.numbers("frame_num") / _RATE_HZ, points, np.ones(len(points), bool))
