"""Kills, full disks, and files that are not as they were saved."""

import json
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest

from alfa_export.bundle import hashes, write_bundle
from alfa_runtime import AlfaError, EgoGaze, FaceGaze, Profile
from alfa_runtime.backends.tensorrt_runner import ENGINES
from alfa_runtime.common.atomic import write_file
from alfa_runtime.ego.bundle import EgoBundle
from alfa_sdk.ego.export import _frames
from alfa_sdk.kinds import load_model
from samples import ROOT

TINY = ROOT / "tests" / "formats" / "1"

posix = pytest.mark.skipif(sys.platform == "win32", reason="it needs POSIX's signals and links")


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(TINY / "ego-bundle", tmp_path / "bundle")


def export_again(folder, changed=()):
    """The tiny ego bundle, with other contents for some of its files."""
    tiny = EgoBundle(TINY / "ego-bundle")
    contents = {name: tiny.read(name) for name in tiny.manifest.sha256} | dict(changed)
    write_bundle(folder, tiny.manifest.model_copy(update={"sha256": hashes(contents)}), contents)


def contents_of(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def kill_a_save(path, setup):
    """`setup` puts `die` somewhere on the way of a save over `path`."""
    program = f"""
import os, pathlib, signal, sys
from alfa_runtime.common import atomic
def die(*_): os.kill(os.getpid(), signal.SIGKILL)
{setup}
with atomic.atomic_path(sys.argv[1]) as draft:
    draft.mkdir() if os.path.isdir(sys.argv[1]) else draft.write_text("new")
"""
    assert subprocess.run([sys.executable, "-c", program, path]).returncode == -signal.SIGKILL


@contextmanager
def disk_full_at(size):
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@posix
def test_a_kill_leaves_the_old_file_and_the_next_save_clears_up(tmp_path):
    write_file(path := tmp_path / "me.alfa", b"old")
    path.chmod(0o600)
    kill_a_save(path, "os.replace = die")
    assert path.read_bytes() == b"old"
    assert len(list(tmp_path.iterdir())) == 2
    write_file(path, b"newer")
    assert contents_of(tmp_path) == {path: b"newer"}
    assert path.stat().st_mode & 0o777 == 0o600


@posix
def test_a_kill_between_two_renames_loses_nothing(copy):
    (copy / "notes.txt").write_text("mine")
    kill_a_save(
        copy,
        "atomic._exchange = lambda *_: False\n"
        "pathlib.Path.rename = lambda *paths: (os.rename(*paths), die())",
    )
    with pytest.raises(AlfaError, match=r"last bundle is in .*bundle\.alfa-old"):
        EgoGaze(copy)
    EgoGaze(copy.with_name("bundle.alfa-old"))
    export_again(copy)
    assert list(copy.parent.iterdir()) == [copy]
    assert (copy / "notes.txt").read_text() == "mine"


@posix
@pytest.mark.parametrize("end", ["SIGKILL", "SIGHUP"])
def test_a_run_that_is_killed_leaves_no_part_of_a_face(video, face, tmp_path, end):
    program = f"""
import runpy, signal
from alfa_runtime.face.output import FaceRows
rows = FaceRows.rows
def rows_until_the_fifth(self, frame):
    if frame.time_s > 0.15:
        signal.raise_signal(signal.{end})
    return rows(self, frame)
FaceRows.rows = rows_until_the_fifth
signal.signal(signal.SIGHUP, signal.SIG_DFL)
runpy.run_module("alfa_runtime", run_name="__main__")
"""
    source, out = video([face] * 9), tmp_path / "out"
    command = (
        "run",
        TINY / "face-bundle",
        source,
        "--out",
        out / "a.csv",
        "--overlay",
        out / "a.mp4",
    )
    subprocess.run([sys.executable, "-c", program, *command])
    left = sorted(path.name for path in out.rglob("*") if path.is_file())
    assert left == ([] if end == "SIGKILL" else ["a.csv", "a.mp4"])


@pytest.mark.parametrize("earlier", [True, False])
def test_an_export_into_the_working_directory_keeps_that_folder(copy, monkeypatch, earlier):
    if not earlier:
        shutil.rmtree(copy)
        copy.mkdir()
    monkeypatch.chdir(copy)
    if earlier:
        Path(ENGINES.replace("*", "old")).touch()
    export_again(Path(), {"person.bin": b"new"})
    assert EgoBundle(".").read("person.bin") == b"new"
    assert Path().samefile(copy)
    assert {path.name for path in copy.iterdir()} == {
        "manifest.json",
        *EgoBundle(".").manifest.sha256,
    }


def test_an_export_does_not_take_the_name_of_a_users_file(copy):
    (copy / "notes.txt").write_text("mine")
    with pytest.raises(AlfaError, match=r"notes\.txt would be lost"):
        export_again(copy, {"notes.txt": b"new"})
    assert (copy / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("can_exchange", [True, False])
def test_a_bundle_is_replaced_whole(copy, monkeypatch, can_exchange):
    if not can_exchange:
        monkeypatch.setattr("alfa_runtime.common.atomic._exchange", lambda *_: False)
    export_again(copy, {"person.bin": b"new"})
    assert EgoBundle(copy).read("person.bin") == b"new"
    assert list(copy.parent.iterdir()) == [copy]


def test_a_full_disk_leaves_the_old_profile_and_bundle(copy, tmp_path):
    path = shutil.copyfile(TINY / "face.alfa", tmp_path / "me.alfa")
    before, profile = contents_of(tmp_path), Profile.load(TINY / "ego.alfa")
    for save, target in (profile.save, path), (export_again, copy):
        with pytest.raises(OSError, match=f"{target.name}'$"), disk_full_at(1000):
            save(target)
    assert contents_of(tmp_path) == before


def test_a_full_disk_leaves_the_old_overlay_and_table(alfa, video, face, tmp_path):
    source = video([np.roll(face, 40 * shift, 1) for shift in range(6)])
    outputs = "--out", tmp_path / "gaze.csv", "--overlay", tmp_path / "gaze.mp4"
    assert alfa("run", TINY / "face-bundle", video([face], "first.mp4"), *outputs).status == 0
    before = contents_of(tmp_path)
    with disk_full_at(10_000):
        ran = alfa("run", TINY / "face-bundle", source, *outputs)
    assert ran.refused("gaze.mp4")
    assert "space on the disk" in ran.err
    assert contents_of(tmp_path) == before


@pytest.mark.parametrize("name", ["face.safetensors", "ego.safetensors", "face.alfa", "ego.alfa"])
@pytest.mark.parametrize("harm", ["cut", "a weight", "a field"])
def test_a_harmed_model_or_profile_is_refused_by_name(tmp_path, name, harm):
    content = (TINY / name).read_bytes()
    field = content.index(b"model_hash" if name.endswith("alfa") else b"origin") + 16
    harmed = {
        "cut": content[:-4],
        "a weight": content[:-4] + bytes([content[-4] ^ 1]) + content[-3:],
        "a field": content[:field] + b"~" + content[field + 1 :],
    }
    (tmp_path / name).write_bytes(harmed[harm])
    with pytest.raises(AlfaError, match=f"{name} is (cut off|damaged or altered)"):
        (Profile.load if name.endswith("alfa") else load_model)(tmp_path / name)


def test_an_edited_manifest_is_refused_but_a_reformatted_one_is_not(copy):
    path = copy / "manifest.json"
    fields = json.loads(path.read_text())
    path.write_text(json.dumps(fields, indent="\t", sort_keys=True), "utf-8-sig", newline="\r\n")
    EgoGaze(copy)
    path.write_text(json.dumps(fields | {"interval_s": 1.0}))
    with pytest.raises(AlfaError, match=r"manifest\.json is damaged or altered"):
        EgoGaze(copy)
    export_again(copy)
    EgoGaze(copy)


@posix
@pytest.mark.parametrize("name", ["manifest.json", "gaze.fp32.onnx", "person.bin"])
def test_a_link_is_followed_and_its_file_is_checked(copy, tmp_path, name):
    """As in Hugging Face's cache, where each file is a link."""
    (copy / name).symlink_to((copy / name).rename(tmp_path / name))
    assert EgoGaze(copy)(np.zeros((16, 16, 3), np.uint8)).heatmap.sum() == pytest.approx(1, 1e-3)
    (tmp_path / name).write_text("{}")
    with pytest.raises(AlfaError, match=f"{name} is (cut off or altered|not valid)"):
        EgoGaze(copy)


@pytest.mark.parametrize("time_s", [float("nan"), float("inf"), "0.1"])
@pytest.mark.parametrize("kind", [FaceGaze, EgoGaze])
def test_a_time_that_is_no_number_is_refused_and_the_stream_goes_on(kind, time_s, face):
    def last_answer(spoiled):
        stream = kind(TINY / ("face-bundle" if kind is FaceGaze else "ego-bundle"))
        stream(face, 0)
        if spoiled:
            with pytest.raises(AlfaError, match="time_s is"):
                stream(face, time_s)
        answer = stream(face[::, ::-1], np.float32(0.4))
        return answer[0].direction if kind is FaceGaze else answer.heatmap

    np.testing.assert_array_equal(last_answer(True), last_answer(False))


@pytest.mark.parametrize("location", ["outside.bin", "../outside.bin"])
def test_a_graph_does_not_lead_out_of_a_bundle(copy, tmp_path, monkeypatch, location):
    monkeypatch.chdir(tmp_path)
    shutil.copy(copy / "person.bin", "outside.bin")
    model = onnx.load(copy / "gaze.fp32.onnx", load_external_data=False)
    data = next(each.external_data for each in model.graph.initializer if each.external_data)
    next(entry for entry in data if entry.key == "location").value = location
    export_again(copy, {"gaze.fp32.onnx": model.SerializeToString()})
    with pytest.raises(AlfaError, match="a data file that is not the bundle's"):
        EgoGaze(copy)


@pytest.mark.parametrize("setting", ["final_norm", "centre_crop", "normalised_twice"])
def test_the_same_weights_with_another_setting_are_another_model(tmp_path, setting):
    model, released = load_model(TINY / "ego.safetensors"), Profile.load(TINY / "ego.alfa")
    changed = model.config.model_copy(update={setting: not getattr(model.config, setting)})
    for name, config in ("own", model.config), ("other", changed):
        replace(released, model_settings=config.settings).save(tmp_path / name)
    for use in model.personalised, EgoGaze(TINY / "ego-bundle").use_profile:
        use(released)
        use(Profile.load(tmp_path / "own"))
        with pytest.raises(AlfaError, match=f"another model, whose {setting} is"):
            use(Profile.load(tmp_path / "other"))


@pytest.mark.parametrize("count", [1, 5, 13])
def test_an_ego_export_is_checked_on_all_of_a_few_photos(tmp_path, count):
    for number in range(count):
        cv2.imwrite(tmp_path / f"{number}.png", np.full((8, 8, 3), number, np.uint8))
    assert [image.max() for image in _frames(tmp_path, interval_s=1 / 3)] == [*range(count)]
