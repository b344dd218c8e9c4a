"""A profile knows its camera, screen and mirroring, and whose face it is for."""

import csv
import json
import shutil

import cv2
import numpy as np
import pytest

from alfa_runtime import Camera, FaceGaze, Profile, Screen, Setup
from alfa_runtime.sources import photos_in, read_photo
from alfa_runtime.sources.labelled import read_targets
from samples import CALIBRATION, CAMERA, GEOMETRY, SCREEN, TEST


@pytest.fixture(scope="module")
def mirrored_profile(personalizer):
    photos = [read_photo(path)[:, ::-1] for path in photos_in(CALIBRATION)]
    dots = list(read_targets(CALIBRATION / "targets.csv").values())
    return personalizer.fit(photos, targets=dots, screen=SCREEN, camera=CAMERA, mirrored=True)


def test_a_profile_records_its_set_up(profile_file):
    expected = Setup(camera=Camera.load(CAMERA), screen=Screen.load(SCREEN), frame_size=(640, 480))
    assert Profile.load(profile_file).setup == expected


def test_the_set_up_is_the_default(
    bundle, personal_bundle, profile, mirrored_profile, face, caplog
):
    (told,) = FaceGaze(bundle, profile=profile, camera=CAMERA, screen=SCREEN)(face)
    assert FaceGaze(bundle, profile=profile)(face)[0].screen_point == told.screen_point
    exported = FaceGaze(personal_bundle)
    assert exported(face)[0].screen_point == pytest.approx(told.screen_point, abs=0.04)
    exported.use_profile(mirrored_profile)
    assert exported(face[:, ::-1])[0].screen_point == pytest.approx(told.screen_point, abs=0.04)
    exported.use_profile(None)
    assert not exported.mirrored
    assert not caplog.text


@pytest.mark.parametrize(
    ("given", "named"),
    [
        (dict(mirrored=True), "not mirrored"),
        (dict(screen=Screen.load(SCREEN).model_copy(update={"width_mm": 500})), "another screen"),
        (dict(camera=Camera.load(CAMERA).model_copy(update={"fx": 300})), "another camera"),
    ],
)
def test_another_set_up_is_used_and_named(personal_bundle, given, named, caplog):
    tracker = FaceGaze(personal_bundle, **given)
    assert {name: getattr(tracker, name) for name in given} == given
    assert named in caplog.text


def test_frames_of_another_shape_are_named_once(personal_bundle, face, caplog):
    tracker = FaceGaze(personal_bundle)
    assert tracker(cv2.resize(face, (960, 720)))
    assert not caplog.text
    assert all(tracker(face[60:420]) for _ in range(2))
    assert caplog.text.count("another shape, 640 x 360") == 1


def test_run_takes_the_profiles_set_up(alfa, bundle, profile_file):
    command = "run", bundle, TEST / "00.jpg", "--profile", profile_file
    (row,) = csv.DictReader(alfa(*command).out.splitlines())
    assert row["screen_x"]
    assert [row] == list(csv.DictReader(alfa(*command, *GEOMETRY).out.splitlines()))


def test_eval_takes_the_profiles_set_up(alfa, bundle, mirrored_profile, tmp_path):
    photos = shutil.copytree(TEST, tmp_path / "photos")
    for path in photos_in(photos):
        cv2.imwrite(path, read_photo(path)[:, ::-1])
    mirrored_profile.save(tmp_path / "me.alfa")
    for model in (bundle, "embedded"):
        command = "eval", model, photos, "--profile", tmp_path / "me.alfa", "--json"
        assert json.loads(alfa(*command).out)["error_deg"] < 2.5
    assert json.loads(alfa(*command, "--no-mirrored").out)["error_deg"] > 10


def test_only_the_nearest_face_gets_the_profile(bundle, profile, face, wall):
    """The visitor is there first, and so has the lower number."""
    visitor = wall.copy()
    visitor[80:368, 420:636] = cv2.resize(face[:, 140:500], None, fx=0.6, fy=0.6)
    both = np.hstack([face[:, 140:500], visitor[:, 360:]])
    plain, personal = (FaceGaze(bundle, profile=p, camera=CAMERA) for p in (None, profile))
    for tracker in plain, personal:
        assert len(tracker(visitor, 0)) == 1
    (owner, other), (plain_owner, plain_other) = personal(both, 2), plain(both, 2)
    assert owner.origin[2] < other.origin[2]
    assert (owner.track_id, other.track_id) == (1, 0)
    assert [each.personal for each in (owner, other, plain_owner)] == [True, False, False]
    assert owner.pitch != pytest.approx(plain_owner.pitch, abs=1e-3)
    (owner, other), (_, plain_other) = personal(both, 9), plain(both, 9)
    assert (other.pitch, other.yaw) == pytest.approx((plain_other.pitch, plain_other.yaw), abs=2e-3)
