from copy import deepcopy
from dataclasses import replace
from threading import Event

import cv2
import numpy as np
import pytest
import torch

from alfa_runtime import AlfaError, Camera, Profile, Screen
from alfa_runtime.common.progress import SILENT
from alfa_runtime.face.fit.offsets import ScreenLooks
from alfa_runtime.face.fit.outliers import find_outliers
from alfa_runtime.face.fit.ridge import Ridge, spread_over_dots
from alfa_runtime.geometry.normalise import Normalisation, Patch
from alfa_runtime.sources import photos_in, read_photo
from alfa_runtime.sources.labelled import read_targets
from alfa_sdk import Cancelled
from alfa_sdk.data.augment.examples import rendered_patches
from alfa_sdk.data.faces.folder import labelled_photos
from alfa_sdk.face import fit as module
from alfa_sdk.face.evaluate import score
from alfa_sdk.face.fit.unlabelled import unlabelled_rejection
from alfa_sdk.face.model import model_rays
from samples import CALIBRATION, CAMERA, SCREEN, TEST

PATHS = photos_in(CALIBRATION)
TARGETS = read_targets(CALIBRATION / "targets.csv")
DOTS = list(TARGETS.values())


def error(personalizer, profile):
    photos = labelled_photos(TEST)
    rays = model_rays(personalizer.model, profile, photos, Camera.load(CAMERA))
    return score(rays, photos, Screen.load(SCREEN)).error_deg


def test_five_dots_lower_the_error_on_other_dots(personalizer, profile):
    assert (profile.report.kept, profile.report.photos, profile.report.dots) == (True, 5, 5)
    assert error(personalizer, profile) < min(2.5, 0.8 * error(personalizer, None))


@pytest.mark.parametrize("method", ["alfa", "no-attention", "direct"])
def test_the_methods_that_search_do_about_as_well(personalizer, profile, method, tmp_path):
    fitted = personalizer.fit(PATHS, targets=DOTS, screen=SCREEN, camera=CAMERA, method=method)
    assert error(personalizer, fitted) < error(personalizer, profile) + 0.5
    assert fitted.report.expected is None
    fitted.save(tmp_path / "me.alfa")
    attention = Profile.load(tmp_path / "me.alfa").attention
    assert len(attention) == (20 if method == "alfa" else 0)
    for heads in attention.values():
        np.testing.assert_allclose(heads.sum(1), np.ones(16), rtol=1e-4)


