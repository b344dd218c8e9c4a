"""A fit whose inputs are wrong is refused and loses nothing; one with right inputs is kept."""

import runpy
from dataclasses import replace

import numpy as np
import pytest

from alfa_runtime import AlfaError, Profile, Screen
from alfa_runtime.face.fit.base import FitResult
from alfa_runtime.sources import photos_in, read_photo
from alfa_runtime.sources.labelled import read_targets
from samples import CALIBRATION, CAMERA, GEOMETRY, REAL, ROOT, SAMPLE, SCREEN

PHOTOS = np.array([read_photo(path) for path in photos_in(CALIBRATION)])
DOTS = np.array(list(read_targets(CALIBRATION / "targets.csv").values()))
LAPTOP = Screen.load(SCREEN)
BENCHMARK = runpy.run_path(str(ROOT / "benchmarks" / "wrong_inputs.py"))


def laptop(**changes):
    return LAPTOP.model_copy(update=changes)


def scaled(factor):
    return laptop(**{name: factor * getattr(LAPTOP, name) for name in BENCHMARK["LENGTHS"]})


TURNED = laptop(width_mm=215, height_mm=344, width_px=1200, height_px=1920)
CASES = {
    "mirrored photos": (PHOTOS[:, :, ::-1], DOTS, LAPTOP, "mirror images"),
    "x from the right": (PHOTOS, (1, 0) + DOTS * (-1, 1), LAPTOP, "mirror images"),
    "y from the bottom": (PHOTOS, (0, 1) + DOTS * (1, -1), LAPTOP, "up and down"),
    "centimetres": (PHOTOS, DOTS, scaled(0.1), "millimetres"),
    "inches": (PHOTOS, DOTS, scaled(1 / 25.4), "millimetres"),
    "pixels": (PHOTOS, DOTS, scaled(5.6), "much smaller"),
    "a turned screen": (PHOTOS, DOTS, TURNED, "width and height"),
    "the camera below": (PHOTOS, DOTS, laptop(camera_y_mm=223), "above the screen"),
    "two of five swapped": (PHOTOS, DOTS[[4, 1, 2, 3, 0]], LAPTOP, "contradict"),
    "shuffled": (PHOTOS, DOTS[[4, 1, 3, 2, 0]], LAPTOP, "targets"),
    "two dots, swapped": (PHOTOS[[0, 4]], DOTS[[4, 0]], LAPTOP, "targets"),
    "one dot for all": (PHOTOS, DOTS[[0] * 5], LAPTOP, "different points"),
    "one photo, a wrong dot": (PHOTOS[:1], DOTS[4:], LAPTOP, ""),
}


@pytest.mark.parametrize("case", CASES)
def test_a_mistake_is_named_and_changes_nothing(personalizer, case):
    photos, dots, screen, cause = CASES[case]
    profile = personalizer.fit(photos, targets=dots, screen=screen, camera=CAMERA)
    assert not profile.report.kept
    assert cause in profile.report.reason
    assert not any(tensor.any() for tensor in profile.tensors.values())


def test_mistakes_at_random_do_no_harm_and_right_inputs_are_kept(personalizer, monkeypatch):
    person, rng = BENCHMARK["Person"].load(personalizer.model, SAMPLE), np.random.default_rng(1)
    harmed = [person.trial(rng, mistake)[1] for mistake in 13 * BENCHMARK["MISTAKES"]]
    assert np.mean(harmed) <= 1 / 50
    # The inputs are judged before the regression, which is most of the time.
    monkeypatch.setattr(
        "alfa_runtime.face.fit.person.fit_by_ridge", lambda *_: FitResult({}, 0, 1, 0)
    )
    assert np.mean([person.is_refused(rng) for _ in range(50)]) <= 1 / 50


@pytest.mark.skipif(not REAL.exists(), reason="the real recordings are not here")
@pytest.mark.parametrize("folder", ["dev/monitor", "dev/clicks"])
def test_real_people_are_not_refused(personalizer, folder):
    """The monitor's person starts 21° off."""
    folder = REAL / folder
    photos = next(folder.glob("calibration"), folder)
    targets = dict(
        list(read_targets(photos / "targets.csv").items())[: 25 if photos != folder else 9]
    )
    camera = next(folder.glob("camera.json"), None)
    profile = personalizer.fit(
        photos, targets=targets, screen=folder / "screen.json", camera=camera
    )
    assert profile.report.kept


def test_a_screen_of_another_shape_than_its_pixels_is_refused(personalizer):
    with pytest.raises(AlfaError, match="Check its width and height"):
        personalizer.fit(PHOTOS, targets=DOTS, screen=laptop(width_mm=215, height_mm=344))


@pytest.mark.usefixtures("brief")
def test_with_no_dots_a_screen_on_the_wrong_side_is_refused(personalizer):
    report = personalizer.fit(PHOTOS, screen=laptop(camera_y_mm=223), camera=CAMERA).report
    assert (report.kept, "above the screen" in report.reason) == (False, True)


def test_a_fit_that_is_rolled_back_replaces_no_profile(alfa, profile, tmp_path):
    out, targets = tmp_path / "me.alfa", CALIBRATION / "targets.csv"
    command = "personalize", CALIBRATION, "--targets", targets, *GEOMETRY, "--mirrored"
    assert alfa(*command, "--out", out).refused("mirror")
    assert not out.exists()
    profile.save(out)
    assert alfa(*command, "--out", out).refused("Nothing was saved")
    with pytest.raises(AlfaError, match="rolled back"):
        replace(profile, report=profile.report.model_copy(update={"kept": False})).save(out)
    assert Profile.load(out).report == profile.report
