"""The face model's error before and after a fit, through exported bundles.

python benchmarks/face_accuracy.py            rendered people at a laptop; needs the render extra
python benchmarks/face_accuracy.py FOLDER     calibration/, test/, camera.json and screen.json
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from alfa_runtime import FaceGaze, Screen
from alfa_runtime.angles import error_deg, to_angles
from alfa_sdk import Personalizer
from alfa_sdk.data.photos import gather
from alfa_sdk.face.evaluate import bundle_rays, labelled_photos, score

SEED, PEOPLE, TEST_DOTS = 2, 10, 20
"""The model was trained on seed 0, and the fit's defaults were chosen on others."""


def measure(personalizer, bundle, fitted, tested, camera, screen):
    """The score and the answers on `tested`, with no fit, and with each fit switched in."""
    photos, dots = [photo.content for photo in fitted], [photo.target for photo in fitted]
    profiles = {
        "no fit": None,
        "no labels": personalizer.fit(photos, camera=camera),
        "labels": personalizer.fit(photos, targets=dots, screen=screen, camera=camera),
    }
    return profiles, {
        name: stream(bundle, profile, tested, camera, screen) for name, profile in profiles.items()
    }


def stream(bundle, profile, photos, camera, screen):
    tracker = FaceGaze(bundle, camera=camera)
    tracker.use_profile(profile)
    rays = list(bundle_rays(tracker, photos))
    angles = to_angles(np.array([ray[1] for ray in rays if ray]))
    return score(rays, photos, screen), angles, tracker.precision


def rendered(personalizer, scratch):
    from alfa_sdk.data.render.mesh import HeadMesh
    from alfa_sdk.data.render.person import Person
    from alfa_sdk.data.render.renderer import Renderer
    from alfa_sdk.data.render.sitting import FIVE_DOTS, LAPTOP, WEBCAM, sitting

    renderer, rows, kept = Renderer(HeadMesh(), (WEBCAM.width, WEBCAM.height)), [], 0
    for number in range(PEOPLE):
        rng = np.random.default_rng([SEED, number])
        dots = np.r_[FIVE_DOTS, rng.uniform(0.05, 0.95, (TEST_DOTS, 2))]
        person = Person.random(renderer.mesh, rng)
        photos = gather(sitting(renderer, person, rng, dots, rng.uniform(350, 600)), dots)
        profiles, results = measure(
            personalizer, scratch / "plain", photos[:5], photos[5:], WEBCAM, LAPTOP
        )
        rows.append([result.error_deg for result, _, _ in results.values()])
        kept += profiles["no labels"].report.kept
        print(number, np.round(rows[-1], 2), [precision for _, _, precision in results.values()])
    errors = np.array(rows)
    print(f"{list(results)}: mean {errors.mean(0).round(2)}, worst {errors.max(0).round(2)}")
    print(f"no labels: {kept} kept; at worst {(errors[:, 1] - errors[:, 0]).max():+.2f} deg")


def recorded(personalizer, scratch, folder):
    camera, screen = folder / "camera.json", Screen.load(folder / "screen.json")
    fitted, tested = (labelled_photos(folder / part) for part in ("calibration", "test"))
    profiles, results = measure(personalizer, scratch / "plain", fitted, tested, camera, screen)
    for name, profile, precision in (
        ("labels, exported", profiles["labels"], None),
        ("labels, fp32", profiles["labels"], "fp32"),
        ("no fit, fp32", None, "fp32"),
    ):
        personalizer.export(scratch / "other", profile=profile, precision=precision)
        results[name] = stream(scratch / "other", None, tested, camera, screen)
    one_each = list({photo.target: photo for photo in fitted}.values())
    _, few = measure(personalizer, scratch / "plain", one_each, tested, camera, screen)
    results |= {f"{name}, a frame a dot": few[name] for name in ("no labels", "labels")}

    for name, (result, _, precision) in results.items():
        print(f"{name:26} {precision} {result}")
    for first, second in (
        ("labels", "labels, exported"),
        ("labels, exported", "labels, fp32"),
        ("no fit", "no fit, fp32"),
    ):
        apart = error_deg(results[first][1], results[second][1]).mean()
        print(f"{first} against {second}: {apart:.2f} deg apart")
    print(profiles["no labels"].report, profiles["labels"].report, sep="\n")


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        base = Personalizer()
        base.export(Path(name, "plain"))
        if len(sys.argv) > 1:
            recorded(base, Path(name), Path(sys.argv[1]))
        else:
            rendered(base, Path(name))
