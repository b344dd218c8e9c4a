"""The examples, run as their usage lines say."""

import json
import runpy
import shutil
import socket
import subprocess
import sys
import time
from itertools import islice

import cv2
import numpy as np
import pytest
from pythonosc.osc_message import OscMessage

from alfa_runtime import Camera, EgoGaze, FaceGaze, Profile, Screen, frames_of
from alfa_runtime.ego.bundle import EgoBundle, earth_movers_distance
from alfa_runtime.face.bundle import FaceBundle
from alfa_runtime.formats.container import with_checksum
from alfa_runtime.geometry.angles import error_deg
from alfa_sdk.data.ego.simulation import simulated
from samples import CALIBRATION, CAMERA, GEOMETRY, ROOT, SCREEN

EXAMPLES = ROOT / "examples"
WEB = EXAMPLES / "web"
TARGETS = CALIBRATION / "targets.csv"
DOTS = np.loadtxt(TARGETS, delimiter=",", skiprows=1, usecols=(1, 2))

in_node = pytest.mark.skipif(
    not (shutil.which("node") and (WEB / "node_modules").exists()),
    reason="needs Node, and npm ci in examples/web",
)


def names_in(example):
    return runpy.run_path(EXAMPLES / f"{example}.py")


@pytest.fixture
def run(monkeypatch, capfd, tmp_path):
    """Runs an example in an empty folder, and returns its lines."""
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")

    def run(example, *arguments):
        capfd.readouterr()
        monkeypatch.setattr(sys, "argv", [example, *map(str, arguments)])
        runpy.run_path(EXAMPLES / f"{example}.py", run_name="__main__")
        return capfd.readouterr().out.splitlines()

    return run


@pytest.fixture
def photos():
    return [frame.image for frame in frames_of(CALIBRATION)]


@pytest.fixture
def scene():
    """Frames at 30 FPS, each with its gaze."""
    return list(islice(simulated([7, 7], size=(320, 240)), 12))


@pytest.mark.parametrize("example", ["dwell_click", "gaze_crop", "osc_sender"])
def test_a_mistake_is_one_line(run, capfd, example):
    with pytest.raises(SystemExit, match="2"):
        run(example, "nowhere", "video.mp4", *(GEOMETRY if example == "dwell_click" else ()))
    (line,) = capfd.readouterr().err.splitlines()
    assert line.startswith("error: ")
    assert "nowhere" in line


def fitting_of(photos, out):
    return names_in("fit_in_app")["Fitting"](
        photos, out, targets=TARGETS, screen=SCREEN, camera=CAMERA
    )


def polled(fitting):
    """The shares that a UI sees, until the fit ends."""
    while not fitting.outcome():
        yield fitting.share
        time.sleep(0.002)
    yield fitting.share


def test_a_fit_leaves_the_ui_free_and_shows_progress(brief, tmp_path):
    fitting = fitting_of(CALIBRATION, tmp_path / "me.alfa")
    shares = list(polled(fitting))
    assert shares == sorted(shares)
    assert any(0 < share < 1 for share in shares)
    assert shares[-1] == 1
    assert str(Profile.load(tmp_path / "me.alfa").report) in fitting.outcome()


def test_a_cancelled_fit_stops_and_saves_nothing(tmp_path):
    fitting = fitting_of(CALIBRATION, tmp_path / "me.alfa")
    for share in polled(fitting):
        if share:
            fitting.cancel.set()
    assert fitting.outcome().startswith("Cancelled")
    assert 0 < fitting.share < 1
    assert not any(tmp_path.iterdir())


def test_a_failed_fit_says_why(tmp_path):
    fitting = fitting_of(tmp_path / "nowhere", tmp_path / "me.alfa")
    list(polled(fitting))
    assert fitting.outcome().startswith("error: ")
    assert "nowhere" in fitting.outcome()


HERE, THERE, OFF, SHUT = (0.3, 0.3), (0.7, 0.3), (1.2, 0.3), None


