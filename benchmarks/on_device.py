"""Personalising with the runtime alone: its accuracy and its cost, through the built-in bundle.

python benchmarks/on_device.py DATA [PEOPLE] [--only clicks,photos,looks,cost,memory]

DATA holds dev/clicks, dev/monitor and faces/tablet. PEOPLE is from `alfa render --benchmark`.
It imports no torch, so it runs in a device's own environment.
"""

import argparse
from itertools import cycle, islice
from pathlib import Path
from time import perf_counter, sleep

import numpy as np
import psutil

from alfa_runtime import FaceGaze, frames_of
from alfa_runtime.geometry.angles import error_deg, to_angles
from alfa_runtime.sources.labelled import collect_photos

WARM = 100
"""Clicks are scored from this one on."""


def tracker_for(folder, **settings):
    camera = next(folder.glob("camera.json"), None)
    return FaceGaze(screen=folder / "screen.json", camera=camera, smooth=False, **settings)


def labelled(folder):
    photos = collect_photos(folder, folder / "targets.csv")
    return [(photo.read(), photo.target) for photo in photos]


def errors(tracker, photos, after_each=lambda dot: None):
    """Each photo's error in degrees, before anything is learned from it. NaN with no gaze."""
    found = np.full(len(photos), np.nan)
    for number, (image, dot) in enumerate(photos):
        tracker.reset()
        if (faces := tracker(image)) and faces[0].eyes_visible:
            wanted = tracker.screen.to_camera(np.array(dot)) - faces[0].origin
            found[number] = error_deg(*to_angles(np.array([faces[0].direction, wanted])))
        after_each(dot)
    return found


def clicks(data, _):
    folder, rng = data / "dev" / "clicks", np.random.default_rng(0)
    photos = labelled(folder)

    def row(name, learn):
        tracker = tracker_for(folder)
        found = errors(tracker, photos, lambda dot: learn(tracker, dot))
        print(f"clicks, {name:28} {np.nanmean(found[WARM:]):.2f} deg", flush=True)

    row("nothing learned", lambda tracker, dot: None)
    for share in 0, 0.2, 0.5, 1:
        row(
            f"{share:.0%} at random",
            lambda t, dot, s=share: t.learn(rng.random(2) if rng.random() < s else dot),
        )
    row("looks with no point", lambda tracker, dot: tracker.learn())


def photos(data, _):
    """Each fit's photos include those of the one before."""
    folder = data / "dev" / "clicks"
    found, tracker = labelled(folder), tracker_for(folder)
    found = [found[number] for number in np.random.default_rng(0).permutation(len(found))]
    for count in 5, 9, 30, 60, 120, 340, 600:
        report = tracker.calibrate(*zip(*found[:count], strict=True)).report
        error = np.nanmean(errors(tracker, found[600:]))
        print(f"clicks, {count:3} photos {error:.2f} deg {report.seconds:5.1f} s", flush=True)
    for folder in data / "dev" / "monitor", data / "faces" / "tablet":
        found, tested = labelled(folder / "calibration"), labelled(folder / "test")
        for count in 1, 2, 3, 5:
            some = [each for number, each in enumerate(found) if number % 5 < count]
            tracker = tracker_for(folder)
            kept = tracker.calibrate(*zip(*some, strict=True)).report.kept
            error = np.nanmean(errors(tracker, tested))
            print(f"{folder.name}, {count} photos a dot {error:.2f} deg, kept: {kept}", flush=True)


def use_the_screen(tracker, folder):
    for frame in frames_of(folder / "using"):
        tracker.reset()
        tracker(frame.image)
        tracker.learn()


def with_a_face(tracker, folder):
    """Of the first five photos, those that a fit would not refuse."""
    images = [frame.image for frame in islice(frames_of(folder), 5)]
    return [image for image in images if tracker.reset() or tracker(image)]


def looks(_, people):
    fits = {
        "no fit": lambda tracker, folder: None,
        "learn() over 100 looks": use_the_screen,
        "five looks at the screen": lambda t, folder: t.calibrate(with_a_face(t, folder / "using")),
        "five looks into the lens": lambda t, folder: t.calibrate(
            with_a_face(t, folder / "lens"), at_camera=True
        ),
    }
    found = {name: [] for name in fits}
    for folder in sorted(people.iterdir()):
        tested = labelled(folder / "test")
        for name, fit in fits.items():
            fit(tracker := tracker_for(folder), folder)
            found[name].append(np.nanmean(errors(tracker, tested)))
    for name, each in found.items():
        gain, harm = (
            1 - np.mean(each) / np.mean(found["no fit"]),
            np.subtract(each, found["no fit"]),
        )
        print(
            f"rendered, {name:25} {np.mean(each):.2f} deg, worst {max(each):4.1f}, "
            f"gain {gain:4.0%}, most harm {harm.max():+.2f}"
        )


def cost(data, _):
    """At 30 FPS, in turns: a second with no click, and a second with a click after every frame."""
    folder = data / "dev" / "clicks"
    tracker, times_ms = tracker_for(folder), {"frame": [], "frame, learning": [], "learn": []}
    for number, (image, dot) in enumerate(islice(cycle(labelled(folder)), 3000)):
        learning, start = number // 30 % 2, perf_counter()
        tracker(image)
        times_ms["frame, learning" if learning else "frame"].append(1000 * (perf_counter() - start))
        if learning:
            clicked = perf_counter()
            tracker.learn(dot)
            times_ms["learn"].append(1000 * (perf_counter() - clicked))
        sleep(max(start + 1 / 30 - perf_counter(), 0))
    usual = np.percentile(times_ms["frame"], 99)
    for name, each in times_ms.items():
        mean, p99, most = np.array([np.mean(each), np.percentile(each, 99), max(each)]) / usual
        print(f"{name:16} over the usual p99: mean {mean:.2f}, p99 {p99:.2f}, most {most:.2f}")


def memory(data, _):
    folder = data / "dev" / "clicks"
    tracker, held = tracker_for(folder), []
    for number, (image, dot) in enumerate(islice(cycle(labelled(folder)), 10_001)):
        tracker(image)
        tracker.learn(dot)
        if number and number % 1000 == 0:
            held.append(psutil.Process().memory_info().rss / 1e6)
    print("MB gained since click 1,000, by the thousand:", np.subtract(held, held[0]).round(1))


def main():
    parts = {each.__name__: each for each in (clicks, photos, looks, cost, memory)}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("people", type=Path, nargs="?")
    parser.add_argument("--only", default=",".join(parts))
    options = parser.parse_args()
    for name in options.only.split(","):
        if name != "looks" or options.people:
            parts[name](options.data, options.people)


if __name__ == "__main__":
    main()
