import csv
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest

from alfa_runtime import AlfaError, FaceGaze
from alfa_runtime.face.bundle import FaceBundle
from alfa_runtime.geometry.angles import error_deg, to_direction
from alfa_sdk.data.faces.folder import labelled_photos
from samples import CAMERA, GEOMETRY, SCREEN, TEST


@pytest.fixture
def tracker(bundle):
    with FaceGaze(bundle) as opened:
        yield opened


def apart_deg(first, second):
    return error_deg((first.pitch, first.yaw), (second.pitch, second.yaw))


def test_the_pointer_lands_near_each_dot(personal_bundle):
    tracker = FaceGaze(personal_bundle, camera=CAMERA, screen=SCREEN)
    for photo in labelled_photos(TEST):
        for _ in range(4):  # Eyes rest on a dot for a few frames at least.
            (face,) = tracker(photo.read())
        assert face.screen_point == pytest.approx(photo.target, abs=0.15)
        np.testing.assert_allclose(face.direction, to_direction(np.array([face.pitch, face.yaw])))
        assert face.origin[2] == pytest.approx(450, rel=0.15)
        assert (face.track_id, face.blinking) == (0, False)


def test_nobody_there(tracker, face, wall):
    noise = np.random.default_rng(0).integers(0, 256, face.shape, np.uint8)
    for empty in (wall, noise, wall[:1, :1], wall[:2], 0 * wall):
        assert len(tracker(face)) == 1
        assert tracker(empty) == []


def test_hidden_eyes_give_no_gaze(bundle, face, hidden_eyes):
    tracker = FaceGaze(bundle, camera=CAMERA, screen=SCREEN)
    (before,), (during,), (after,) = map(tracker, (face, hidden_eyes, face))
    assert [each.eyes_visible for each in (before, during, after)] == [True, False, True]
    assert (during.screen_point, during.blinking) == (None, False)
    assert (during.track_id, during.pitch, during.yaw) == (0, before.pitch, before.yaw)
    assert after.screen_point == pytest.approx(before.screen_point, abs=0.03)


def test_hidden_eyes_leave_a_row_with_no_gaze(alfa, bundle, hidden_eyes, tmp_path):
    cv2.imwrite(tmp_path / "photo.png", hidden_eyes)
    (row,) = csv.DictReader(alfa("run", bundle, tmp_path / "photo.png", *GEOMETRY).out.splitlines())
    assert [row[name] for name in ("pitch_deg", "yaw_deg", "screen_x", "screen_y")] == [""] * 4
    assert int(row["box_width"]) > 0


def test_a_fit_leaves_out_hidden_eyes(personalizer, face, hidden_eyes, brief):
    report = personalizer.fit([face, hidden_eyes]).report
    assert report.left_out == {"photo 2": "the eyes are hidden"}
    with pytest.raises(AlfaError, match="hidden in every photo"):
        personalizer.fit([hidden_eyes])


def test_a_part_of_a_face_is_no_face(tracker, face):
    (whole,) = tracker(face)
    x, y = whole.landmarks[9:11].mean(0).astype(int)
    reach = int(whole.box[2] / 3)
    mouth = face[y - reach : y + reach, x - reach : x + reach]
    assert tracker(cv2.resize(mouth, (480, 480))) == []


@pytest.mark.parametrize("roll_deg", [-35, 0, 35])
@pytest.mark.parametrize("zoom", [0.4, 1, 2.2])
def test_faces_are_found_small_large_and_tilted(tracker, face, zoom, roll_deg):
    (plain,) = tracker(face)
    move = cv2.getRotationMatrix2D(plain.landmarks.mean(0).tolist(), roll_deg, zoom)
    tracker.reset()
    (found,) = tracker(cv2.warpAffine(face, move, (640, 480), borderMode=cv2.BORDER_REPLICATE))
    expected = plain.landmarks[:4] @ move[:, :2].T + move[:, 2]
    np.testing.assert_allclose(found.landmarks[:4], expected, atol=0.025 * found.box[3])


def test_faces_keep_their_numbers_as_they_move(tracker, two_faces):
    def by_number(frame):
        return sorted(tracker(frame), key=lambda face: face.track_id)

    first = by_number(two_faces)
    assert [face.track_id for face in first] == [0, 1]
    assert first[0].screen_point is None
    for shift in range(4, 44, 4):
        faces = by_number(np.roll(two_faces, shift, 1))
    for before, after in zip(first, faces, strict=True):
        assert after.track_id == before.track_id
        assert after.box[0] - before.box[0] == pytest.approx(40, abs=5)


