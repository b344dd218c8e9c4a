"""A command replaces its own earlier output, and nothing else unless it is told to."""

import logging
import shutil
import warnings

import numpy as np
import pytest

from alfa_export.trace import quietly
from alfa_runtime import AlfaError, Profile
from alfa_runtime.sources import frames_of
from alfa_sdk.data.ego.readers import recordings_in
from samples import CALIBRATION, ROOT, SCREEN, TEST

TINY = ROOT / "tests" / "formats" / "1"
PHOTO, TARGETS = TEST / "00.jpg", CALIBRATION / "targets.csv"
FACE, EGO = TINY / "face-bundle", TINY / "ego-bundle"

COMMANDS = {
    "face.csv": ("run", FACE, PHOTO, "--out"),
    "ego.csv": ("run", EGO, PHOTO, "--out"),
    "face.jsonl": ("run", FACE, PHOTO, "--out"),
    "ego.JSONL": ("run", EGO, PHOTO, "--out"),
    "overlay.mp4": ("run", FACE, PHOTO, "--overlay"),
    "overlay.jpg": ("run", FACE, PHOTO, "--overlay"),
    "overlay.webp": ("run", EGO, PHOTO, "--overlay"),
    "plot.svg": ("bench", EGO, "--frames", 2, "--plot"),
    "me.alfa": ("personalize", CALIBRATION, "--targets", TARGETS, "--screen", SCREEN, "--out"),
    "ego.safetensors": ("new", "ego", "--preset", "toy", "--out"),
}


@pytest.mark.parametrize("name", COMMANDS)
def test_only_an_earlier_output_is_replaced_unasked(alfa, tmp_path, name):
    out = tmp_path / name
    command = *COMMANDS[name], out
    shutil.copyfile(PHOTO, out)
    assert alfa(*command).refused("would be lost")
    assert out.read_bytes() == PHOTO.read_bytes()
    assert alfa(*command, "--force").status == 0
    first = out.stat().st_ino
    assert alfa(*command).status == 0
    assert out.stat().st_ino != first
    if name.startswith("overlay"):
        assert [frame.image.shape for frame in frames_of(out)] == [(480, 640, 3)]
    out.chmod(0o444)
    assert alfa(*command).refused("read-only")


@pytest.mark.parametrize("network", ["face", "landmarks", "detector", "ego"])
def test_training_is_refused_before_it_starts(alfa, tmp_path, network):
    out = shutil.copyfile(TINY / "face.alfa", tmp_path / "theirs.safetensors")
    assert alfa("train", network, tmp_path, "--out", out).refused("would be lost")


def test_saving_a_profile(tmp_path):
    profile, path = Profile.load(TINY / "face.alfa"), tmp_path / "file"
    for other in PHOTO, TINY / "face.safetensors", CALIBRATION / "targets.csv":
        shutil.copyfile(other, path)
        with pytest.raises(AlfaError, match="force=True"):
            profile.save(path)
    profile.save(path, force=True)
    for length in 200, 0:  # One that is cut off; a file from mkstemp.
        path.write_bytes(path.read_bytes()[:length])
        profile.save(path)
    assert Profile.load(path).report == profile.report


def test_a_models_answers_are_never_a_recordings_labels(alfa, video, face, tmp_path):
    clip, labels = video([face] * 3, "walk.mp4"), tmp_path / "gaze.csv"
    labels.write_text("frame,x,y\n0,0.25,0.5\n1,0.25,0.5\n")
    assert alfa("run", EGO, clip, "--out", labels).refused("would be lost")

    answers = tmp_path / "walk.csv"
    assert alfa("run", EGO, clip, "--out", answers, "--overlay", tmp_path / "gaze.mp4").status == 0
    (recording,) = recordings_in(tmp_path)
    assert recording.video == clip
    assert recording.track.at(np.zeros(1))[0].tolist() == [[0.25, 0.5]]

    labels.unlink()
    with pytest.raises(AlfaError, match="What alfa run wrote does not count"):
        recordings_in(tmp_path)
    answers.write_text(answers.read_text().replace(",", ";"))  # As a spreadsheet saves it.
    with pytest.raises(AlfaError, match="a model's outputs"):
        _ = recordings_in(tmp_path)[0].track


def test_an_export_hides_only_its_own_libraries_advice(caplog, monkeypatch):
    with pytest.warns(FutureWarning, match="the app's"), quietly():
        warnings.warn("the app's", FutureWarning, stacklevel=1)
    with quietly():
        logging.warning("Please consider pre-processing before quantization.")
        logging.warning("the app's")
    assert caplog.messages == ["the app's"]
    monkeypatch.setattr(logging.root, "handlers", [])
    with quietly():
        logging.warning("Please consider pre-processing before quantization.")
    assert logging.root.handlers == []
