import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch import nn

from alfa_runtime import AlfaError
from alfa_runtime.backends.onnx_runner import OnnxRunner
from alfa_runtime.face.detect import SEARCH_PX
from alfa_sdk.data.augment.examples import landmark_example
from alfa_sdk.data.embedded import ASSETS, NEWEST_LANDMARKS, landmark_graph
from alfa_sdk.data.portraits import Renders, shard_path, write_shard
from alfa_sdk.ego.config import ENCODERS
from alfa_sdk.ego.importers import downloaded_encoder
from alfa_sdk.ego.model import EgoModel
from alfa_sdk.face.model import FaceModel
from alfa_sdk.training import loop
from alfa_sdk.training.loop import Stage, checkpoints_for, train_stage
from samples import CALIBRATION

BRIEFLY = ("--steps", 6, "--batch", 2, "--no-imagenet")


@pytest.fixture
def renders(tmp_path):
    for name in "ab":
        shutil.copy(ASSETS / "portraits.safetensors", shard_path(tmp_path, name))
    return tmp_path


@pytest.fixture
def real(labelled_face, tmp_path):
    faces = [labelled_face, replace(labelled_face, at_lens=True)]
    write_shard(shard_path(tmp_path / "real", "a"), faces)
    return tmp_path / "real"


def regression(checkpoints, stop_at=None):
    """Learns to sum three numbers. Returns the weights, and the steps that it ran."""
    torch.manual_seed(0)
    model, steps = nn.Linear(3, 1), []

    def batch(step):
        if step == stop_at:
            raise KeyboardInterrupt
        steps.append(step)
        inputs = torch.randn(16, 3, generator=torch.Generator().manual_seed(step))
        return inputs, inputs.sum(1, keepdim=True)

    def loss(model, inputs, wanted):
        return (model(inputs) - wanted).square().mean()

    train_stage(model, Stage("sum", 80, 0.1, averaged=20), batch, loss, checkpoints)
    return model.weight.detach(), steps


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has workers")
def test_the_workers_that_feed_a_gpu_give_the_same_weights(tmp_path, monkeypatch):
    alone, _ = regression(tmp_path / "alone")
    monkeypatch.setattr(loop, "_workers", lambda _: 2)
    fed, made_here = regression(tmp_path / "fed")
    assert not made_here
    torch.testing.assert_close(fed, alone)


@pytest.mark.parametrize("stop_at", [9, 70])
def test_a_resumed_run_equals_one_that_never_stopped(tmp_path, monkeypatch, stop_at):
    whole, _ = regression(tmp_path / "whole")
    np.testing.assert_allclose(whole, 1, atol=0.1)
    monkeypatch.setattr(loop, "_SAVE_EVERY_S", -1)
    with pytest.raises(KeyboardInterrupt):
        regression(tmp_path / "stopped", stop_at)
    resumed, steps = regression(tmp_path / "stopped")
    assert steps[0] == stop_at
    assert torch.equal(resumed, whole)


def test_the_result_is_the_mean_of_the_last_weights(tmp_path):
    model, seen = nn.Linear(1, 1, bias=False), []

    def loss(model, inputs):
        seen.append(model.weight.item())
        return model(inputs).sum()

    train_stage(
        model, Stage("fall", 9, 0.1, averaged=3), lambda _: [torch.ones(1, 1)], loss, tmp_path
    )
    last = load_file(tmp_path / "fall.safetensors")["weight"].item()
    assert last < seen[-1]
    assert model.weight.item() == pytest.approx(np.mean([*seen[-2:], last]))


def test_another_runs_checkpoints_are_not_taken_up(tmp_path):
    with checkpoints_for(tmp_path / "model", "6 steps"):
        with pytest.raises(AlfaError, match="another run"):
            checkpoints_for(tmp_path / "model", "7 steps").__enter__()
        assert any(tmp_path.iterdir())
    assert not any(tmp_path.iterdir())


