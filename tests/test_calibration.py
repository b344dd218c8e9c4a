"""`Calibration`, with a rendered person who follows its dots; and the example that draws them."""

import runpy
import shutil
import subprocess
from contextlib import suppress
from itertools import count

import numpy as np
import pytest

from alfa_runtime import AlfaError, Calibration, FaceGaze, Frame, Profile
from alfa_runtime.face import calibration as module
from alfa_runtime.face.calibration import DOTS, FRESH_DOTS
from alfa_sdk.data.faces.folder import labelled_photos
from samples import CALIBRATION, CAMERA, ROOT, SCREEN, TEST

LOOKING = {p.target: p.read() for each in (CALIBRATION, TEST) for p in labelled_photos(each)}


def follow(calibration, see=LOOKING.get, step_s=0.35):
    """Feed it until it is done, and return the dots in the order that they were shown."""
    shown, progress = [], 1
    for number in range(400):
        target = calibration.target
        if calibration.done:
            return shown
        if target.progress < progress:
            shown.append(target.point)
        progress = target.progress
        calibration.feed(see(target.point), 100 + number * step_s)
    pytest.fail("it never ended")


@pytest.fixture
def tracker():
    with FaceGaze(screen=SCREEN, camera=CAMERA) as opened:
        yield opened


def test_it_fits_measures_and_measures_again(tracker):
    calibration = Calibration(tracker)
    with pytest.raises(AlfaError, match="until it is done"):
        calibration.finish()
    assert follow(calibration) == DOTS[5] + FRESH_DOTS
    profile = calibration.finish()
    assert tracker.profile is profile
    report = profile.report
    assert (report.kept, report.dots, report.photos) == (True, 5, 20)
    assert report.after < min(2.5, report.before)
    assert "fresh dots" in str(report)
    np.testing.assert_allclose(*np.swapaxes(calibration.looks(), 0, 1), atol=0.15)

    calibration.measure_again()
    assert follow(calibration) == FRESH_DOTS
    again = calibration.finish()
    assert (again.tensors, again.report.after) == (profile.tensors, report.after)


def test_eyes_that_are_slow_to_move_are_waited_for(tracker):
    calibration, past = Calibration(tracker), [DOTS[5][0]] * 2

    def late(point):
        past.append(point)
        return LOOKING[past[-3]]

    assert follow(calibration, late) == DOTS[5] + FRESH_DOTS


@pytest.mark.parametrize("dot", [DOTS[5][2], FRESH_DOTS[1]])
def test_a_dot_that_was_not_looked_at_is_shown_again(tracker, dot):
    calibration, seen = Calibration(tracker), []

    def astray(point):
        seen.append(point)
        return LOOKING[(0.1, 0.9) if point == dot and seen.count(dot) < 8 else point]

    assert follow(calibration, astray).count(dot) == 2
    assert calibration.finish().report.after < 2.5


def test_a_camera_that_mirrors_is_allowed_for_unless_the_app_says_otherwise(tracker):
    def mirrored(point):
        return LOOKING[point][:, ::-1]

    follow(calibration := Calibration(tracker), mirrored)
    assert calibration.finish().report.after < 2.5
    assert tracker.mirrored

    told = FaceGaze(screen=SCREEN, camera=CAMERA, mirrored=False)
    assert not set(follow(calibration := Calibration(told), mirrored)) & set(FRESH_DOTS)
    assert "mirror" in calibration.finish().report.reason
    assert not told.profile.report.kept


def test_frames_of_no_use_hold_the_dot_and_say_why(wall, two_faces, hidden_eyes, face, monkeypatch):
    calibration = Calibration(FaceGaze(screen=SCREEN))
    calibration.feed(wall, 0)
    for number, (frame, sight) in enumerate(
        [(wall, "nobody"), (two_faces, "several"), (hidden_eyes, "hidden")], 1
    ):
        calibration.feed(frame, number)
        assert (calibration.sight, calibration.target) == (sight, (DOTS[5][0], 0.5))
    # No picture in the package has shut eyes.
    with monkeypatch.context() as patched:
        patched.setattr(calibration._network, "closures", lambda _: np.array([0.9]))
        calibration.feed(face, 3.5)
    assert calibration.sight == "shut"
    calibration.feed(face, 4)  # They were away so long that the eyes must settle again.
    assert (calibration.sight, calibration.target.progress) == ("face", 0)


@pytest.mark.parametrize("dots", DOTS)
def test_each_layout_spans_the_screen_apart_from_the_fresh_dots(dots):
    assert len(set(DOTS[dots]) - set(FRESH_DOTS)) == dots
    np.testing.assert_allclose(np.mean(DOTS[dots], 0), 0.5)


def test_misuse(tracker):
    with pytest.raises(AlfaError, match="5, 9 or 13"):
        Calibration(tracker, dots=7)
    with pytest.raises(AlfaError, match="screen="):
        Calibration(FaceGaze())
    with pytest.raises(AlfaError, match="NumPy array"):
        Calibration(tracker).feed(None)


@pytest.fixture
def display(monkeypatch):
    if not shutil.which("Xvfb"):
        pytest.skip("Xvfb is not on the PATH")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1280x800x24", "-nolisten", "tcp"]
    with subprocess.Popen([*command, "-noreset"], stdout=subprocess.PIPE, text=True) as server:
        monkeypatch.setenv("DISPLAY", f":{server.stdout.readline().strip()}")
        yield
        server.terminate()


def test_the_example_calibrates_points_learns_and_starts_again(display, tmp_path, monkeypatch):
    pytest.importorskip("tkinter")
    app_class, path = runpy.run_path(ROOT / "examples" / "pointer_window.py")["App"], tmp_path / "p"
    monkeypatch.setitem(module.DOTS, 9, DOTS[5])  # The rendered person has looked at only these.
    pointers = []

    def user():
        """Looks at the circle that is drawn; then at each dot, and clicks it; then quits."""
        times = (0.35 * number for number in count())
        while app.calibration:
            yield Frame(LOOKING[min(LOOKING, key=lambda d: np.hypot(*(d - circle())))], next(times))
        for dot in 2 * [*LOOKING][5:]:
            for _ in range(2):
                yield Frame(LOOKING[dot], next(times))
            pointers.append(circle() - dot)
            x, y = np.multiply(dot, (1280, 800)).astype(int).tolist()
            app.canvas.event_generate("<Button-1>", x=x, y=y, rootx=x, rooty=y)
        app.window.focus_force()
        app.window.event_generate("<Escape>")
        yield Frame(LOOKING[dot], next(times))
        pytest.fail("it did not quit")

    def circle():
        with suppress(ValueError):
            return np.reshape(app.canvas.coords("circle"), (2, 2)).mean(0) / (1280, 800)
        return np.full(2, 0.5)

    app = app_class(FaceGaze(screen=SCREEN, camera=CAMERA), user(), path)
    app.run()
    report = Profile.load(path).report
    assert (report.kept, report.dots) == (True, 5)
    assert report.clicks > 12
    app = app_class(FaceGaze(profile=path), user(), path)
    assert app.calibration is None
    app.run()
    errors = np.linalg.norm(pointers, axis=1)
    assert errors[24:36].mean() < errors[:12].mean() < 0.1