@pytest.mark.parametrize("fps", [10, 30, 120])
@pytest.mark.parametrize(
    ("looks", "clicks"),
    [
        pytest.param([(HERE, 5)], [(HERE, 0.8)], id="one click for one look"),
        pytest.param([(HERE, 0.6), (THERE, 0.6), (HERE, 0.6)], [], id="glances"),
        pytest.param([(HERE, 0.6), (SHUT, 0.3), (HERE, 0.5)], [(HERE, 1.15)], id="a blink"),
        pytest.param([(HERE, 0.6), (SHUT, 2), (HERE, 1)], [(HERE, 3.4)], id="a long absence"),
        pytest.param([(HERE, 1), (SHUT, 2), (HERE, 2)], [(HERE, 0.8)], id="no repeat"),
        pytest.param([(HERE, 1), (OFF, 1), (HERE, 1)], [(HERE, 0.8), (HERE, 2.8)], id="leaving"),
    ],
)
def test_dwell(looks, clicks, fps):
    dwell, rng = names_in("dwell_click")["Dwell"](Screen.load(SCREEN)), np.random.default_rng(0)
    points = [point for point, seconds in looks for _ in range(round(seconds * fps))]
    made = [
        (click, number / fps)
        for number, point in enumerate(points)
        if (click := dwell(point and tuple(rng.normal(point, 0.01)), number / fps))
    ]
    for (click, time_s), (point, due_s) in zip(made, clicks, strict=True):
        assert click == pytest.approx(point, abs=0.02)
        assert time_s == pytest.approx(due_s, abs=0.05 + 1.01 / fps)


def test_dwell_clicks_the_dots_that_are_looked_at(run, personal_bundle, video, photos, wall):
    clip = video([wall] * 2 + [photos[0]] * 15 + [photos[4]] * 15)
    lines = run("dwell_click", personal_bundle, clip, *GEOMETRY, "--seconds", 0.2)
    screen = Screen.load(SCREEN)
    clicks = np.array([line.split()[-3:-1] for line in lines], float)
    assert clicks / (screen.width_px, screen.height_px) == pytest.approx(DOTS[[0, 4]], abs=0.15)


@pytest.mark.parametrize(
    ("point", "corner"),
    [((0.5, 0.5), (260, 180)), ((0, 0), (0, 0)), ((1, 1), (520, 360)), ((1.1, 0.5), (520, 180))],
)
def test_a_crop_stays_inside_the_frame(point, corner):
    assert names_in("gaze_crop")["square_at"](*point, 640, 480, 0.25) == (*corner, 120)


def test_crops_hold_the_gaze_and_are_stored_only_if_asked(run, ego_bundle, video, scene, tmp_path):
    clip = video([image for image, _ in scene])
    lines = run("gaze_crop", ego_bundle, clip)
    assert not any((tmp_path / "here").iterdir())
    assert run("gaze_crop", ego_bundle, clip, "--save", "crops") == lines
    crops = frames_of(tmp_path / "here" / "crops")
    for line, crop, frame, (_, gaze) in zip(lines, crops, frames_of(clip), scene, strict=True):
        left, top = map(int, line.split()[-2:])
        assert np.array_equal(crop.image, frame.image[top : top + 84, left : left + 84])
        assert gaze * (320, 240) - (left, top) == pytest.approx((42, 42), abs=42)


@pytest.fixture
def received(run):
    """Runs the sender against a socket of the test's own, and returns what came."""

    def receive(*arguments):
        with socket.socket(type=socket.SOCK_DGRAM) as engine:
            engine.bind(("127.0.0.1", 0))
            run("osc_sender", *arguments, "--port", engine.getsockname()[1])
            engine.settimeout(5)
            engine.sendto(b"end", engine.getsockname())
            messages = map(OscMessage, iter(lambda: engine.recv(1024), b"end"))
            return [(message.address, message.params) for message in messages]

    return receive


def test_osc_sends_a_face_in_unitys_axes(received, personal_bundle, video, photos, wall):
    clip = video([wall, photos[0]])
    nobody, *messages = received(personal_bundle, clip, *GEOMETRY)
    with FaceGaze(personal_bundle, camera=CAMERA, screen=SCREEN) as tracker:
        (face,) = [tracker(frame.image, frame.time_s) for frame in frames_of(clip)][1]
    (x, y, z), (across, down, prefetch) = face.origin / 1000, face.direction
    assert nobody == ("/alfa/tracked", [0])
    assert dict(messages) == {
        "/alfa/tracked": [1],
        "/alfa/blinking": [0],
        "/alfa/ray": pytest.approx([x, -y, z, across, -down, prefetch], abs=1e-5),
        "/alfa/point": pytest.approx([DOTS[0, 0], 1 - DOTS[0, 1]], abs=0.15),
    }


