import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch import nn

from alfa_runtime import AlfaError
from alfa_runtime.backends.session import Session
from alfa_sdk import training
from alfa_sdk.data.renders import ASSETS, shard_path
from alfa_sdk.ego.config import ENCODERS
from alfa_sdk.ego.model import EgoModel
from alfa_sdk.ego.pretrained import downloaded_encoder
from alfa_sdk.face.model import FaceModel
from alfa_sdk.training import Stage, checkpoints_for, train_stage

BRIEFLY = ("--steps", 6, "--batch", 2, "--no-imagenet")


@pytest.fixture
def renders(tmp_path):
    for name in "ab":
        shutil.copy(ASSETS / "portraits.safetensors", shard_path(tmp_path, name))
    return tmp_path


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


@pytest.mark.parametrize("stop_at", [9, 70])
def test_a_resumed_run_equals_one_that_never_stopped(tmp_path, monkeypatch, stop_at):
    whole, _ = regression(tmp_path / "whole")
    np.testing.assert_allclose(whole, 1, atol=0.1)
    monkeypatch.setattr(training, "_SAVE_EVERY_S", -1)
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
    points, flags = Session(out.read_bytes())(np.zeros((112, 112, 3), np.uint8))
    assert (points.shape, flags.shape) == ((14, 2), (2,))


def test_training_needs_renders(alfa, tmp_path):
    assert alfa("train", "face", tmp_path, "--out", tmp_path / "model").refused("alfa render")