def test_any_batch_of_photos_is_spread_over_the_dots():
    few = np.repeat(np.arange(3), [100, 300, 600])
    for batch in np.split(spread_over_dots(few), 10):
        assert np.bincount(few[batch]).tolist() == [10, 30, 60]
    assert np.bincount(spread_over_dots(np.arange(1000))[:120] // 200).min() > 10


def test_a_dot_that_is_left_out_has_the_error_of_a_fit_without_it(personalizer):
    """The closed form against the regression itself, solved again for each dot."""
    model, patches = personalizer.model, rendered_patches(Normalisation(), range(8), None)
    ridge = Ridge(model, patches, np.arange(8) % 4, SILENT)
    prior, errors, misses = ridge.covariance, [], -0.3 * ridge.base_angles
    residuals = (misses - np.median(misses, 0)).ravel()
    for dot in range(4):
        rest, own = np.flatnonzero(ridge.dots.repeat(2) != dot), [2 * dot, 2 * dot + 1]
        weights = np.linalg.solve(prior[np.ix_(rest, rest)], residuals[rest])
        errors.append(np.linalg.norm(residuals[own] - prior[np.ix_(own, rest)] @ weights))
    assert ridge.left_out_deg(misses, 4) == pytest.approx(np.degrees(np.mean(errors)))


@pytest.mark.parametrize("options", [{}, {"targets": DOTS, "screen": SCREEN}])
def test_progress_rises_to_one_and_a_fit_can_be_cancelled(personalizer, brief, options):
    shares, cancel = [], Event()
    personalizer.fit(PATHS, on_progress=shares.append, cancel=cancel, **options)
    assert (shares[0], shares[-1], shares) == (0, 1, sorted(shares))
    assert len(set(shares)) > 6
    with pytest.raises(Cancelled):
        personalizer.fit(
            PATHS, on_progress=lambda share: share > 0.1 and cancel.set(), cancel=cancel, **options
        )


def test_without_labels_it_grows_symmetric_and_does_no_harm(personalizer):
    profile = personalizer.fit(CALIBRATION, camera=CAMERA)
    assert (profile.report.kept, profile.report.dots) == (True, 0)
    assert profile.report.after < profile.report.before
    assert "accuracy is probably unchanged" in str(profile.report)
    assert error(personalizer, profile) < error(personalizer, None) + 0.3


def test_a_screen_brings_an_offset_gaze_on_to_it(personalizer, brief):
    off = deepcopy(personalizer)
    off.model.network.fc.bias += torch.tensor([0.25, -0.15])
    profile = off.fit(CALIBRATION, camera=CAMERA, screen=SCREEN)
    assert (profile.report.kept, profile.report.dots) == (True, 0)
    assert error(off, profile) < error(off, None) / 2


@pytest.mark.parametrize("point", [(0.5, 0.5), (0.1, 0.9), (0.5, -0.04)])
def test_many_looks_at_one_point_move_a_good_model_nowhere(point):
    """The last is the camera, which is just off the screen."""
    screen, patch = Screen.load(SCREEN), Patch(None, np.eye(3), np.array([0, 0, 500.0]), None)
    gaze = patch.angles_of(screen.to_camera(np.array(point)) - patch.origin)
    predictions = gaze + np.random.default_rng(0).normal(0, 0.01, (20, 2))
    assert np.degrees(abs(ScreenLooks.of([patch] * 20, predictions, screen).offset())).max() < 0.6


def test_the_report_expects_about_the_error_on_other_dots(personalizer, profile):
    assert 0.5 < profile.report.expected / error(personalizer, profile) < 2
    assert "Expect an error of about" in str(profile.report)


def test_a_wrong_dot_is_left_out(personalizer, profile):
    photos = [PATHS[0], PATHS[1], PATHS[2], PATHS[1], PATHS[4]]
    fitted = personalizer.fit(map(read_photo, photos), targets=DOTS, screen=SCREEN, camera=CAMERA)
    assert (list(fitted.report.left_out), fitted.report.dots) == (["photo 4"], 4)
    assert error(personalizer, fitted) < error(personalizer, profile) + 0.7


def test_outliers():
    rng, dots = np.random.default_rng(0), np.repeat(np.arange(10), 3)
    labels = rng.uniform(-0.3, 0.3, (10, 2))[dots]
    predictions = 1.3 * labels + 0.2 + rng.normal(0, 0.02, labels.shape)
    assert not find_outliers(dots, predictions, labels).any()
    predictions[[4, 9, 10, 11]] += 0.3
    predictions[27:] -= 0.4
    assert np.flatnonzero(find_outliers(dots, predictions, labels)).tolist() == [
        4,
        9,
        10,
        11,
        27,
        28,
        29,
    ]


def test_a_harmful_fit_is_rolled_back(personalizer, monkeypatch):
    wild = replace(module.UNLABELLED, steps=4, learning_rate=0.05)
    monkeypatch.setattr(module, "UNLABELLED", wild)
    profile = personalizer.fit(CALIBRATION)
    assert "rolled back" in str(profile.report)
    assert "field of view was assumed" in str(profile.report)
    assert not any(tensor.any() for tensor in profile.tensors.values())


@pytest.mark.parametrize(
    ("gain", "shift", "after", "cause"),
    [(1, 0, 1, None), (1, 0, 2, "symmetric"), (1, 0.03, 1, "moved"), (0.7, 0, 1, "shrank")],
)
def test_the_guard(gain, shift, after, cause):
    anchors = np.radians([(10, 10), (-10, 10), (0, 0), (10, -10), (-10, -10)])
    rejection = unlabelled_rejection(anchors, gain * anchors + shift, 2, after)
    assert rejection is None if cause is None else cause in rejection


def test_every_way_to_give_photos_fits_alike(personalizer, brief):
    def fit(photos, targets, **options):
        return personalizer.fit(photos, targets=targets, screen=lower, **options).tensors

    lower = Screen.load(SCREEN).model_copy(update={"camera_y_mm": -80})  # There is much to correct.
    arrays = [read_photo(path) for path in PATHS]
    expected = fit(CALIBRATION, CALIBRATION / "targets.csv")
    assert all(tensor.any() for tensor in expected.values())
    for tensors in (
        fit(str(CALIBRATION), {name.upper(): dot for name, dot in reversed(TARGETS.items())}),
        fit(iter(PATHS), DOTS),
        fit(np.stack(arrays), np.array(DOTS)),
        fit([array[:, ::-1, ::-1] for array in arrays], DOTS, color="rgb", mirrored=True),
    ):
        np.testing.assert_equal(tensors, expected)


def test_a_videos_empty_frames_are_passed_over(personalizer, brief, video, face, wall):
    assert personalizer.fit(video([face] * 4 + [wall])).report.photos == 4
    with pytest.raises(AlfaError, match="most frames"):
        personalizer.fit(video([face] + [wall] * 4))


def test_a_fit_leaves_the_model_and_the_apps_state_alone(personalizer, brief, face):
    weights = {name: each.clone() for name, each in personalizer.model.network.state_dict().items()}
    random_state, pixels = torch.get_rng_state(), face.copy()
    with torch.no_grad():
        personalizer.fit([face], targets=[(0.5, 0.5)], screen=SCREEN)
    torch.testing.assert_close(personalizer.model.network.state_dict(), weights, rtol=0, atol=0)
    assert torch.equal(torch.get_rng_state(), random_state)
    assert np.array_equal(face, pixels)


def test_a_photo_needs_exactly_one_face(personalizer, face, wall, two_faces):
    with pytest.raises(AlfaError, match="no face found in photo 2"):
        personalizer.fit([face, wall])
    with pytest.raises(AlfaError, match="2 faces found in photo 1"):
        personalizer.fit([two_faces])


@pytest.mark.parametrize(
    ("photos", "options", "cause"),
    [
        ([], {}, "no photos"),
        (PATHS * 300, {}, "more than 1000"),
        (PATHS, {"method": "lora"}, "cannot be fitted by lora"),
        (PATHS, {"method": "ridge"}, "needs targets"),
        (PATHS, {"method": "alfa", "at_camera": True}, "Leave out the method"),
        ([None], {}, "NumPy array"),
        ([np.zeros((9, 9, 3))], {}, "uint8"),
        (PATHS, {"targets": DOTS}, "Give the screen"),
        (PATHS, {"targets": DOTS[:4], "screen": SCREEN}, "5 photos and 4 targets"),
        (PATHS[:1], {"targets": [(960, 540)], "screen": SCREEN}, "outside the screen"),
        (PATHS[:1], {"targets": [(np.nan, 0)], "screen": SCREEN}, "outside the screen"),
        (PATHS, {"targets": {"00.jpg": (0, 0)}, "screen": SCREEN}, "01.jpg has no target"),
        (CALIBRATION, {"targets": {"x.jpg": (0, 0)}, "screen": SCREEN}, "x.jpg has a target"),
    ],
)
def test_bad_input(personalizer, photos, options, cause):
    with pytest.raises(AlfaError, match=cause):
        personalizer.fit(photos, **options)


def test_targets_are_never_matched_to_an_ambiguous_order(personalizer, tmp_path, face):
    for name in ("2.jpg", "10.jpg"):
        cv2.imwrite(str(tmp_path / name), face)
    with pytest.raises(AlfaError, match="ambiguous"):
        personalizer.fit(tmp_path, targets=DOTS[:2], screen=SCREEN)


def test_a_profile_is_small_and_comes_back_whole(profile, profile_file):
    assert profile_file.stat().st_size < 500_000
    loaded = Profile.load(profile_file)
    assert (loaded.report, loaded.model_hash) == (profile.report, profile.model_hash)
    np.testing.assert_equal(loaded.tensors, profile.tensors)
