"""What can be known of the NVIDIA path without a GPU."""

import shutil
import sys
from contextlib import nullcontext

import numpy as np
import pytest
import torch

from alfa_export.bundle import hashes
from alfa_export.quantize.gpu import cast_to_fp16
from alfa_runtime import AlfaError, EgoGaze, FaceGaze, backends
from alfa_runtime.backends import why_not_here
from alfa_runtime.backends.runner import run_stream
from alfa_runtime.backends.tensorrt_runner import ENGINES, builder_name, engine_for, tensorrt
from alfa_runtime.ego.bundle import EgoBundle, earth_movers_distance
from alfa_runtime.formats.container import with_checksum
from alfa_sdk.ego.export import fp16_layers
from alfa_sdk.ego.model import EgoModel
from alfa_sdk.ego.weights import paced_runner
from alfa_sdk.face.fit import gradient
from alfa_sdk.face.fit.unlabelled import UNLABELLED, symmetry_loss
from samples import TEST


def cannot_build():
    try:
        builder_name()
    except AlfaError as error:
        return str(error)
    return ""


builds = pytest.mark.skipif(bool(cannot_build()), reason=cannot_build())
no_gpu = pytest.mark.skipif(
    not (why_not_here("tensorrt") and why_not_here("cuda")), reason="a GPU backend works here"
)


@pytest.fixture
def copy(gpu_bundle, tmp_path):
    return shutil.copytree(gpu_bundle("ego", "fp16"), tmp_path / "copy")


def engine_of(folder, change=b""):
    bundle = EgoBundle(folder)
    graph = bundle.manifest.gaze
    return engine_for(folder, graph, bundle.read(graph.file) + change)


def built_from(folder):
    return sorted(path.name.partition(".onnx")[0] for path in folder.glob(ENGINES))


@builds
@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
@pytest.mark.parametrize("kind", ["face", "ego"])
def test_every_graph_has_an_engine(gpu_bundle, kind, precision):
    folder = gpu_bundle(kind, precision)
    assert built_from(folder) == sorted(
        {path.stem for path in folder.glob("*.onnx")} - {"jacobian"}
    )
    assert f"gaze.{precision}" in built_from(folder)


@builds
@pytest.mark.parametrize(
    "preset", [("paper", "--encoder", "dinov3"), ("toy", "--set", "template_source=mark")]
)
def test_the_other_ego_graphs_build(alfa, tmp_path, preset):
    model, folder = tmp_path / "model.safetensors", tmp_path / "bundle"
    alfa("new", "ego", "--preset", *preset, "--set", "layers=2", "--out", model)
    ran = alfa("export", model, "--out", folder, "--target", "tensorrt")
    assert (ran.status, built_from(folder)) == (0, ["gaze.fp16"])
    assert ".engine" in ran.out


@builds
def test_an_engine_is_kept_until_it_is_damaged_or_stale(copy, monkeypatch, caplog):
    (kept,) = copy.glob(ENGINES)
    assert engine_of(copy) == kept.read_bytes()
    assert "Building" not in caplog.text

    kept.write_bytes(kept.read_bytes()[:-1])
    engine = engine_of(copy)
    assert [path.read_bytes() for path in copy.glob(ENGINES)] == [engine]
    engine_of(copy, change=b"\x32\x01x")  # The model's doc_string.
    monkeypatch.setattr(tensorrt(), "__version__", "99.0")
    engine_of(copy)
    assert caplog.text.count("Building") == len(built_from(copy)) == 3


@builds
@no_gpu
def test_an_export_replaces_the_engines_and_says_that_they_never_ran(alfa, ego_model, copy, caplog):
    alfa("export", ego_model, "--out", copy, "--target", "tensorrt", "--precision", "fp32")
    assert built_from(copy) == ["gaze.fp32"]
    assert "have not been run" in caplog.text


def test_without_tensorrt_the_bundle_is_written_for_another_machine(
    alfa, ego_model, tmp_path, monkeypatch, caplog
):
    for name in ("tensorrt", "tensorrt_rtx"):
        monkeypatch.setitem(sys.modules, name, None)
    assert alfa("export", ego_model, "--out", tmp_path, "--target", "tensorrt").status == 0
    assert "No engine was built" in caplog.text
    assert alfa("run", tmp_path, TEST, "--backend", "tensorrt").refused("pip install tensorrt")


