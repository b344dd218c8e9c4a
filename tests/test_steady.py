"""The pointer's filter, on simulated angles in degrees."""

import numpy as np
import pytest

from alfa_runtime.face.filter import GazeFilter

ORIGIN = np.array([0, 0, 500.0])


def steadied(pitches, closures=0, fps=30, noise=0.0):
    steady, rng = GazeFilter(), np.random.default_rng(0)
    angles = np.radians(np.c_[pitches, 0 * pitches] + rng.normal(0, noise, (len(pitches), 2)))
    frames = enumerate(zip(angles, np.broadcast_to(closures, len(pitches)), strict=True))
    return np.degrees([steady(a, ORIGIN, closure, n / fps)[0][0] for n, (a, closure) in frames])


@pytest.mark.parametrize("fps", [15, 30, 60])
@pytest.mark.parametrize("noise", [0.2, 0.7])
def test_still_then_quick(fps, noise):
    pitches = steadied(np.repeat([0.0, 12], 4 * fps), fps=fps, noise=noise)
    assert pitches[fps : 4 * fps].std() < noise / 3
    assert pitches[4 * fps + round(0.07 * fps)] == pytest.approx(12, abs=3 * noise)


def test_a_slow_pursuit_is_followed():
    truth = np.linspace(0, 20, 120)
    assert abs(steadied(truth, noise=0.3) - truth).max() < 2.5


@pytest.mark.parametrize("shut_frames", [3, 90])
def test_shut_eyes_hold_the_gaze(shut_frames):
    closures = np.r_[np.zeros(20), 0.3, np.ones(shut_frames), 0.45, 0.2, np.zeros(20)]
    assert abs(steadied(-30 * closures, closures)).max() == 0


def test_a_blink_that_never_reads_as_shut_holds_it_too():
    closures = np.r_[np.zeros(20), 0.07, 0.29, 0.27, 0.34, 0.11, 0.05, np.zeros(20)]
    assert abs(steadied(-90 * closures, closures)).max() == 0


def test_a_long_look_down_is_no_blink():
    down = np.repeat([0.0, 1], 30)
    assert steadied(-35 * down, 0.15 * down)[32] == pytest.approx(-35, abs=0.5)
    assert steadied(-35 * down, 0.3 * down)[43] == pytest.approx(-35, abs=0.5)
    assert steadied(-35 * down, 0.6 * down)[-1] == pytest.approx(-35, abs=0.5)


def test_a_step_back_in_time_starts_afresh():
    steady = GazeFilter()
    for time_s in (5, 5.03):
        steady(np.zeros(2), ORIGIN, 1, time_s)
    assert steady(np.ones(2), ORIGIN, 0, 1)[0].tolist() == [1, 1]
    assert steady(np.full(2, 2.0), ORIGIN, 0, 1.03)[0] == pytest.approx(2, abs=1e-3)


@pytest.mark.parametrize("fps", [15, 30, 60, 500])
def test_a_fixation_is_told_from_a_jump_a_pursuit_and_a_blink(fps):
    steady, rng, flags = GazeFilter(), np.random.default_rng(0), []
    for time_s in np.arange(5 * fps) / fps:
        pitch = 12 * (time_s >= 2) + 15 * np.clip(time_s - 3, 0, 1)
        angles = np.radians((pitch, 0) + rng.normal(0, 0.5, 2))
        steady(angles, ORIGIN, float(4.7 < time_s < 4.9), time_s)
        flags.append(steady.fixating)

    def share(start_s, end_s):
        return np.mean(flags[int(start_s * fps) : int(end_s * fps)])

    assert min(share(1, 2), share(2.4, 3)) > 0.9
    assert max(share(2, 2.07), share(3.3, 4), share(4.8, 4.9)) < 0.2
