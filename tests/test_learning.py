"""`FaceGaze.learn`: through a stream on rendered photos, and its learner on simulated clicks."""

import shutil
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from alfa_runtime import AlfaError, FaceGaze, Profile, Screen
from alfa_runtime.face.fit.clicks import WINDOW, ClickLearner
from alfa_runtime.face.learning import Learning, Look
from alfa_runtime.geometry.normalise import Patch
from alfa_sdk.data.faces.folder import labelled_photos
from alfa_sdk.face.model import model_rays
from samples import CALIBRATION, CAMERA, SCREEN, TEST

CLICKS = [(photo.read(), photo.target) for photo in labelled_photos(TEST)]
OTHERS = labelled_photos(CALIBRATION)
MOVED = Screen.load(SCREEN).model_copy(update={"camera_y_mm": -50, "camera_x_mm": 130})
"""With this in place of the true screen, there is much to learn."""


def opened(**settings):
    return FaceGaze(screen=MOVED, camera=CAMERA, smooth=False, **settings)


def look(tracker, image, time_s=None):
    tracker.reset()
    return tracker(image, time_s)[0]


def points(tracker):
    return np.array([look(tracker, photo.read()).screen_point for photo in OTHERS])


def miss(tracker):
    return np.linalg.norm(points(tracker) - [photo.target for photo in OTHERS], axis=1).mean()


def click(tracker, clicks):
    return [look(tracker, image) and tracker.learn(dot) for image, dot in clicks]


def test_clicks_teach_and_a_saved_profile_goes_on_from_there(personalizer, tmp_path):
    tracker, path = opened(), tmp_path / "me.alfa"
    before = miss(tracker)
    assert not tracker.profile.report.kept
    assert all(click(tracker, CLICKS[:8]))
    assert miss(tracker) < before / 2
    assert look(tracker, CLICKS[0][0]).personal
    tracker.profile.save(path)
    assert path.stat().st_size < 500_000

    again = FaceGaze(profile=path, smooth=False)
    assert (again.screen, again.precision) == (MOVED, "int8")
    np.testing.assert_allclose(points(again), points(tracker), atol=1e-3)
    rays = model_rays(personalizer.model, Profile.load(path), OTHERS, again.camera)
    np.testing.assert_allclose([MOVED.hit(*ray) for ray in rays], points(again), atol=0.05)

    again.screen = MOVED.model_copy(update={"camera_x_mm": 190})
    before = miss(again)
    click(again, CLICKS)
    assert miss(again) < before / 2
    assert 14 < again.profile.report.clicks <= 20
    assert "learned from" in str(again.profile.report)


def test_a_bundles_own_person_is_kept_under_what_is_learned(personal_bundle):
    tracker = opened(bundle=personal_bundle)
    click(tracker, CLICKS)
    again = FaceGaze(personal_bundle, profile=tracker.profile, smooth=False)
    assert tracker.profile.tensors["conv1.mixing"].any()
    np.testing.assert_allclose(points(again), points(tracker), atol=1e-3)


def test_what_was_learned_can_be_saved_after_the_bundle_is_gone(bundle, tmp_path):
    tracker = opened(bundle=shutil.copytree(bundle, tmp_path / "copy"))
    click(tracker, CLICKS)
    shutil.rmtree(tmp_path / "copy")
    tracker.profile.save(tmp_path / "me.alfa")
    assert Profile.load(tmp_path / "me.alfa").tensors["readout"].any()


def test_a_switch_of_person_drops_it():
    tracker = opened()
    plain = points(tracker)
    click(tracker, CLICKS)
    tracker.use_profile(None)
    np.testing.assert_array_equal(points(tracker), plain)


def test_only_the_nearest_face_is_corrected(two_faces):
    tracker, plain = FaceGaze(screen=MOVED, smooth=False), FaceGaze(smooth=False)(two_faces)
    click(tracker, CLICKS)
    tracker.reset()
    user, other = tracker(two_faces)
    assert (user.personal, other.personal) == (True, False)
    assert (user.yaw == plain[0].yaw, other.yaw == plain[1].yaw) == (False, True)


def test_a_click_goes_with_the_frame_of_its_time(wall):
    tracker = opened()
    before = miss(tracker)
    for second, (image, dot) in enumerate(CLICKS):
        tracker(image, second)
        tracker(wall, second + 0.5)
        assert not tracker.learn(dot)
        assert not tracker.learn(dot, time_s=second + 0.4)
        assert tracker.learn(dot, time_s=second + 0.05)
    assert miss(tracker) < before / 2


