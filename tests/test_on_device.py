"""The built-in bundle, its Jacobian, and `FaceGaze.calibrate`."""

import subprocess
from pathlib import Path
from threading import Event

import numpy as np
import pytest
import torch

from alfa_runtime import AlfaError, Calibration, Cancelled, FaceGaze, Profile, Screen
from alfa_runtime.backends.onnx_runner import OnnxRunner
from alfa_runtime.backends.runner import run_stream
from alfa_runtime.face.bundle import BUILT_IN, BundleNetwork, FaceBundle
from alfa_runtime.face.fit import ridge
from alfa_runtime.face.fit.offsets import fit_to_lens
from alfa_runtime.geometry.angles import error_deg
from alfa_runtime.geometry.normalise import Normalisation
from alfa_runtime.sources import photos_in, read_photo
from alfa_runtime.sources.labelled import read_targets
from alfa_sdk.adapter import Factored, factor
from alfa_sdk.adapter.factored import layers_of, with_mixing_buffers
from alfa_sdk.data.faces.folder import labelled_photos
from alfa_sdk.face.evaluate import bundle_rays, score
from alfa_sdk.face.jacobian import jacobian_graph
from alfa_sdk.face.network import GazeNet, Shape, convolutions
from samples import CALIBRATION, CAMERA, DEVICE, SCREEN, TEST

PATHS = photos_in(CALIBRATION)
DOTS = list(read_targets(CALIBRATION / "targets.csv").values())
RELEASED = Path(__file__).parent / "formats" / "1"


def error(tracker):
    photos = labelled_photos(TEST)
    return score(bundle_rays(tracker, photos), photos, tracker.screen).error_deg


@pytest.fixture
def tracker():
    with FaceGaze(screen=SCREEN, camera=CAMERA) as opened:
        yield opened


def test_the_built_in_bundle_is_the_embedded_models_export(personalizer, tmp_path):
    """If it is not, run: make bundle"""
    fresh, built_in = personalizer.export(tmp_path), FaceBundle(BUILT_IN)
    varying = {"sha256", "parity"}  # int8's ranges differ in their last digits by processor.
    assert built_in.manifest.model_dump(exclude=varying) == fresh.model_dump(exclude=varying)
    assert not any(tensor.any() for tensor in built_in.exported_profile().tensors.values())
    probes, network = built_in.probes(), BundleNetwork(built_in)
    expected = personalizer.model.predict(probes)
    assert error_deg(network.predict(probes), expected).mean() < 0.5
    assert error_deg(network.predict(probes, network.zero_mixings()), expected).max() < 0.01
    rows, expected = (next(each.jacobians(probes[:1]))[1] for each in (network, personalizer.model))
    assert np.linalg.norm(rows - expected) < 0.01 * np.linalg.norm(expected)
    crops = probes[:4, :, :112].repeat(2, 1)[:, :112]
    found = [run_stream(each.landmarks(), crops) for each in (built_in, FaceBundle(tmp_path))]
    np.testing.assert_allclose(*found, atol=2)


def test_the_jacobian_stores_no_large_weight_again():
    sizes = {path.name: path.stat().st_size for path in BUILT_IN.iterdir()}
    assert sizes["jacobian.onnx"] < 0.05 * sizes["gaze.fp32.onnx"]
    assert sum(path.stat().st_size for path in BUILT_IN.parent.rglob("*")) < 25e6


@pytest.mark.parametrize(
    ("shape", "dense"),
    [
        (Shape(blocks=(1, 2)), False),
        (Shape(blocks=(1, 1), bottleneck=True, imagenet_pixels=True, binned=True), True),
    ],
)
def test_the_jacobian_is_torchs(shape, dense):
    torch.manual_seed(0)
    network = factor(GazeNet(shape), 4, convolutions, keep_rest=dense).fold_norms()
    view, scales = Normalisation(width=45, height=30), {"layer2.0.conv1": torch.rand(4) + 0.5}
    patch = np.random.default_rng(0).integers(0, 256, (30, 45, 3), np.uint8)
    angles, rows = OnnxRunner(jacobian_graph(network, view, scales).SerializeToString())(patch)

    names = [f"{name}.mixing" for name in layers_of(network, Factored)]
    network = with_mixing_buffers(network)
    mixings = [network.get_buffer(name).requires_grad_() for name in names]
    expected = network(torch.from_numpy(patch[None]))[0]
    np.testing.assert_allclose(angles, expected.detach(), atol=1e-4)
    for row, angle in zip(rows, expected, strict=True):
        gradients = torch.autograd.grad(angle, mixings, retain_graph=True)
        wanted = torch.cat([each.flatten() for each in gradients]).numpy()
        np.testing.assert_allclose(row, wanted, atol=1e-3 * abs(wanted).max())


def test_a_fit_on_the_device_is_as_good_as_one_with_torch(tracker, profile, face):
    before, fitted = error(tracker), tracker.calibrate(PATHS, DOTS)
    assert tracker.profile is fitted
    assert tracker(face)[0].personal
    assert (fitted.tensors.keys(), fitted.setup) == (profile.tensors.keys(), profile.setup)
    after = error(tracker)
    tracker.use_profile(profile)
    assert after < min(0.8 * before, error(tracker) + 0.15)


