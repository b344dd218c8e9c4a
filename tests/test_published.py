"""Checkpoints in other people's formats, made here, against their owners' arithmetic."""

import json

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch.nn import functional

from alfa_runtime import Camera, FaceGaze
from alfa_runtime.face.detect import FaceFinder
from alfa_runtime.geometry.head import head_pose
from alfa_sdk import Personalizer
from alfa_sdk.adapter import multiply_out
from alfa_sdk.data.augment.examples import rendered_patches
from alfa_sdk.data.embedded import ASSETS
from alfa_sdk.data.portraits import shard_path
from alfa_sdk.face import importers
from alfa_sdk.face.model import FaceModel
from alfa_sdk.face.network import GazeNet, Shape
from alfa_sdk.face.train import compress
from alfa_sdk.face.weights import predict, read_model
from samples import CALIBRATION, CAMERA, GEOMETRY, TEST

HEADS = {
    "ptgaze": {"fc": 2},
    "eth-xgaze": {"gaze_fc.0": 2},
    "l2cs": {"fc_pitch_gaze": 90, "fc_yaw_gaze": 90, "fc_finetune": 3},
    "mobilegaze": {"fc_pitch": 90, "fc_yaw": 90},
}


def weights_of(name, bottleneck=False, bins=90):
    torch.manual_seed(0)
    network = GazeNet(Shape(blocks=(1, 2, 1, 1), bottleneck=bottleneck, lids=False))
    weights = {key: each for key, each in network.state_dict().items() if key[:2] != "fc"}
    for key in weights:
        if key.endswith(("running_mean", "bias")):
            weights[key].normal_(0, 0.1)
        elif key.endswith("running_var"):
            weights[key].uniform_(0.2, 1)
    for head, outputs in HEADS[name].items():
        rows = bins if outputs == 90 else outputs
        weights[f"{head}.weight"] = 0.1 * torch.randn(rows, network.channels)
        weights[f"{head}.bias"] = 0.1 * torch.randn(rows)
    return weights


def saved(name, weights, folder):
    """As each project saves it."""
    if name == "ptgaze":
        save_file(weights, path := folder / "theirs.safetensors")
    elif name == "eth-xgaze":
        state = {
            key if key.startswith("gaze_fc") else f"gaze_network.module.{key}": each
            for key, each in weights.items()
        }
        torch.save({"epoch": 25, "model_state": state}, path := folder / "epoch_24_ckpt.pth.tar")
    else:
        prefix = "module." if name == "l2cs" else ""
        torch.save({prefix + key: each for key, each in weights.items()}, path := folder / "x.pkl")
    return path


