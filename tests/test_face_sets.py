import json
import pickle
import shutil
import subprocess
import sys
from functools import cache

import h5py
import numpy as np
import pytest
from torch.utils.data import DataLoader

import face_sets
from alfa_runtime import AlfaError, Camera, Screen
from alfa_runtime.geometry.angles import error_deg
from alfa_runtime.geometry.normalise import Normalisation
from alfa_sdk.data.embedded import ASSETS, SAMPLE
from alfa_sdk.data.faces import subjects_in
from alfa_sdk.data.faces.readers import dataset_subjects
from alfa_sdk.data.faces.readers.hdf5 import XGAZE
from alfa_sdk.data.faces.subject import measured_view
from alfa_sdk.face.importers import FORMATS
from alfa_sdk.face.model import FaceModel
from alfa_sdk.face.train import dataset as pretrain
from alfa_sdk.face.weights import predict
from samples import CAMERA, GEOMETRY, SCREEN, TEST

BAND = Normalisation()
BRIEFLY = ("--batch", 4, "--no-imagenet", "--rank", 8)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    @cache
    def write(writer):
        writer(folder := tmp_path_factory.mktemp(writer.__name__))
        return folder

    return write


@cache
def read(data, view):
    """The patches, the labels and the heads of the one person in `data`."""
    (subject,) = subjects_in(data, view)
    samples = [subject.read(number) for number in range(len(subject.dots))]
    heads = [(np.nan, np.nan) if each.head is None else each.head for each in samples]
    return (
        np.stack([s.patch for s in samples]),
        np.stack([s.angles for s in samples]),
        np.array(heads),
    )


@pytest.mark.parametrize("writer", face_sets.WRITERS)
def test_each_format_scores_as_the_photos_do(written, personalizer, writer):
    (patches, angles, heads), photos = read(written(writer), BAND), read(TEST, BAND)
    errors = [
        error_deg(predict(personalizer.model.network, x), y).mean()
        for x, y in ((patches, angles), photos[:2])
    ]
    assert errors[0] == pytest.approx(errors[1], abs=0.5)
    unmirrored = np.s_[::2] if writer is face_sets.mpii_labels else np.s_[:]
    assert np.abs(patches.astype(int) - photos[0])[unmirrored].mean() < 2.5
    # A label that was not turned with the view would be 2 deg off.
    assert error_deg(angles, photos[1])[unmirrored].max() < 0.6
    measured_by_us = writer is face_sets.gaze360
    assert error_deg(heads, photos[2])[unmirrored].max() < (4 if measured_by_us else 1.2)


def test_a_model_of_the_whole_face_gets_the_pictures_as_they_are(written):
    with h5py.File(written(face_sets.xgaze) / "train" / "subject0000.h5") as file:
        stored = [file[key][()] for key in ("face_patch", "face_gaze", "face_head_pose")]
    for found, wanted in zip(read(written(face_sets.xgaze), XGAZE), stored, strict=True):
        np.testing.assert_array_equal(found, wanted)
    assert np.abs(read(written(face_sets.xgaze_448), XGAZE)[0].astype(int) - stored[0]).mean() < 2
    patches, angles, _ = read(written(face_sets.xgaze), FORMATS["l2cs"].view)
    assert patches.shape == (12, 448, 448, 3)
    np.testing.assert_array_equal(angles, stored[1])


def test_heads_that_a_data_set_does_not_give_are_unknown(written):
    assert np.isnan(read(written(face_sets.gaze360), XGAZE)[2]).all()
    unknown = np.isnan(read(written(face_sets.mpii_labels), XGAZE)[2]).any(1)
    assert unknown.tolist() == [False, True] * 6


@pytest.mark.parametrize("writer", [face_sets.xgaze, face_sets.eyediap, face_sets.gaze360])
def test_the_measured_view_cuts_photos_as_the_data_set_did(written, writer):
    """So a model that is trained on the data set sees the same in a stream."""
    view = measured_view(dataset_subjects(written(writer), "test"), 224)
    (stored, labels, _), (streamed, angles, _) = read(written(writer), view), read(TEST, view)
    assert np.abs(stored.astype(int) - streamed).mean() < 6
    assert error_deg(labels, angles).max() < 1


def test_samples_of_one_dot_share_a_number(written, tmp_path):
    assert np.bincount(subjects_in(written(face_sets.xgaze), BAND)[0].dots).tolist() == [3] * 4
    assert len(set(subjects_in(written(face_sets.eyediap), BAND)[0].dots)) == 12
    for name in "abc":
        (tmp_path / f"{name}.jpg").write_text("never decoded")
    (tmp_path / "targets.csv").write_text("file,x,y\na.jpg,.5,.1\nb.jpg,.2,.2\nc.jpg,.5,.1\n")
    with pytest.raises(AlfaError, match="--screen"):
        subjects_in(tmp_path, BAND)
    first, second, third = subjects_in(tmp_path, BAND, Camera.load(CAMERA), Screen.load(SCREEN))[
        0
    ].dots
    assert first == third != second


def test_a_folder_of_people_is_scored_with_their_own_screens(alfa, tmp_path):
    for name in "ann", "bob":
        shutil.copytree(SAMPLE, tmp_path / name)
    assert [each.name for each in subjects_in(tmp_path, BAND)] == ["ann", "bob"]
    one, both = (
        json.loads(alfa("eval", "embedded", *data, "--json").out)
        for data in ((TEST, *GEOMETRY), (tmp_path,))
    )
    assert both == pytest.approx(one | {"count": 24})