def test_frames_are_taken_as_the_streams_are(tracker):
    expected = tracker.calibrate(PATHS[:2], DOTS[:2]).tensors
    other = FaceGaze(screen=SCREEN, camera=CAMERA, color="rgb", mirrored=True)
    found = other.calibrate([read_photo(path)[:, ::-1, ::-1] for path in PATHS[:2]], DOTS[:2])
    np.testing.assert_equal(found.tensors, expected)


def test_a_fit_that_is_rolled_back_or_cancelled_leaves_the_stream_alone(tracker, profile):
    tracker.use_profile(profile)
    report = tracker.calibrate(PATHS, [(1 - x, y) for x, y in DOTS]).report
    assert (report.kept, "mirror" in report.reason) == (False, True)
    cancel = Event()
    with pytest.raises(Cancelled):
        tracker.calibrate(
            PATHS, DOTS, on_progress=lambda s: s > 0.3 and cancel.set(), cancel=cancel
        )
    assert tracker.profile is profile


def test_every_photo_counts_however_many_there_are(personalizer, monkeypatch):
    """With room for eight views, the last of three batches must not undo the others."""
    model, patches = personalizer.model, FaceBundle(BUILT_IN).probes()[:24]
    start = model.predict(patches)
    monkeypatch.setattr(ridge, "_MOST_VIEWS", 8)
    few, many = (
        ridge.fit_by_ridge(model, patches[:n], 0.7 * start[:n], np.arange(n), start[:n])
        for n in (8, 24)
    )
    of_few = error_deg(model.predict(patches, few.mixings) + few.offset, 0.7 * start).mean()
    assert many.after_deg < 0.8 * of_few


def test_with_no_targets_the_gaze_moves_on_to_the_screen():
    """A screen that is a little off stands in for a person whose gaze is."""
    lower = Screen.load(SCREEN).model_copy(update={"camera_y_mm": 50})
    tracker = FaceGaze(screen=lower, camera=CAMERA)
    before, report = error(tracker), tracker.calibrate(CALIBRATION).report
    assert (report.kept, report.dots) == (True, 0)
    assert report.after < report.before / 2
    assert error(tracker) < 0.7 * before


def test_looks_into_the_lens_give_the_offset():
    looks = np.radians([9, -6]) + np.random.default_rng(0).normal(0, 0.01, (5, 2))
    looks[3] += 0.3
    fit = fit_to_lens(looks)
    assert (fit.rejection, fit.outliers) == (None, [3])
    assert fit.after_deg < fit.before_deg / 5
    assert "far from the camera" in fit_to_lens(looks + 0.5).rejection


def test_at_camera_needs_no_screen_through_either_door(alfa, tmp_path):
    tracker, top = FaceGaze(), PATHS[0]
    fitted = tracker.calibrate([top], at_camera=True)
    assert (fitted.report.kept, fitted.report.dots) == (True, 1)
    (face,) = tracker(read_photo(top))
    assert np.degrees(np.arccos(-face.direction @ face.origin / np.linalg.norm(face.origin))) < 2.5
    assert alfa("personalize", top, "--at-camera", "--out", tmp_path / "me.alfa").status == 0
    saved = Profile.load(tmp_path / "me.alfa")
    np.testing.assert_allclose(saved.tensors["correction"], fitted.tensors["correction"], atol=0.02)
    assert "different points" in tracker.calibrate(PATHS, at_camera=True).report.reason


@pytest.mark.parametrize(
    ("settings", "arguments", "cause"),
    [
        ({}, {"targets": DOTS}, "Give the screen"),
        ({}, {}, "at_camera=True"),
        ({"screen": SCREEN}, {"targets": DOTS, "at_camera": True}, "only one of them"),
    ],
)
def test_bad_input(settings, arguments, cause):
    with pytest.raises(AlfaError, match=cause):
        FaceGaze(**settings).calibrate(PATHS, **arguments)


def test_what_was_released_names_its_cure(face):
    tracker = FaceGaze(RELEASED / "face-bundle", screen=SCREEN)
    for act in lambda: tracker.calibrate(PATHS, DOTS), tracker.learn, lambda: Calibration(tracker):
        with pytest.raises(AlfaError, match="Export it again"):
            act()
    with pytest.raises(AlfaError, match="fit it again"):
        FaceGaze(profile=RELEASED / "embedded.alfa")


@pytest.mark.skipif(not DEVICE.exists(), reason="make test builds the runtime's own environment")
def test_the_runtime_alone_goes_from_photos_to_a_profile(tmp_path):
    program = f"""
import importlib.util, sys
assert not any(map(importlib.util.find_spec, ["torch", "onnx", "alfa_sdk"]))
sys.modules |= dict.fromkeys(["tqdm", "typer", "av", "flask"])
from alfa_runtime import FaceGaze
tracker = FaceGaze(screen={str(SCREEN)!r}, camera={str(CAMERA)!r})
tracker.calibrate({str(CALIBRATION)!r}, {DOTS}).save("me.alfa")
"""
    subprocess.run([DEVICE, "-I", "-c", program], cwd=tmp_path, check=True)
    assert error(FaceGaze(profile=tmp_path / "me.alfa")) < 2.5
    ran = subprocess.run(
        [DEVICE, "-Im", "alfa_runtime", "calibrate"], capture_output=True, text=True
    )
    assert (ran.returncode, "pip install flask" in ran.stderr) == (2, True)
