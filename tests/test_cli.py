import csv
import json
import pickle
import shutil
from dataclasses import replace

import cv2
import pytest

from alfa_runtime import Profile
from alfa_runtime.sources import open_source, read_photo
from alfa_sdk.data.embedded import ASSETS
from samples import CALIBRATION, GEOMETRY, TEST


@pytest.fixture
def photos(tmp_path):
    return shutil.copytree(CALIBRATION, tmp_path / "photos")


def test_personalize_uses_labels_only_when_asked(alfa, tmp_path):
    ran = alfa("personalize", CALIBRATION, "--out", tmp_path / "me.alfa", *GEOMETRY)
    assert "without labels" in ran.out
    assert Profile.load(tmp_path / "me.alfa").report.dots == 0


def test_export_and_eval_agree_with_the_model(alfa, profile_file, tmp_path):
    person = "--profile", profile_file
    assert "in int8" in alfa("export", "--out", tmp_path, *person, "--calibration", CALIBRATION).out
    exported = json.loads(alfa("eval", tmp_path, TEST, *GEOMETRY, "--json").out)
    model = json.loads(alfa("eval", "embedded", TEST, *person, *GEOMETRY, "--json").out)
    assert (exported["count"], exported["missed"]) == (12, 0)
    assert exported["error_deg"] == pytest.approx(model["error_deg"], abs=0.3)
    # At 450 mm, a degree is about 8 mm.
    assert exported["error_mm"] == pytest.approx(8.5 * exported["error_deg"], rel=0.25)


def test_run_writes_every_frame(alfa, bundle, video, face, wall, tmp_path):
    out, overlay = tmp_path / "gaze.csv", tmp_path / "gaze.mp4"
    clip = video([face, face, wall, face])
    ran = alfa("run", bundle, clip, "--out", out, "--overlay", overlay, *GEOMETRY)
    assert (ran.status, ran.out) == (0, "")
    rows = list(csv.DictReader(out.read_text().splitlines()))
    assert list(rows[0])[:7] == [
        "frame", "time_s", "face", "pitch_deg", "yaw_deg", "screen_x", "screen_y",
    ]  # fmt: skip
    assert [row["time_s"] for row in rows] == ["0.0", "0.04", "0.08", "0.12"]
    assert [bool(row["screen_x"]) for row in rows] == [True, True, False, True]
    assert len(list(open_source(overlay).frames)) == 4


def test_run_on_photos(alfa, bundle, profile_file, tmp_path):
    alfa("run", bundle, TEST, "--out", tmp_path / "g.jsonl", "--profile", profile_file, *GEOMETRY)
    last = json.loads((tmp_path / "g.jsonl").read_text().splitlines()[-1])
    assert last["file"] == "11.jpg"
    assert (last["screen_x"], last["screen_y"]) == pytest.approx((0.85, 0.8), abs=0.15)

    ran = alfa("run", bundle, TEST / "11.jpg", "--overlay", tmp_path / "gaze.png")
    assert len(ran.out.splitlines()) == 2
    assert (read_photo(tmp_path / "gaze.png") != read_photo(TEST / "11.jpg")).any()


def test_bench_reports_its_fields(alfa, bundle):
    figures = json.loads(alfa("bench", bundle, "--frames", 20, "--baseline", "--json").out)
    assert (figures["backend"], figures["precision"], figures["answers_a_frame"]) == (
        "cpu",
        "int8",
        1,
    )
    assert figures["fps"] * figures["mean_ms"] == pytest.approx(1000)
    assert figures["speedup"] == figures["baseline_ms"] / figures["network_ms"]
    others = {"p95_ms", "p99_ms", "memory_mb", "memory_growth_mb", "speedup_same_input"}
    assert others | {"fit_speedup"} < set(figures)


def test_bench_plots_the_stream(alfa, bundle, tmp_path):
    ran = alfa("bench", bundle, "--frames", 7, "--plot", tmp_path / "plot.png")
    assert "p95_ms" in ran.out
    assert read_photo(tmp_path / "plot.png").std() > 10
    assert alfa("bench", bundle, "--plot", tmp_path / "plot.txt").refused("cannot plot")


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("no face", "no face found in"),
        ("two faces", "2 faces found in"),
        ("text", "not a picture"),
        ("cut off", "cut off"),
        ("off the screen", "outside the screen"),
    ],
)
def test_a_bad_photo_writes_no_profile(alfa, photos, wall, two_faces, tmp_path, fault, cause):
    photo, targets = photos / "03.jpg", photos / "targets.csv"
    if fault == "off the screen":
        targets.write_text("file,x,y\n03.jpg,1.2,0.5\n")
    elif fault in ("text", "cut off"):
        photo.write_bytes(b"hello" if fault == "text" else photo.read_bytes()[:9000])
    else:
        cv2.imwrite(str(photo), wall if fault == "no face" else two_faces)
    out = tmp_path / "me.alfa"
    ran = alfa("personalize", photos, "--out", out, "--targets", targets, *GEOMETRY[2:])
    assert ran.refused(cause)
    assert "03.jpg" in ran.err
    assert list(tmp_path.iterdir()) == [photos]


def test_a_stream_that_fails_writes_nothing(alfa, bundle, photos, tmp_path):
    (photos / "04.jpg").write_bytes(b"")
    outputs = "--out", tmp_path / "gaze.csv", "--overlay", tmp_path / "gaze.mp4"
    assert alfa("run", bundle, photos, *outputs).refused("04.jpg")
    assert list(tmp_path.iterdir()) == [photos]


def test_an_output_never_replaces_an_input(alfa, bundle, photos, video, face):
    clip = video([face])
    assert alfa("run", bundle, clip, "--overlay", clip).refused("would replace")
    assert alfa("personalize", photos, "--out", photos / "00.jpg").refused("would be lost")


def test_wrong_and_cut_off_files(alfa, bundle, profile, profile_file, tmp_path):
    other, cut, out = tmp_path / "other.alfa", tmp_path / "cut", tmp_path / "out"
    replace(profile, model_hash="0" * 64).save(other)
    assert alfa("export", "--out", out, "--profile", other).refused("other.alfa was fitted on")
    assert alfa("run", bundle, TEST, "--profile", other).refused("another model")
    cut.write_bytes(profile_file.read_bytes()[:-1])
    assert alfa("run", bundle, TEST, "--profile", cut).refused("cut off")
    cut.write_bytes((ASSETS / "face.safetensors").read_bytes()[:99_999])
    assert alfa("export", cut, "--out", out).refused("cut off")
    assert alfa("export", profile_file, "--out", out).refused("not an Alfa model")
    assert alfa("export", "--out", out, "--precision", "int4").refused("int4")
    assert alfa("export", "--out", out, "--target", "coreml").refused("coreml")
    assert alfa("run", tmp_path, TEST).refused("not a bundle")
    assert alfa("eval", bundle, tmp_path, *GEOMETRY).refused("no targets.csv")
    assert not out.exists()


@pytest.mark.parametrize("content", [b"", b"PK\x03\x04 cut", b"text", pickle.dumps(print, 2)])
def test_import_refuses_what_is_no_checkpoint(alfa, tmp_path, content):
    (tmp_path / "in.pyth").write_bytes(content)
    assert alfa("import", tmp_path / "in.pyth", "--out", tmp_path / "out").refused(
        "not a checkpoint"
    )
    assert not (tmp_path / "out").exists()