@no_gpu
@pytest.mark.parametrize("backend", ["tensorrt", "cuda"])
@pytest.mark.parametrize("kind", ["face", "ego"])
def test_a_gpu_backend_never_runs_on_the_cpu(alfa, gpu_bundle, kind, backend):
    for command in (("run", gpu_bundle(kind, "fp16"), TEST), ("bench", gpu_bundle(kind, "fp16"))):
        ran = alfa(*command, "--backend", backend)
        assert ran.refused(f"the {backend} backend cannot run")
        assert not ran.out


@no_gpu
def test_auto_says_that_it_took_the_cpu(alfa, gpu_bundle, bundle, caplog):
    assert FaceGaze(bundle).backend == "cpu"
    assert not caplog.text
    assert "(cpu, fp16)" in alfa("run", gpu_bundle("face", "fp16"), TEST / "00.jpg").err
    assert "made for a GPU" in caplog.text


@pytest.mark.parametrize(("kind", "stream"), [("face", FaceGaze), ("ego", EgoGaze)])
def test_auto_passes_over_a_backend_that_fails_to_start(
    gpu_bundle, kind, stream, face, monkeypatch, caplog
):
    def old_driver(*_):
        raise TypeError("the driver\nis too old")

    folder = gpu_bundle(kind, "fp16")
    monkeypatch.setattr(backends, "why_not_here", {"cuda": "it is not installed."}.get)
    monkeypatch.setattr(backends, "engine_for", old_driver)
    opened = stream(folder)
    assert opened.backend == "cpu"
    assert opened(face)
    assert "tensorrt backend did not start: the driver is too old" in caplog.text
    with pytest.raises(AlfaError, match="tensorrt backend cannot run: the driver is too old"):
        stream(folder, backend="tensorrt")


@no_gpu
def test_doctor_says_what_to_install(alfa):
    rows = dict(line.split("  ", 1) for line in alfa("doctor").out.splitlines())
    assert "works: onnxruntime 1." in rows["cpu backend"]
    assert "onnxruntime-gpu" in rows["cuda backend"]
    assert rows["tensorrt backend"].strip().startswith("no: ")


def test_the_check_of_a_backend_notices_wrong_answers(copy):
    bundle, heatmaps = EgoBundle(copy), np.fromfile(copy / "heatmaps.bin", "<f4")
    np.roll(heatmaps, 3).tofile(copy / "heatmaps.bin")
    bundle.manifest.sha256.update(hashes({"heatmaps.bin": (copy / "heatmaps.bin").read_bytes()}))
    (copy / "manifest.json").write_text(with_checksum(bundle.manifest, {}))
    with pytest.raises(AlfaError, match="from what it should"):
        bundle.require(EgoBundle(copy).parity(), bundle.manifest.gaze)


def test_a_switch_keeps_an_ego_streams_state(gpu_bundle, face):
    stream = EgoGaze(gpu_bundle("ego", "fp32"))
    stream(face)
    history = stream.state["history"]
    stream.use_profile(None)
    assert history.any()
    np.testing.assert_array_equal(stream.state["history"], history)


def test_the_step_that_is_timed_as_a_torch_graph_gives_the_models_answers(ego_model, copy):
    views, network = EgoBundle(copy).probes(), EgoModel.load(ego_model).network
    expected = run_stream(paced_runner(network).network, views)
    cast_to_fp16(network, fp16_layers(network))
    assert network.layers[0].up.weight.dtype == torch.float16
    assert (
        earth_movers_distance(run_stream(paced_runner(network).network, views), expected).max()
        < 0.003
    )


@pytest.mark.parametrize("loss", [gradient.label_loss, symmetry_loss])
def test_a_fitting_step_keeps_to_its_device(personalizer, monkeypatch, loss):
    """A tensor that was left on the CPU cannot meet one on the meta device."""
    monkeypatch.setattr(gradient, "best_device", lambda: torch.device("meta"))
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # That device has none.
    network = gradient.AdapterTuner(personalizer.model, UNLABELLED).network
    patches = torch.zeros(2, 96, 192, 3, dtype=torch.uint8, device="meta")
    loss(network, patches, torch.zeros(2, 2, device="meta")).backward()
    assert {each.grad.device.type for each in network.parameters() if each.requires_grad} == {
        "meta"
    }
