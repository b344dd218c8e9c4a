"""The readers, each on made files in its own format. A turn reads every row or picture."""

import shutil
from itertools import cycle, islice
from pathlib import Path

import cv2
import h5py
import numpy as np
from inputs import DEMO, maker
from scipy.io import savemat

from alfa_runtime import Camera
from alfa_runtime.face.detect import FaceFinder
from alfa_runtime.geometry.angles import to_direction
from alfa_runtime.geometry.head import head_pose
from alfa_runtime.geometry.normalise import Normalisation
from alfa_runtime.sources import photos_in, read_photo
from alfa_runtime.sources.labelled import read_targets
from alfa_runtime.sources.video import video_facts
from alfa_runtime.tools.sinks import table, write_photo
from alfa_sdk.data.ego.readers import recordings_in
from alfa_sdk.data.faces import subjects_in

_FACE = np.s_[128:352, 208:432]
"""224 px from the middle of a demo photo."""


def targets(folder, rows):
    def turn():
        assert len(read_targets(Path(folder, "targets.csv"))) == rows

    return turn


def gaze(folder, _):
    return lambda: recordings_in(Path(folder))[0].track


def faces(folder, number):
    def turn(number=number):
        (subject,) = subjects_in(Path(folder), Normalisation())
        assert all(map(subject.read, range(number))), "a face was not found"

    turn(1)  # The networks load once.
    return turn


@maker
def write_targets(out, rows):
    with table(str(out / "targets.csv"), ("file", "x", "y")) as write:
        for number, (x, y) in enumerate(_points(rows).tolist()):
            write({"file": f"{number}.jpg", "x": x, "y": y})


@maker
def write_gaze(out, rows, video):
    facts = video_facts(Path(video))
    times_s = np.linspace(0, facts.frames / facts.fps, rows)
    with table(str(out / "gaze.csv"), ("time_s", "x", "y")) as write:
        for time_s, (x, y) in zip(times_s.tolist(), _points(rows).tolist(), strict=True):
            write({"time_s": time_s, "x": x, "y": y})
    shutil.copy(video, out)


@maker
def write_xgaze(out, number):
    out.mkdir()
    with h5py.File(out / "subject0000.h5", "w") as file:
        patches = np.stack([photo[_FACE] for photo in _photos(number)])
        file.create_dataset("face_patch", data=patches, chunks=(1, 224, 224, 3), compression="lzf")
        file["face_gaze"] = file["face_head_pose"] = _points(number) - 0.5


@maker
def write_mpii(out, number):
    camera, find, person = Camera.load(DEMO / "camera.json"), FaceFinder(), out / "p00"
    (person / "Calibration").mkdir(parents=True)
    savemat(person / "Calibration" / "Camera.mat", {"cameraMatrix": camera.matrix})
    lines = []
    for index, (photo, target) in enumerate(zip(_photos(number), _points(number), strict=True)):
        write_photo(person / (name := f"day01/{index}.jpg"), photo)
        pose = head_pose(find(photo)[0].landmarks, camera)
        head = *cv2.Rodrigues(pose.rotation)[0].ravel(), *pose.origin, *pose.origin
        lines.append(" ".join(map(str, (name, *[0] * 14, *head, *(200 * target), 0, "left"))))
    (person / "p00.txt").write_text("\n".join(lines))


@maker
def write_gazehub(out, number):
    lines = ["Face 3DGaze 2DGaze"]
    for index, (photo, angles) in enumerate(zip(_photos(number), _points(number), strict=True)):
        write_photo(out / "Image" / (name := f"p00/face/{index}.jpg"), photo[_FACE])
        columns = (",".join(map(str, each)) for each in (to_direction(angles), angles[::-1]))
        lines.append(" ".join((name, *columns)))
    (out / "Label").mkdir()
    (out / "Label" / "p00.label").write_text("\n".join(lines))


def _points(number):
    return np.random.default_rng(0).random((number, 2)).round(4)


def _photos(number):
    return islice(cycle(map(read_photo, photos_in(DEMO / "test"))), number)
