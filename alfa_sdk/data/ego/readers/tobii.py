"""Tobii Glasses 3: `scenevideo.mp4` and `gazedata.gz`."""

import gzip
import json
import zlib
from functools import partial
from pathlib import Path

import numpy as np

from alfa_runtime.common.base import AlfaError
from alfa_sdk.data.ego.recording import Recording, Track


def tobii(video: Path) -> Recording | None:
    path = video.with_name("gazedata.gz")
    if video.stem.lower() == "scenevideo" and path.exists():
        return Recording(video, video.parent, partial(_track, path))
    return None


def _track(path: Path, recording: Recording) -> Track:
    try:
        with gzip.open(path) as lines:
            samples = (json.loads(line) for line in lines if line.strip())
            rows = [
                (sample["timestamp"], *sample["data"].get("gaze2d", (np.nan, np.nan)))
                for sample in samples
            ]
        table = np.array(rows, float).reshape(len(rows), 3)
    except (EOFError, KeyError, OSError, TypeError, ValueError, zlib.error) as error:
        raise AlfaError(f"{path} is cut off, or is not Tobii's gaze. Copy it again.") from error
    return Track(table[:, 0], table[:, 1:])
