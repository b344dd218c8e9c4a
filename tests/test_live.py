"""Live cameras, played by a stand-in for OpenCV's capture, and streams side by side."""

import csv
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from queue import Queue
from time import monotonic

import cv2
import numpy as np
import pytest

from alfa_runtime import AlfaError, Camera, EgoGaze, FaceGaze, frames_of
from alfa_runtime.face.output import FaceRows
from alfa_runtime.sources import live
from samples import ROOT, TEST

TINY = ROOT / "tests" / "formats" / "1"


class FakeCamera:
    """Each read waits for what the test sends. None is a read that fails."""

    def __init__(self):
        self.sent, self.reads = Queue(), threading.Semaphore(0)
        self.released, self.asked = threading.Event(), {}

    def send(self, *images):
        for image in images:
            self.sent.put(image)

    def unplug(self):
        self.send(*[None] * 20)

    def isOpened(self):
        return True

    def set(self, name, value):
        self.asked[name] = value

    def read(self):
        self.reads.release()
        image = self.sent.get(timeout=60)
        return image is not None, image

    def release(self):
        self.released.set()


@pytest.fixture
def camera(monkeypatch):
    fake, real = FakeCamera(), cv2.VideoCapture
    monkeypatch.setattr(cv2, "VideoCapture", lambda *given: fake if given == (0,) else real(*given))
    monkeypatch.setattr(live, "_RETRY_S", 0)
    yield fake
    fake.unplug()


def numbered(number):
    return np.full((48, 64, 3), number, np.uint8)


def test_a_slow_loop_gets_the_newest_frame_with_its_capture_time(camera):
    start, frames = monotonic(), frames_of(0)
    camera.send(numbered(0))
    first = next(frames)
    camera.send(numbered(1), None, numbered(2), numbered(3))
    for _ in range(6):
        assert camera.reads.acquire(timeout=30)
    captured_by = monotonic() - start
    threading.Event().wait(0.1)
    newest = next(frames)
    assert newest.image.max() == 3
    assert camera.asked == {cv2.CAP_PROP_FRAME_WIDTH: 640, cv2.CAP_PROP_FRAME_HEIGHT: 480}
    assert 0 <= first.time_s <= newest.time_s <= captured_by
    camera.unplug()
    with pytest.raises(AlfaError, match="camera 0 stopped sending frames"):
        next(frames)
    assert camera.released.is_set()


@pytest.mark.parametrize("in_a_file", [False, True])
def test_a_camera_is_asked_for_the_size_that_it_is_described_at(camera, tmp_path, in_a_file):
    camera.read, described = lambda: (True, numbered(1)), Camera.assumed(1280, 720)
    (path := tmp_path / "camera.json").write_text(described.model_dump_json())
    next(frames_of(0, str(path) if in_a_file else described))
    assert camera.asked == {cv2.CAP_PROP_FRAME_WIDTH: 1280, cv2.CAP_PROP_FRAME_HEIGHT: 720}


def test_dropping_the_frames_releases_the_camera_and_its_thread(camera):
    camera.read = lambda: (True, numbered(1))
    before = threading.active_count()
    for _ in frames_of("0"):
        break
    assert camera.released.is_set()
    assert threading.active_count() == before


def test_a_device_is_a_camera(camera, monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", lambda _: camera)
    camera.unplug()
    with pytest.raises(AlfaError, match=f"camera {os.devnull} stopped"):
        next(frames_of(os.devnull))


def test_a_stalled_camera_is_an_error(camera, monkeypatch):
    monkeypatch.setattr(live, "STALL_S", 0.1)
    monkeypatch.setattr("alfa_runtime.sources.reader_thread._PARTING_S", 0)
    with pytest.raises(AlfaError, match="stopped sending frames"):
        next(frames_of(0))
    camera.send(numbered(1))
    assert camera.released.wait(30)


@pytest.mark.parametrize("end", ["unplugged", signal.SIGINT, signal.SIGTERM])
def test_a_run_that_is_ended_keeps_whole_output(
    alfa, camera, two_faces, tmp_path, monkeypatch, end
):
    rows_of, seen, usual = FaceRows.rows, [], signal.getsignal(signal.SIGINT)

    def rows(self, frame):
        seen.append(frame)
        if len(seen) < 3:
            camera.send(two_faces)
        else:
            camera.unplug()
            for _ in range(0 if end == "unplugged" else 2):
                signal.raise_signal(end)
        return rows_of(self, frame)

    monkeypatch.setattr(FaceRows, "rows", rows)
    camera.send(two_faces)
    out, overlay = tmp_path / "gaze.csv", tmp_path / "gaze.mp4"
    ran = alfa("run", TINY / "face-bundle", 0, "--out", out, "--overlay", overlay)
    assert ran.refused("its 3 frames is kept") if end == "unplugged" else ran.status == 0
    assert [row["frame"] for row in csv.DictReader(out.read_text().splitlines())] == [*"001122"]
    assert len(list(frames_of(overlay))) == 3
    assert sorted(tmp_path.iterdir()) == [out, overlay]
    assert camera.released.is_set()
    assert signal.getsignal(signal.SIGINT) == usual


def test_a_camera_that_sends_nothing_leaves_the_old_output(alfa, camera, tmp_path):
    (out := tmp_path / "gaze.csv").write_text("old")
    camera.unplug()
    ran = alfa(
        "run", TINY / "ego-bundle", 0, "--out", out, "--overlay", tmp_path / "gaze.mp4", "--force"
    )
    assert ran.refused("camera 0 stopped")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("kind", ["face", "ego"])
def test_two_streams_in_two_threads_answer_as_each_does_alone(kind, request):
    images = [frame.image for frame in frames_of(TEST)]
    if kind == "face":
        folder, profile = map(request.getfixturevalue, ("bundle", "profile"))
    else:
        folder, profile = TINY / "ego-bundle", TINY / "ego.alfa"

    def answers(second, turn):
        stream = (FaceGaze if kind == "face" else EgoGaze)(folder)
        stream.use_profile(profile if second else None)
        found = []
        for image in images[:: -1 if second else 1]:
            turn.wait(120)
            gaze = stream(image)
            found.append(gaze[0].direction if kind == "face" else gaze.heatmap)
        return np.array(found)

    alone = [answers(second, threading.Barrier(1)) for second in (False, True)]
    with ThreadPoolExecutor(2) as threads:
        together = list(threads.map(answers, (False, True), [threading.Barrier(2)] * 2))
    np.testing.assert_array_equal(together, alone)
    assert not np.array_equal(*alone)
