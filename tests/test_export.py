import json
import shutil
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest

from alfa_runtime import AlfaError, FaceGaze
from alfa_runtime.backends.runner import run_stream
from alfa_runtime.face.bundle import LIMITS_DEG, FaceBundle
from alfa_runtime.geometry.angles import error_deg
from alfa_sdk.data.augment.examples import gaze_example
from alfa_sdk.data.embedded import ASSETS
from alfa_sdk.data.portraits import Renders
from alfa_sdk.face.weights import predict


@pytest.fixture
def copy(bundle, tmp_path):
    return shutil.copytree(bundle, tmp_path / "copy")


def edit_manifest(folder, change):
    fields = json.loads((folder / "manifest.json").read_text())
    change(fields)
    (folder / "manifest.json").write_text(json.dumps(fields))


def test_the_default_is_int8_and_close_to_torch(bundle, personalizer):
    opened = FaceBundle(bundle)
    network, precision = opened.gaze()
    probes = opened.probes()
    errors = error_deg(run_stream(network, probes), predict(personalizer.model.network, probes))
    assert precision == "int8"
    assert errors.mean() < 0.5
    assert errors.mean() == pytest.approx(opened.manifest.parity.mean, abs=0.01)


def test_the_samples_that_int8_is_calibrated_on_are_faces(personalizer):
    renders, model = Renders([ASSETS / "portraits.safetensors"]), personalizer.model
    examples = (gaze_example(model.config.normalisation, renders[n], None) for n in range(48))
    patches, angles, _ = map(np.stack, zip(*examples, strict=True))
    assert np.median(error_deg(predict(model.network, patches), angles)) < 7


def test_a_switch_is_as_right_as_an_export(bundle, personal_bundle, personalizer, profile):
    probes = FaceBundle(bundle).probes()
    expected = predict(personalizer.model.personalised(profile), probes)
    switched, precision = FaceBundle(bundle).gaze(profile)
    assert precision == "int8"
    assert error_deg(run_stream(switched, probes), expected).mean() < 0.5
    exported, plain = (FaceBundle(each).gaze()[0] for each in (personal_bundle, bundle))
    assert error_deg(run_stream(exported, probes), expected).max() < 0.01
    assert error_deg(run_stream(plain, probes), expected).mean() > 1


def test_a_profile_replaces_the_exported_one(personal_bundle, personalizer, profile):
    opened = FaceBundle(personal_bundle)
    nobody = replace(profile, tensors=personalizer.model.person())
    expected = predict(personalizer.model.network, opened.probes())
    assert error_deg(run_stream(opened.gaze(nobody)[0], opened.probes()), expected).max() < 0.01


def test_a_profile_that_outgrows_int8_runs_in_fp32(bundle, profile, caplog):
    louder = profile.tensors | {"conv1.mixing": 3 * np.eye(64, dtype=np.float32)}
    assert FaceBundle(bundle).gaze(replace(profile, tensors=louder))[1] == "fp32"
    assert "runs in fp32" in caplog.text


def test_failed_parity_falls_back_by_default_and_is_refused_by_name(
    personalizer, copy, tmp_path, monkeypatch
):
    monkeypatch.setitem(LIMITS_DEG, "int8", 0.001)
    with pytest.raises(AlfaError, match="Export in fp32"):
        personalizer.export(tmp_path / "new", precision="int8")
    assert list(tmp_path.iterdir()) == [copy]

    (copy / "notes.txt").write_text("mine")
    assert personalizer.export(copy).precision == "fp32"
    assert (copy / "notes.txt").read_text() == "mine"
    assert not (copy / "gaze.int8.onnx").exists()


def test_another_folder_is_never_replaced(personalizer, tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    with pytest.raises(AlfaError, match="not a bundle"):
        personalizer.export(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


@pytest.mark.parametrize("graph", ["landmarks", "gaze", "gaze_fp32", "jacobian"])
def test_plain_onnx_runtime_drives_it_from_the_manifest(bundle, graph):
    described = json.loads((bundle / "manifest.json").read_text())[graph]
    path = bundle / described["file"]
    onnx.checker.check_model(path)
    assert b"site-packages" not in path.read_bytes()
    feeds = {each["name"]: np.zeros(each["shape"], each["dtype"]) for each in described["inputs"]}
    session = onnxruntime.InferenceSession(path)
    for each in described["outputs"]:
        (output,) = session.run([each["name"]], feeds)
        assert (list(output.shape), output.dtype) == (each["shape"], each["dtype"])
        assert np.isfinite(output).all()


@pytest.mark.parametrize(
    "name", ["manifest.json", "gaze.int8.onnx", "landmarks.onnx", "person.bin"]
)
def test_a_cut_off_bundle_is_refused_by_name(copy, name):
    (copy / name).write_bytes((copy / name).read_bytes()[:-40])
    with pytest.raises(AlfaError, match=name):
        FaceGaze(copy)


def test_a_manifest_stays_in_its_folder(copy):
    edit_manifest(copy, lambda fields: fields["gaze"].update(file="../gaze.onnx"))
    with pytest.raises(AlfaError, match=r"gaze\.file"):
        FaceGaze(copy)


def test_a_newer_format_asks_for_an_upgrade(copy):
    edit_manifest(copy, lambda fields: fields.update(format_version=99))
    with pytest.raises(AlfaError, match="Upgrade"):
        FaceGaze(copy)
