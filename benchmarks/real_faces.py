"""The face model's accuracy on real people, through the default bundle.

python benchmarks/real_faces.py DATA [--model M] [--held-out] [--rendered FOLDER]

DATA holds dev/portraits, dev/clicks and dev/monitor, which may choose between models, and
faces/tablet, which only reports and is scored only with --held-out. FOLDER holds rendered people,
who are scored the same way.

Angles are measured from the line to the camera. An error alone can flatter: a model that always
answers "into the lens" is perfect on portraits. So that answer is scored too, and each axis has
its gain (the slope of the answers over the truth) and its correlation, which it fails.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from alfa_runtime import FaceGaze, Screen
from alfa_runtime.geometry.angles import error_deg, to_angles
from alfa_runtime.sources.labelled import collect_photos
from alfa_sdk import Personalizer
from alfa_sdk.data.faces.folder import labelled_photos
from alfa_sdk.face.evaluate import bundle_rays

CLICKS_FITTED = 9
LEAST_SPREAD_DEG = 1
"""With less in the truth, a gain and a correlation mean nothing."""


def looks(tracker, photos, screen):
    """(photos, 2, 2) radians: the answer and the truth. NaN where there is no gaze.

    With no screen, the truth is the lens.
    """
    rows = np.full((len(photos), 2, 2), np.nan)
    for row, photo, ray in zip(rows, photos, bundle_rays(tracker, photos), strict=True):
        if ray:
            origin, direction = ray
            target = screen.to_camera(np.array(photo.target)) if screen else np.zeros(3)
            row[:] = to_angles(np.array([direction, target - origin])) - to_angles(-origin)
    return rows


def show(name, rows):
    predictions, truth = rows[np.isfinite(rows).all((1, 2))].transpose(1, 0, 2)
    cells = [
        f"{len(rows):5} {len(rows) - len(truth):6} {error_deg(predictions, truth).mean():6.2f}"
    ]
    for found, wanted in zip(np.degrees(predictions).T, np.degrees(truth).T, strict=True):
        cells.append(f"| {np.mean(found - wanted):+6.1f} {np.std(found - wanted):4.1f}")
        if wanted.std() < LEAST_SPREAD_DEG:
            cells.append(f"{'-':>5} {'-':>5}")
        else:
            gain = np.polyfit(wanted, found, 1)[0]
            cells.append(f"{gain:5.2f} {gain * wanted.std() / (found.std() or 1):5.2f}")
    print(f"{name:34}", *cells, flush=True)


def portraits(bundle, folder):
    """People who look into the lens. A file's name ends with its group: 001-smiling.jpg."""
    photos = collect_photos(folder)
    rows = looks(FaceGaze(bundle, camera=folder / "camera.json"), photos, None)
    groups = np.array([Path(photo.name).stem.split("-")[-1] for photo in photos])
    show("portraits, no fit", rows)
    for group in np.unique(groups):
        show(f"  {group}", rows[groups == group])


def recording(personalizer, bundle, folder, unlabelled=False):
    """By method, the looks at the test dots of one person."""
    if (folder / "test").is_dir():
        fitted, tested = (labelled_photos(folder / part) for part in ("calibration", "test"))
    else:
        photos = labelled_photos(folder)
        fitted, tested = photos[:CLICKS_FITTED], photos[CLICKS_FITTED:]
    camera = next(folder.glob("camera.json"), None)
    screen, tracker = Screen.load(folder / "screen.json"), FaceGaze(bundle, camera=camera)
    dots = {photo.target: photo.content for photo in reversed(fitted)}
    fits = {f"{len(dots)} dots": ([each.content for each in fitted], [p.target for p in fitted])}
    if unlabelled:
        fits[f"{len(dots)} photos, no labels"] = list(dots.values()), None

    plain = looks(tracker, tested, screen)
    results = {"always the lens": plain * [[0], [1]], "no fit": plain}
    for name, (paths, targets) in fits.items():
        tracker.use_profile(personalizer.fit(paths, targets=targets, screen=screen, camera=camera))
        results[name] = looks(tracker, tested, screen)
    return results


def rendered(personalizer, bundle, folder):
    groups = defaultdict(list)
    for person in sorted(folder.iterdir()):
        results = recording(personalizer, bundle, person)
        skin = json.loads((person / "person.json").read_text())["skin"]
        groups["rendered, no fit"].append(results["no fit"])
        for name in ("rendered, 5 dots", f"  {skin} skin"):
            groups[name].append(results["5 dots"])
    for name, rows in groups.items():
        show(name, np.concatenate(rows))


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--held-out", action="store_true")
    parser.add_argument("--rendered", type=Path)
    parser.add_argument("--unlabelled", action="store_true", help="Also fit without labels.")
    options = parser.parse_args()

    personalizer = Personalizer(options.model)
    recordings = ["dev/clicks", "dev/monitor"] + ["faces/tablet"] * options.held_out
    with TemporaryDirectory() as bundle:
        precision = personalizer.export(bundle).precision
        axis = "offset   sd  gain     r"
        print(f"{f'degrees, in {precision}':55}| {'pitch':24}| yaw")
        print(f"{'':34} count missed  error | {axis} | {axis}")
        portraits(bundle, options.data / "dev" / "portraits")
        for folder in (options.data / name for name in recordings):
            for name, rows in recording(personalizer, bundle, folder, options.unlabelled).items():
                show(f"{folder.name}, {name}", rows)
        if options.rendered:
            rendered(personalizer, bundle, options.rendered)


if __name__ == "__main__":
    main()