def test_what_cannot_be_learned_from(face, hidden_eyes, caplog):
    tracker = opened()
    assert not tracker.learn((0.5, 0.5))
    tracker(hidden_eyes)
    assert not tracker.learn((0.5, 0.5))
    look(tracker, face)
    assert not tracker.learn((1.4, 0.5))
    assert not tracker.learn((0.5, 0.5), time_s=1.8e9)
    assert "one clock" in caplog.text
    for point, cause in ((960, 540), "fractions"), ((np.nan, 0), "fractions"), (0.5, "two numbers"):
        with pytest.raises(AlfaError, match=cause):
            tracker.learn(point)
    with pytest.raises(AlfaError, match="screen="):
        FaceGaze().learn((0.5, 0.5))
    tracker.close()
    with pytest.raises(AlfaError, match="closed"):
        tracker.learn()


def test_a_window_may_learn_and_save_while_another_thread_streams():
    tracker, (image, dot) = opened(), CLICKS[0]
    with ThreadPoolExecutor() as pool:
        stream = pool.submit(lambda: [tracker(image)[0] for _ in range(60)])
        while not stream.done():
            tracker.learn(dot), tracker.profile
    assert stream.result()[-1].screen_point == pytest.approx(dot, abs=0.03)


def offset_after(dots, bias_deg, personal=False):
    """What looks with no point make of a simulated gaze that has a bias."""
    learning, screen, rng = Learning(personal), Screen.load(SCREEN), np.random.default_rng(0)
    patch = Patch(None, np.eye(3), np.array([0, 0, 500.0]), None)
    for time_s, dot in enumerate(dots):
        gaze = patch.angles_of(screen.to_camera(dot) - patch.origin)
        seen = Look(time_s, patch, gaze + np.radians(rng.normal(bias_deg, 1)), None)
        corrected = learning.corrected(seen, usable=True)
        learning.learn(None, screen, None, time_s)
    return np.degrees(corrected - seen.angles)


def test_looks_with_no_point_take_off_part_of_a_bias_and_less_after_a_fit():
    dots, bias = np.random.default_rng(0).random((100, 2)), np.array([8, -6])
    plain, fitted = (np.hypot(*offset_after(dots, bias, each) + bias) for each in (False, True))
    assert plain < 2 / 3 * np.hypot(*bias)
    assert plain < fitted < 0.8 * np.hypot(*bias)


@pytest.mark.parametrize("area", [(1, 1), (0.3, 0.2), (0.01, 0.01), (0.05, 1)])
def test_looks_at_one_corner_do_not_move_a_good_gaze(area):
    dots = 0.02 + 0.96 * np.random.default_rng(0).random((300, 2)) * area
    assert abs(offset_after(dots, (0, 0))).max() < 0.6


class Person:
    """Simulated: the network's error is an offset, plus a part that its features show."""

    def __init__(self, offset_deg=(5, -3), spread=0.03, seed=0):
        self.rng, self.offset = np.random.default_rng(seed), np.radians(offset_deg)
        self.readout = self.rng.normal(0, spread, (2, 8))
        self.learner = ClickLearner(np.full(8, 2, np.float32), personal=False)

    def errors(self, count, stray=0.0):
        """In degrees, before each click; and those with nothing learned."""
        found = []
        for _ in range(count):
            features = self.rng.normal(2, 0.4, 8).astype(np.float32)
            off = self.offset + self.readout @ (features - 2)
            correction = self.learner.correction
            found.append((off - (correction(features) if correction else 0), off))
            residual = off + self.rng.normal(0, 0.02, 2)
            if self.rng.random() < stray:
                residual = off + np.subtract(*self.rng.random((2, 2))) * (0.4, 0.65)
            self.learner.add(features, residual, np.zeros(2), 0.4 * 0.65)
        return np.degrees(np.linalg.norm(found, axis=2)).T


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("stray", [0, 0.2, 0.4])
def test_stray_clicks_are_ignored(stray, seed):
    learned, plain = Person(seed=seed).errors(2 * WINDOW, stray)[:, WINDOW:].mean(1)
    assert learned < 1.2 < plain / 4


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("offset_deg", "stray"), [((5, -3), 1), ((0, 0), 0), ((0, 0), 0.2)])
def test_it_ends_no_worse_than_it_began(offset_deg, stray, seed):
    learned, plain = Person(offset_deg, 0.005, seed).errors(150, stray).mean(1)
    assert learned < plain + 0.15


def test_it_follows_a_change_of_seat_and_outlasts_a_run_of_stray_clicks():
    person = Person()
    person.errors(150)
    person.offset += np.radians([-7, 8])
    assert person.errors(20)[0][8:].mean() < 1.5
    assert person.errors(20, stray=1)[0].mean() < 2.5


def test_memory_and_error_stay_flat():
    person = Person()
    tracemalloc.start()
    early, held = person.errors(2 * WINDOW)[0][WINDOW:], tracemalloc.get_traced_memory()[0]
    late = person.errors(10 * WINDOW)[0][-WINDOW:]
    grown = tracemalloc.get_traced_memory()[0] - held
    tracemalloc.stop()
    assert grown < 50_000
    assert late.mean() < early.mean() + 0.2