def their_answers(name, weights, patches):
    def layer(pixels, conv, norm, stride=1):
        kernel = weights[f"{conv}.weight"]
        outputs = functional.conv2d(pixels, kernel, None, stride, kernel.shape[-1] // 2)
        parts = ("running_mean", "running_var", "weight", "bias")
        return functional.batch_norm(outputs, *(weights[f"{norm}.{part}"] for part in parts))

    rgb = (patches[..., ::-1] / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    pixels = torch.from_numpy(rgb).float().permute(0, 3, 1, 2)
    pixels = functional.max_pool2d(layer(pixels, "conv1", "bn1", 2).relu(), 3, 2, 1)
    for block in ("layer1.0", "layer2.0", "layer2.1", "layer3.0", "layer4.0"):
        stride = 2 if block in ("layer2.0", "layer3.0", "layer4.0") else 1
        strides = (1, stride, 1) if f"{block}.conv3.weight" in weights else (stride, 1)
        inner = pixels
        for number, step in enumerate(strides, 1):
            inner = inner if number == 1 else inner.relu()
            inner = layer(inner, f"{block}.conv{number}", f"{block}.bn{number}", step)
        if f"{block}.downsample.0.weight" in weights:
            pixels = layer(pixels, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        pixels = (inner + pixels).relu()
    outputs = [
        functional.linear(pixels.mean((2, 3)), weights[f"{head}.weight"], weights[f"{head}.bias"])
        for head in list(HEADS[name])[:2]
    ]
    if len(outputs) == 1:
        return outputs[0].numpy()
    return np.radians([4 * (each.softmax(1) @ torch.arange(90.0)) - 180 for each in outputs]).T


@pytest.mark.parametrize(
    ("name", "bottleneck"),
    [("ptgaze", False), ("eth-xgaze", True), ("l2cs", True), ("mobilegaze", False)],
)
def test_an_import_gives_its_owners_answers(alfa, tmp_path, name, bottleneck):
    weights, out = weights_of(name, bottleneck), tmp_path / "model.safetensors"
    assert f"from {name}" in alfa("import", saved(name, weights, tmp_path), "--out", out).out
    model = FaceModel.load(out)
    patches = rendered_patches(model.config.normalisation, range(2), None)
    sizes = {"l2cs": (448, 448), "mobilegaze": (620, 448)}
    assert patches.shape[1:3] == sizes.get(name, (224, 224))
    expected = their_answers(name, weights, patches)
    np.testing.assert_allclose(predict(model.network, patches), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("name", "eye_row"), [("ptgaze", 91), ("eth-xgaze", 81), ("l2cs", 192), ("mobilegaze", 267)]
)
def test_each_sees_the_face_where_it_was_trained_to(face, name, eye_row):
    view, camera = importers.FORMATS[name].view, Camera.load(CAMERA)
    (detection,) = FaceFinder()(face)
    marked = np.zeros_like(face)
    x, y = detection.landmarks[:4].mean(0).round().astype(int)
    marked[y - 1 : y + 2, x - 1 : x + 2] = 255
    patch = view.patch(marked, camera, head_pose(detection.landmarks, camera)).image
    row, column = np.argwhere(patch[..., 0] > 128).mean(0)
    assert (row, column) == pytest.approx((eye_row, view.width / 2), abs=0.025 * view.width)


def test_heads_with_each_others_names_are_told_apart(personalizer):
    network, view = personalizer.model.network, personalizer.model.config.normalisation
    swapped = torch.nn.Sequential(network, torch.nn.Linear(2, 2, bias=False))
    swapped[1].weight.data = torch.tensor([[0.0, 1], [1, 0]])
    assert importers.heads_are_swapped(swapped, view)
    assert not importers.heads_are_swapped(network, view)


@pytest.mark.parametrize("target", ["onnx", "tensorrt"])
def test_a_dense_model_is_fitted_exported_and_streamed(alfa, tmp_path, face, brief, target):
    model = tmp_path / "model.safetensors"
    alfa("import", saved("ptgaze", weights_of("ptgaze"), tmp_path), "--out", model)
    personalizer = Personalizer(model)
    profile = personalizer.fit(CALIBRATION, camera=CAMERA)
    rng = np.random.default_rng(0)
    profile.tensors.update({n: rng.normal(0, 0.01, t.shape) for n, t in profile.tensors.items()})
    profile.save(tmp_path / "me.alfa")
    personalizer.export(tmp_path / "bundle", precision="fp32", target=target)
    options = TEST, "--profile", tmp_path / "me.alfa", *GEOMETRY, "--json"
    eager, exported = (
        json.loads(alfa("eval", each, *options).out) for each in (model, tmp_path / "bundle")
    )
    assert exported["error_deg"] == pytest.approx(eager["error_deg"], abs=0.02)
    assert len(FaceGaze(tmp_path / "bundle")(face)) == 1


def test_what_cannot_be_imported(alfa, tmp_path):
    def refused(name, weights, cause, *options):
        path = saved(name, weights, tmp_path)
        return alfa("import", path, "--out", tmp_path / "out", *options).refused(cause)

    assert refused("l2cs", weights_of("l2cs", bins=28), "90 bins")
    assert refused("mobilegaze", {"fc_yaw.weight": torch.zeros(90, 1280)}, "not a whole ResNet")
    assert refused("l2cs", weights_of("l2cs"), "of l2cs, not ptgaze", "--format", "ptgaze")
    assert refused("l2cs", weights_of("l2cs"), "no format called", "--format", "gaze360")
    assert refused("ptgaze", weights_of("ptgaze") | {"fc.bias": torch.ones(2) / 0}, "not finite")
    assert not (tmp_path / "out").exists()
    theirs = tmp_path / "theirs.safetensors"
    assert alfa("import", theirs, "--out", theirs).refused("would be lost")


def test_compressing_recovers_the_answers(alfa, tmp_path, monkeypatch):
    monkeypatch.setattr(compress, "_FACTORING_BATCHES", 4)
    source, out = ASSETS / "face.safetensors", tmp_path / "small.safetensors"
    shard_path(tmp_path, "a").write_bytes((ASSETS / "portraits.safetensors").read_bytes())
    result = compress.compress(source, tmp_path, out, rank=32, steps=30)
    assert result.recovered_deg < result.truncated_deg
    config, network = read_model(out)
    assert (config.rank, config.dense) == (32, False)
    assert out.stat().st_size < 0.6 * source.stat().st_size
    assert (
        torch.linalg.matrix_rank(multiply_out(network).layer4[0].conv1.weight.flatten(1), rtol=2e-3)
        == 32
    )

    assert alfa("compress", source, "--faces", TEST, "--out", out).refused("at rank 64 already")
    assert alfa("compress", source, "--faces", TEST, "--out", out, "--rank", 8).refused("12 faces")
    assert alfa("compress", out, "--faces", TEST, "--out", out).refused("would be lost")
