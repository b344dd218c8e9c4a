import csv
import json
import subprocess
import sys
from itertools import islice

import cv2
import numpy as np
import pytest
import torch

from alfa_runtime import AlfaError, Camera, EgoGaze, FaceGaze
from alfa_runtime.ego.pace import PacedRunner
from alfa_runtime.geometry.warp import View
from alfa_runtime.sources import open_source
from alfa_sdk.data.ego.simulation import simulated
from alfa_sdk.models.runners import TorchRunner


@pytest.fixture
def stream(ego_bundle):
    with EgoGaze(ego_bundle) as opened:
        yield opened


@pytest.fixture
def scene():
    """Frames a step apart, with their gaze."""
    return list(islice(simulated([7, 7]), 0, 80, 10))


def points(stream, scene):
    return [(gaze.x, gaze.y) for gaze in (stream(frame) for frame, _ in scene)]


class Counter(torch.nn.Linear):
    def forward(self, view, count):
        return count.clone(), view, count + 1


def moves(times):
    """How often the state has moved on, as each frame finds it."""
    paced_runner = PacedRunner(TorchRunner(Counter(1, 1), {"count": np.zeros(1)}), ["count"], 1 / 3)
    return [int(paced_runner(np.zeros(1), time_s)[0][0]) for time_s in times]


def test_the_state_moves_on_once_an_interval():
    assert moves(np.arange(22) / 30) == [0] + [1] * 10 + [2] * 10 + [3]
    assert moves(np.arange(10) / 24) == [0] + [1] * 8 + [2]
    assert moves([0, 0.5, 1, 1.5]) == moves([None] * 4) == [0, 1, 2, 3]


def test_a_pause_or_a_step_back_in_time_starts_afresh():
    assert moves([0, 0.4, 9, 9.4, 1, 1.4]) == [0, 1, 0, 1, 0, 1]


def test_the_answer_is_in_the_frame_that_was_passed(ego_bundle, scene):
    frame, truth = scene[0]
    camera = Camera(fx=500, fy=500, cx=479.5, cy=269.5, width=960, height=540)
    gaze = EgoGaze(ego_bundle, camera=camera, color="rgb")(
        cv2.resize(frame[..., ::-1], (1920, 1080))
    )
    assert (gaze.x, gaze.y) == pytest.approx(truth, abs=0.05)
    assert (gaze.heatmap.shape, gaze.area) == ((64, 64), (0, 0, 1, 1))
    assert gaze.heatmap.sum() == pytest.approx(1, abs=1e-4)
    assert 0.5 < gaze.confidence <= 1
    on_plane = gaze.direction[:2] / gaze.direction[2]
    np.testing.assert_allclose(on_plane, np.array([gaze.x - 0.5, gaze.y - 0.5]) * (1.92, 1.08))


@pytest.mark.parametrize("centre_crop", [False, True])
@pytest.mark.parametrize("size", [(640, 360), (1080, 1920), (100, 100)])
def test_a_view_knows_where_it_lies(centre_crop, size):
    view, frame = View(size_px=224, centre_crop=centre_crop), np.zeros((*size[::-1], 3), np.uint8)
    cv2.circle(frame, (round(0.6 * size[0]), round(0.4 * size[1])), min(size) // 20, (255,) * 3, -1)
    inside = (np.argwhere(view.cut(frame)[..., 0] > 127).mean(0)[::-1] + 0.5) / 224
    corner, extent = view.area(size)
    np.testing.assert_allclose(corner + extent * inside, (0.6, 0.4), atol=0.01)


def test_state_can_be_read_set_and_reset(stream, ego_bundle, scene):
    first = points(stream, scene[:4])
    state = stream.state
    rest = points(stream, scene[4:])
    other = EgoGaze(ego_bundle)
    other.state = state
    assert points(other, scene[4:]) == rest
    stream.reset()
    assert points(stream, scene[:4]) == first
    stream.reset()
    assert points(stream, scene[4:]) != rest
    with pytest.raises(AlfaError, match="another model"):
        stream.state = state | {"history": np.zeros((2, 64, 64))}


def test_each_door_opens_its_own_kind(stream, bundle, ego_bundle, profile, scene):
    with pytest.raises(AlfaError, match="Open it with EgoGaze"):
        FaceGaze(ego_bundle)
    with pytest.raises(AlfaError, match="Open it with FaceGaze"):
        EgoGaze(bundle)
    with pytest.raises(AlfaError, match="another model"):
        stream.use_profile(profile)
    stream.close()
    with pytest.raises(AlfaError, match="closed"):
        stream(scene[0][0])


def test_run_writes_points_and_an_overlay(alfa, ego_bundle, simulation, tmp_path):
    video = simulation / "test" / "simulated-1-0000.mp4"
    ran = alfa("run", ego_bundle, video, "--overlay", tmp_path / "gaze.mp4")
    assert ran.out.startswith("frame,time_s,x,y,")
    tables = ran.out, video.with_suffix(".csv").read_text()
    found, truth = (
        np.array([(row["x"], row["y"]) for row in csv.DictReader(text.splitlines())], float)
        for text in tables
    )
    assert np.median(np.linalg.norm(found - truth, axis=1)) < 0.06
    assert len(list(open_source(tmp_path / "gaze.mp4").frames)) == 300


def test_new_export_and_bench(alfa, tmp_path):
    model, bundle = tmp_path / "new.safetensors", tmp_path / "bundle"
    assert (
        "untrained"
        in alfa("new", "ego", "--preset", "toy", "--set", "layers=1", "--out", model).out
    )
    assert "in int8" in alfa("export", model, "--out", bundle).out
    figures = json.loads(alfa("bench", bundle, "--frames", 5, "--baseline", "--json").out)
    assert figures["speedup"] == figures["baseline_ms"] / figures["network_ms"]
    assert alfa("new", "ego", "--preset", "huge", "--out", model).refused("no preset called huge")


def test_memory_does_not_grow_with_the_stream(ego_bundle):
    program = f"""
import numpy, psutil
from alfa_runtime import EgoGaze
stream, rng = EgoGaze({str(ego_bundle)!r}), numpy.random.default_rng(0)
for number in range(10_001):
    stream(rng.integers(0, 256, (48, 64, 3), numpy.uint8), number / 30)
    if number in (200, 10_000):
        print(psutil.Process().memory_info().rss)
"""
    early, late = map(int, subprocess.check_output([sys.executable, "-c", program]).split())
    assert late - early < 5e6
