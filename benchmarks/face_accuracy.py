"""The face model's error before and after each fit, on the rendered benchmark.

alfa render --benchmark --out FOLDER
python benchmarks/face_accuracy.py FOLDER [MODEL]

By the paper's protocol, a person's first five test photos are fitted without labels, and the rest
are scored. The fits with labels take the five photos of `calibration`.
"""

import json
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from alfa_runtime import Camera, Screen
from alfa_runtime.face.fit.faces import faces_of
from alfa_runtime.formats.profile import CORRECTION
from alfa_runtime.geometry.angles import error_deg
from alfa_sdk import Personalizer
from alfa_sdk.data.faces.folder import labelled_photos
from alfa_sdk.face.fit.unlabelled import predict_both_ways
from alfa_sdk.face.weights import predict

FITTED, SECOND_SEAT = 5, 15


def measure(personalizer, folder):
    """Each method's error on each test photo, and the reports of the fits."""
    model = personalizer.model
    camera, screen = Camera.load(folder / "camera.json"), Screen.load(folder / "screen.json")
    photos, dotted = (labelled_photos(folder / part) for part in ("test", "calibration"))
    found = [
        (photo, seen[0].patch)
        for photo, seen in faces_of(photos, model.view, camera, model.finder)
        if seen
    ]
    assert len(found) == len(photos), f"a face of {folder} was missed"
    patches = np.stack([patch.image for _, patch in found])
    labels = [
        p.angles_of(screen.to_camera(np.array(photo.target)) - p.origin) for photo, p in found
    ]

    first, paths = ([photo.content for photo in each] for each in (photos[:FITTED], dotted))
    dots = [photo.target for photo in dotted]
    # On one of the five, which differs by person, they look at the next dot.
    wrong = int(folder.name) % len(dots)
    astray = [paths[(n + 1) % len(dots)] if n == wrong else path for n, path in enumerate(paths)]
    profiles = {
        "no labels, no screen": personalizer.fit(first, camera=camera),
        "no labels": personalizer.fit(first, camera=camera, screen=screen),
        "five dots": personalizer.fit(paths, targets=dots, camera=camera, screen=screen),
        "five dots, one wrong": personalizer.fit(
            astray, targets=dots, camera=camera, screen=screen
        ),
    }
    reports = {name: profile.report for name, profile in profiles.items()}
    whole, nobody = profiles["no labels"], model.person()
    parts = {"its adapters": whole.tensors | {CORRECTION: nobody[CORRECTION]}}
    parts["its correction"] = nobody | {CORRECTION: whole.tensors[CORRECTION]}
    profiles |= {f"  only {name}": replace(whole, tensors=each) for name, each in parts.items()}

    plain, mirrored = predict_both_ways(partial(predict, model.network), patches)
    averaged = (plain + mirrored) / 2
    results = {
        "no fit": plain,
        "mean with the mirror image": averaged,
        "mean yaw bias removed": plain + (averaged - plain)[:FITTED].mean(0) * (0, 1),
    }
    results |= {name: predict(model.personalised(each), patches) for name, each in profiles.items()}
    return {name: error_deg(each, labels)[FITTED:] for name, each in results.items()}, reports


def main(folder, model=None):
    personalizer, people = Personalizer(model), sorted(Path(folder).iterdir())
    facts = [json.loads((person / "person.json").read_text()) for person in people]
    errors, reports = zip(*(measure(personalizer, person) for person in people), strict=True)
    groups = {skin: [f["skin"] == skin for f in facts] for skin in ("light", "medium", "dark")}
    groups |= {"glasses": [f["glasses"] for f in facts], "none": [not f["glasses"] for f in facts]}

    means = {name: np.array([each[name].mean() for each in errors]) for name in errors[0]}
    print(
        f"{'mean (worst person), deg':28} {'all':12}",
        *(f"{name:12}" for name in groups),
        "gain  harm",
    )
    for name, each in means.items():
        cells = (f"{each[w].mean():4.2f} ({each[w].max():4.1f}) " for w in (..., *groups.values()))
        gain, harm = 1 - each.mean() / means["no fit"].mean(), (each - means["no fit"]).max()
        print(f"{name:28}", *cells, f"{gain:4.0%} {harm:+5.2f}")
    for name in reports[0]:
        own = [each[name] for each in reports]
        rolled = sum(not report.kept for report in own)
        partly = sum(report.reason.startswith("only") for report in own)
        left = sum(bool(report.left_out) for report in own)
        print(f"{name}: {rolled} rolled back, {partly} in part; {left} left a photo out")
    seats = np.split(np.array([each["five dots"] for each in errors]), [SECOND_SEAT], axis=1)
    print("five dots, in the same seat and in another:", *(f"{seat.mean():.2f}" for seat in seats))
    ratios = np.array([each["five dots"].expected for each in reports]) / means["five dots"]
    print("the report's estimate over the error:", np.sort(ratios).round(2))


if __name__ == "__main__":
    main(*sys.argv[1:])
