"""The release's own outputs, and recordings from real glasses."""

import shutil
from functools import partial

import numpy as np
import pytest
import torch

from alfa_runtime import EgoGaze
from alfa_runtime.geometry.warp import View
from alfa_runtime.tools.sinks import video_writer
from alfa_sdk.data.ego.readers import recordings_in
from alfa_sdk.ego.model import EgoModel
from alfa_sdk.ego.weights import paced_runner
from samples import REAL

pytestmark = pytest.mark.skipif(not REAL.exists(), reason="the real recordings are not here")

CHECKPOINT = REAL / "argaze-reference" / "checkpoint.pyth"


def test_an_import_gives_the_releases_logits_in_torch_and_in_the_bundle(alfa, tmp_path):
    model, bundle = tmp_path / "model.safetensors", tmp_path / "bundle"
    assert alfa("import", CHECKPOINT, "--out", model).status == 0
    assert alfa("export", model, "--out", bundle, "--precision", "fp32").status == 0
    expected = np.load(CHECKPOINT.with_name("expected.npz"))
    eager, exported = paced_runner(EgoModel.load(model).network), EgoGaze(bundle, color="rgb")
    for frame, logits in zip(expected["frames_rgb"], expected["logits"], strict=True):
        eager(frame[..., ::-1].copy(), None)
        exported(frame)
        for stream, restore in (
            (eager, eager.reset),
            (exported, partial(setattr, exported, "state")),
        ):
            state = stream.state
            np.testing.assert_allclose(state["history"][-1], logits, rtol=0, atol=0.02)
            state["history"][-1] = logits
            restore(state)


def test_either_naming_of_the_encoder_imports_alike_and_variants_are_refused(alfa, tmp_path):
    checkpoint = torch.load(CHECKPOINT, weights_only=True)

    def imported(name, **changes):
        torch.save(checkpoint | changes, tmp_path / "in.pyth")
        return alfa("import", tmp_path / "in.pyth", "--out", tmp_path / name)

    weights = checkpoint["model_state"].items()
    imported("old")
    imported(
        "new",
        model_state={n.replace("encoder.layer", "encoder.model.layer"): t for n, t in weights},
    )
    assert EgoModel.load(tmp_path / "old").hash == EgoModel.load(tmp_path / "new").hash
    variant = checkpoint["cfg"] + "  USE_ROI_PROMPT: true\n"
    assert imported("variant", cfg=variant).refused("USE_ROI_PROMPT")


@pytest.mark.parametrize(
    ("folder", "number", "point"),
    [("tobii3/take1", 0, (0.4984, 0.6519)), ("neon", 33, (822 / 1600, 895 / 1200))],
)
def test_glasses(folder, number, point):
    pytest.importorskip("pupil_labs.neon_recording")
    (recording,) = recordings_in(REAL / "ego" / folder)
    gaze_frames = list(recording.gaze_frames(View(size_px=32)))
    assert gaze_frames[number].point == pytest.approx(point, abs=0.01)
    assert np.mean([shot.fixation for shot in gaze_frames]) > 0.5


@pytest.mark.parametrize("layout", ["3.1", "3.4"])
def test_begaze(layout, tmp_path):
    (tmp_path / "gaze_data").mkdir()
    shutil.copy(REAL / "ego" / "egtea" / f"begaze-{layout}.txt", tmp_path / "gaze_data" / "P1.txt")
    with video_writer(tmp_path / "P1.mp4") as draw:
        for number in range(1100):
            draw(np.zeros((24, 32, 3), np.uint8), number / 24)
    points, fixation = recordings_in(tmp_path)[0].track.at(np.arange(1100) / 24)
    assert 0.3 < fixation.mean() < 0.9
    assert np.nanmean(points, axis=0) == pytest.approx((0.5, 0.55), abs=0.2)
    if layout == "3.1":
        assert points[2] * (1280, 960) == pytest.approx((475.07, 464.04), abs=0.01)