def test_eval_on_a_data_set_needs_no_torch_for_a_bundle(alfa, bundle, written):
    data = written(face_sets.gaze360)
    model = json.loads(alfa("eval", "embedded", data, "--json").out)
    assert (model["count"], model["missed"], model["error_mm"]) == (12, 0, None)
    code = "import sys; sys.modules['torch'] = None; from alfa_sdk.cli import main; main()"
    command = [sys.executable, "-c", code, "eval", bundle, data, "--json"]
    exported = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert exported == pytest.approx(model, abs=0.3)


def test_a_picture_with_no_face_is_missed(alfa, written, tmp_path):
    file = shutil.copy(written(face_sets.xgaze) / "train" / "subject0000.h5", tmp_path)
    with h5py.File(file, "r+") as opened:
        opened["face_patch"][4] = 128
    assert json.loads(alfa("eval", "embedded", file, "--json").out)["missed"] == 1


@pytest.mark.parametrize("writer", [face_sets.xgaze, face_sets.mpii, face_sets.eyediap])
def test_subjects_go_to_other_processes(written, writer):
    (subject,) = subjects_in(written(writer), XGAZE)
    here = [subject.read(number).patch for number in range(4)]
    sent = pickle.loads(pickle.dumps(subject.read))
    there = DataLoader(range(4), None, collate_fn=sent, num_workers=1)
    np.testing.assert_array_equal([sample.patch for sample in there], here)


def test_training_on_a_data_set_holds_people_out(alfa, tmp_path, monkeypatch):
    face_sets.xgaze(data := tmp_path / "xgaze", names=("ann", "bob"))
    out, shown, loss = tmp_path / "model.safetensors", [], pretrain.label_loss

    def noting(network, patches, angles):
        shown.extend(angles[:, 1].tolist())
        return loss(network, patches, angles)

    monkeypatch.setattr(pretrain, "label_loss", noting)
    command = "train", "face", data, "--out", out, *BRIEFLY
    assert alfa(*command, "--hold-out", "cy").refused('no "cy"')
    assert alfa(*command, "--hold-out", "ann,bob").refused("nobody is left")
    ran = alfa(*command, "--epochs", 1, "--factored-epochs", 1, "--hold-out", "bob")
    yaws = sorted(read(data / "train" / "ann.h5", XGAZE)[1][:, 1])
    assert sorted(shown[:12]) == sorted(shown[12:]) == pytest.approx(yaws)
    assert shown[:12] != shown[12:]

    config = FaceModel.load(out).config
    assert "6 steps of 4 from 12 faces of 1 people (ann to ann)" in config.origin
    assert not config.shape.lids
    assert config.normalisation == measured_view(
        dataset_subjects(data / "train" / "ann.h5", "train"), 224
    )
    scored = json.loads(alfa("eval", out, data / "train" / "bob.h5", "--json").out)
    assert f"{scored['error_deg']:.2f} deg" in ran.out


def test_the_embedded_model_trains_on_in_its_own_view(alfa, written, tmp_path):
    out, start = tmp_path / "model.safetensors", ASSETS / "face.safetensors"
    data = written(face_sets.gaze360)
    ran = alfa("train", "face", data, "--out", out, "--start", start, "--steps", 6, "--batch", 2)
    assert "trained on 2 of 4 people" in ran.out  # Gaze360's recordings are held out whole.
    config = FaceModel.load(out).config
    assert (config.normalisation, config.shape.lids) == (BAND, False)


def test_files_that_cannot_be_scored_are_refused(alfa, written, tmp_path):
    def refused(data, cause, *options):
        return alfa("eval", "embedded", data, *options).refused(cause)

    data = written(face_sets.xgaze)
    assert refused(data / "test", "has no gaze")
    assert refused(data, "Leave out --camera", *GEOMETRY)
    assert refused(tmp_path / "nothing", "does not exist")
    file, whole = tmp_path / "subject.h5", (data / "train" / "subject0000.h5").read_bytes()
    file.write_bytes(whole[:50_000])
    assert refused(file, "cut off")
    file.write_bytes(whole)
    with h5py.File(file, "r+") as opened:
        opened["face_gaze"][3] = 12, -20
    assert refused(file, "sample 3")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text.replace("2DGaze", "Gaze"), "names Face, 3DGaze and 2DGaze"),
        (lambda text: text[:-9].rpartition(" ")[0], "line 13: it has"),
        (lambda text: text.replace("_M_3 ", "_M_3 x"), "line 5: .* is not 3 numbers"),
        (lambda text: text.replace("2DGaze 2DHead", "2DHead 2DGaze"), "not the .yaw, pitch."),
        (lambda text: text.replace("p1\\", "p2\\"), "Keep the Image folder"),
    ],
)
def test_a_faulty_label_file_is_refused(written, tmp_path, change, cause):
    file = shutil.copytree(written(face_sets.eyediap), tmp_path / "set") / "Label" / "p1.label"
    file.write_text(change(file.read_text()))
    with pytest.raises(AlfaError, match=cause):
        subjects_in(file, BAND)


def test_mpii_reads_alike_from_windows_and_needs_its_camera(written, tmp_path):
    person = shutil.copytree(written(face_sets.mpii) / "p00", tmp_path / "p00")
    text = (person / "p00.txt").read_text().replace("/", "\\").replace("\n", " \r\n\r\n")
    (person / "p00.txt").write_bytes(text.encode("utf-8-sig"))
    np.testing.assert_equal(read(person, XGAZE), read(written(face_sets.mpii), XGAZE))
    (person / "Calibration" / "Camera.mat").write_text("cut")
    with pytest.raises(AlfaError, match="no cameraMatrix"):
        subjects_in(person, BAND)