def test_osc_sends_a_wearer_in_unitys_axes(received, ego_bundle, video, scene):
    (image, (x, y)), camera = scene[0], Camera.load(CAMERA)
    sent = dict(received(ego_bundle, video([image]), "--camera", CAMERA))
    assert sent["/alfa/point"] == pytest.approx([x, 1 - y], abs=0.05)
    *origin, right, up, forward = sent["/alfa/ray"]
    slopes = (np.array(sent["/alfa/point"]) - 0.5) * (camera.width, camera.height) / camera.fx
    assert origin == [0, 0, 0]
    assert (right / forward, up / forward) == pytest.approx(slopes, abs=0.02)


def node(bundle, frames, fps=30):
    height, width = frames[0].shape[:2]
    return subprocess.run(
        ["node", WEB / "stream.js", bundle, *map(str, (width, height, fps))],
        input=b"".join(cv2.cvtColor(frame, cv2.COLOR_BGR2RGBA).tobytes() for frame in frames),
        capture_output=True,
    )


def from_node(bundle, frames, fps=30):
    """Each output, stacked over the frames."""
    ran = node(bundle, frames, fps)
    assert ran.returncode == 0, ran.stderr.decode()
    answers = [json.loads(line) for line in ran.stdout.splitlines()]
    return {name: np.array([answer[name] for answer in answers]) for name in answers[0]}


def cropping(bundle, folder):
    """A copy that sees the frame's middle square, as an imported model does."""
    path = shutil.copytree(bundle, folder) / "manifest.json"
    manifest = EgoBundle(bundle).manifest
    view = manifest.view.model_copy(update={"centre_crop": True})
    path.write_text(with_checksum(manifest.model_copy(update={"view": view}), {}))
    return folder


@in_node
@pytest.mark.parametrize(
    ("form", "size", "fps"),
    [("default", (640, 360), 12), ("fp32", (181, 243), 12), ("cropping", (161, 120), 0.4)],
)
def test_javascript_streams_an_ego_bundle_as_python_does(
    ego_bundle, gpu_bundle, tmp_path, form, size, fps
):
    """The default bundle's person is external data, and the GPU's is an input."""
    bundle = ego_bundle if form == "default" else gpu_bundle("ego", "fp32")
    if form == "cropping":
        bundle = cropping(bundle, tmp_path / "bundle")
    frames = [image for image, _ in islice(simulated([7, 7], size), 0, 60, 3)]
    answers = from_node(bundle, frames, fps)
    with EgoGaze(bundle, backend="cpu") as stream:
        gazes = [stream(frame, number / fps) for number, frame in enumerate(frames)]
    heatmaps = np.stack([gaze.heatmap for gaze in gazes])
    assert earth_movers_distance(answers["heatmap"].reshape(heatmaps.shape), heatmaps).max() < 0.005
    for axis in "xy":
        assert answers[axis] == pytest.approx([getattr(gaze, axis) for gaze in gazes], abs=0.005)


@in_node
@pytest.mark.parametrize("name", ["bundle", "personal_bundle"])
def test_javascript_answers_a_face_patch_as_python_does(request, name):
    """To within its precision's limit: in int8, the two runtimes round differently."""
    bundle = FaceBundle(request.getfixturevalue(name))
    patches, network = bundle.probes()[:12], bundle.gaze()[0]
    angles, closures, _ = zip(*map(network, patches), strict=True)
    answers = from_node(bundle.folder, patches)
    assert error_deg(answers["angles"], np.stack(angles)).mean() < bundle.manifest.parity.limit
    assert answers["closure"] == pytest.approx(np.stack(closures), abs=0.05)


@in_node
def test_javascript_refuses_a_whole_frame_as_a_patch_and_an_altered_file(bundle, face, tmp_path):
    assert b"takes a normalised patch" in node(bundle, [face]).stderr
    shutil.copytree(bundle, tmp_path / "bundle")
    (tmp_path / "bundle" / "person.bin").write_bytes(b"")
    ran = node(tmp_path / "bundle", [face])
    assert (ran.returncode, ran.stdout) == (2, b"")
    assert b"person.bin is cut off" in ran.stderr