def test_a_face_that_is_hidden_for_a_moment_keeps_its_number(tracker, face, wall):
    frames = [(face, 0), (wall, 0.1), (face, 1), (wall, 1.1), (face, 4)]
    assert [f.track_id for frame, time_s in frames for f in tracker(frame, time_s)] == [0, 0, 1]


def test_a_newcomer_is_found_within_a_second(tracker, two_faces):
    alone = two_faces.copy()
    alone[:, 360:] = cv2.blur(alone[:, 360:], (151, 151))
    assert len(tracker(alone, time_s=0)) == 1
    assert len(tracker(two_faces, time_s=1)) == 2


def test_an_empty_room_is_seldom_searched_and_an_entry_is_seen_at_once(tracker, face, monkeypatch):
    finder, searches, empty = tracker._tracker._finder, [], face.copy()
    empty[120:420, 200:450] = cv2.blur(face, (301, 301))[120:420, 200:450]
    detect = finder.detect
    monkeypatch.setattr(finder, "detect", lambda frame: searches.append(1) or detect(frame))
    assert not any(tracker(empty) for _ in range(30))
    assert len(searches) == 4
    assert len(tracker(face)) == 1


def test_int8_landmarks_stay_with_the_exact_ones(bundle, personal_bundle, face):
    manifests = [FaceBundle(each).manifest for each in (bundle, personal_bundle)]
    assert [each.landmarks.precision for each in manifests] == ["int8", "fp32"]
    (fast,), (exact,) = (FaceGaze(each)(face) for each in (bundle, personal_bundle))
    np.testing.assert_allclose(fast.landmarks[:4], exact.landmarks[:4], atol=0.6)


def test_rgb_and_mirrored_frames_give_the_same_gaze(bundle, tracker, face):
    (plain,) = tracker(face)
    (other,) = FaceGaze(bundle, color="rgb", mirrored=True)(face[:, ::-1, ::-1])
    assert (other.pitch, other.yaw) == (plain.pitch, plain.yaw)
    assert other.box[0] + other.box[2] == pytest.approx(639 - plain.box[0])


@pytest.mark.parametrize("scale", [0.75, 3, 6])
def test_any_size_of_frame(bundle, face, scale):
    (plain,) = FaceGaze(bundle, camera=CAMERA)(face)
    (other,) = FaceGaze(bundle, camera=CAMERA)(cv2.resize(face, None, fx=scale, fy=scale))
    assert apart_deg(plain, other) < 2
    np.testing.assert_allclose(other.origin, plain.origin, atol=8)


def test_switching_there_and_back(tracker, profile_file, face):
    def look():
        tracker.reset()
        return tracker(face)[0]

    plain = look()
    tracker.use_profile(profile_file)
    assert apart_deg(look(), plain) > 0.5
    tracker.use_profile(None)
    assert apart_deg(look(), plain) == 0


def test_a_refused_profile_leaves_the_stream_running(tracker, profile, face, tmp_path):
    replace(profile, model_hash="0" * 64).save(tmp_path / "other.alfa")
    with pytest.raises(AlfaError, match=r"other\.alfa was fitted on another model"):
        tracker.use_profile(tmp_path / "other.alfa")
    assert len(tracker(face)) == 1


def test_misuse(bundle, tracker, face):
    with pytest.raises(AlfaError, match="no backend called tpu"):
        FaceGaze(bundle, backend="tpu")
    with pytest.raises(AlfaError, match="uint8"):
        tracker(face / 255)
    tracker.close()
    with pytest.raises(AlfaError, match="closed"):
        tracker(face)


def test_memory_does_not_grow_though_the_detector_runs_on_every_frame(bundle):
    program = f"""
import cv2, psutil
from alfa_runtime import FaceGaze
tracker, frame = FaceGaze({str(bundle)!r}), cv2.imread({str(TEST / "00.jpg")!r})
for second in range(201):
    assert tracker(frame, second)
    if second in (50, 200):
        print(psutil.Process().memory_info().rss)
"""
    early, late = map(int, subprocess.check_output([sys.executable, "-c", program]).split())
    assert late - early < 20e6  # A copy of each frame searched would be 78 MB.