def test_train_face_makes_a_model_of_its_own(alfa, renders, profile):
    out = renders / "model.safetensors"
    assert "never saw" in alfa("train", "face", renders, "--out", out, "--rank", 8, *BRIEFLY).out
    model = FaceModel.load(out)
    assert model.network.layer4[1].conv2.rank == 8
    assert "from scratch" in model.config.origin
    with pytest.raises(AlfaError, match="another model"):
        model.personalised(profile)


def test_training_goes_on_from_a_model(alfa, renders, personalizer):
    out, start = renders / "model.safetensors", ASSETS / "face.safetensors"
    ran = alfa(
        "train", "face", renders, "--out", out, "--start", start, "--learning-rate", 0, *BRIEFLY
    )
    assert ran.status == 0
    model = FaceModel.load(out)
    assert personalizer.model.config.origin in model.config.origin
    assert torch.equal(model.network.fc.weight, personalizer.model.network.fc.weight)


def test_ego_training_leaves_a_pretrained_encoder_as_it_was(alfa, simulation, tmp_path):
    try:
        published = downloaded_encoder(ENCODERS["dinov2"])
    except AlfaError:
        pytest.skip("DINOv2 cannot be downloaded here")
    video, out = next((simulation / "test").glob("*.mp4")), tmp_path / "model.safetensors"
    alfa("train", "ego", video, "--out", out, "--preset", "fast", "--steps", 1, "--batch", 1)
    model = EgoModel.load(out)
    assert model.config.trained
    torch.testing.assert_close(model.network.encoder.state_dict(), published, rtol=0, atol=0)


def test_train_landmarks_makes_a_graph(alfa, renders):
    out = renders / "landmarks.onnx"
    assert alfa("train", "landmarks", renders, "--out", out, *BRIEFLY).status == 0
    points, flags = OnnxRunner(out.read_bytes())(np.zeros((112, 112, 3), np.uint8))
    assert (points.shape, flags.shape) == ((14, 2), (3,))


@pytest.mark.parametrize("version", [1, NEWEST_LANDMARKS])
def test_landmark_training_goes_on_from_a_graph(alfa, renders, real, version):
    start, out = renders / "start.onnx", renders / "landmarks.onnx"
    start.write_bytes(landmark_graph(version))
    options = "--real", real, "--start", start, "--learning-rate", 0
    assert alfa("train", "landmarks", renders, "--out", out, *options, *BRIEFLY).status == 0
    crop = landmark_example(Renders.packaged()[0], None)[0]
    before, after = (OnnxRunner(each.read_bytes())(crop) for each in (start, out))
    np.testing.assert_allclose(after[0], before[0], atol=1e-3)
    np.testing.assert_allclose(after[1][: len(before[1])], before[1], atol=1e-3)


def test_train_detector_makes_a_graph(alfa, renders, real):
    out = renders / "detector.onnx"
    ran = alfa("train", "detector", renders, "--real", real, "--out", out, *BRIEFLY[:4])
    assert "never saw" in ran.out
    (guesses,) = OnnxRunner(out.read_bytes())(np.zeros((SEARCH_PX, SEARCH_PX, 3), np.uint8))
    assert guesses.shape[1] == 5
    assert (np.diff(guesses[:, 0]) <= 0).all()


def test_train_face_says_that_it_saw_real_faces(alfa, renders, real):
    out = renders / "model.safetensors"
    assert alfa("train", "face", renders, "--real", real, "--out", out, *BRIEFLY).status == 0
    assert "2 model-labelled real faces" in FaceModel.load(out).config.origin


def test_real_faces_must_be_labelled_ones(alfa, renders):
    for folder, cause in (CALIBRATION, "holds no labelled real"), (renders, "does not hold"):
        ran = alfa("train", "face", renders, "--real", folder, "--out", renders / "model")
        assert ran.refused(cause)
        assert "label_faces.py" in ran.err


def test_training_needs_renders(alfa, tmp_path):
    assert alfa("train", "face", tmp_path, "--out", tmp_path / "model").refused("alfa render")
