"""`alfa demo`: the whole face pipeline, on the rendered person who ships in the package."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from alfa_runtime import FaceGaze, Screen
from alfa_runtime.common.base import Image
from alfa_runtime.common.overwrite import check_replaceable, signature
from alfa_runtime.face.output import draw_faces
from alfa_runtime.sources.labelled import Photo
from alfa_runtime.tools.sinks import write_photo
from alfa_sdk.data.embedded import SAMPLE
from alfa_sdk.data.faces.folder import labelled_photos
from alfa_sdk.face.evaluate import Ray, Score, bundle_rays, score
from alfa_sdk.personalizer import Personalizer

_INK, _BEFORE, _AFTER = (60, 60, 60), (70, 110, 225), (150, 120, 20)


@dataclass(frozen=True)
class Demo:
    before: Score
    after: Score
    picture: Path


def run_demo(out: Path, say: Callable[[str], None], force: bool = False) -> Demo:
    """Writes a profile, a bundle and a picture into `out`."""
    check_replaceable(out / "demo.alfa", "profile", force)
    check_replaceable(picture := out / "demo.png", "plot", force)
    camera, screen = SAMPLE / "camera.json", Screen.load(SAMPLE / "screen.json")
    personalizer, photos = Personalizer(progress=True), SAMPLE / "calibration"
    say("Fitting five photos of a rendered person, each looking at a known dot.")
    profile = personalizer.fit(photos, targets=photos / "targets.csv", screen=screen, camera=camera)
    say(f"{profile.report}\nExporting a bundle.")
    personalizer.export(out / "bundle")
    profile.save(out / "demo.alfa", force=force)

    say("Streaming other photos through it, without the profile and with it.")
    tests = labelled_photos(SAMPLE / "test")
    with FaceGaze(out / "bundle", camera=camera, screen=screen) as tracker:
        before = list(bundle_rays(tracker, tests))
        tracker.use_profile(out / "demo.alfa")
        after = list(bundle_rays(tracker, tests))
        frame = tests[0].read()
        face = draw_faces(frame, tracker(frame), tracker)
    demo = Demo(score(before, tests, screen), score(after, tests, screen), picture)
    runs = {
        f"before the fit: {demo.before.error_deg:.1f} deg": (before, _BEFORE),
        f"after: {demo.after.error_deg:.1f} deg": (after, _AFTER),
    }
    chart = _chart(runs, tests, screen, len(face))
    write_photo(picture, np.hstack([face, chart]), signature("plot", picture))
    return demo


def _chart(
    runs: dict[str, tuple[list[Ray], tuple[int, int, int]]],
    photos: list[Photo],
    screen: Screen,
    height: int,
) -> Image:
    """The screen, with a line from each dot to where the gaze landed."""
    chart = np.full((height, 700, 3), 250, np.uint8)
    corner, size = np.array([80, 85]), np.array([540, 540 * screen.height_mm / screen.width_mm])

    def pixel(point: object) -> list[int]:
        return (corner + size * np.array(point)).round().astype(int).tolist()

    def write(text: str, place: tuple[int, int], colour: tuple[int, int, int]) -> None:
        cv2.putText(chart, text, place, cv2.FONT_HERSHEY_SIMPLEX, 0.6, colour, 1, cv2.LINE_AA)

    cv2.rectangle(chart, pixel((0, 0)), pixel((1, 1)), _INK, 1)
    write("The screen. Rings are the dots looked at (rendered data).", (80, 68), _INK)
    for column, (title, (rays, colour)) in enumerate(runs.items()):
        write(title, (80 + 300 * column, 35), colour)
        for ray, photo in zip(rays, photos, strict=True):
            cv2.circle(chart, pixel(photo.target), 8, _INK, 1, cv2.LINE_AA)
            if ray and (hit := screen.hit(*ray)):
                cv2.line(chart, pixel(photo.target), pixel(hit), colour, 1, cv2.LINE_AA)
                cv2.circle(chart, pixel(hit), 4, colour, -1, cv2.LINE_AA)
    return chart
