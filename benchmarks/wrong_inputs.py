"""How often a fit with a mistake in its inputs is kept and does harm, and a right one is refused.

python benchmarks/wrong_inputs.py FOLDER [FOLDER ...] [--trials 20]

Each folder is one person's: `calibration` and `test`, each with a `targets.csv`.
"""

import argparse
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from alfa_runtime import Screen
from alfa_runtime.face.fit.faces import faces_of
from alfa_runtime.face.fit.mistakes import labels_for
from alfa_runtime.face.fit.person import fit_dots
from alfa_runtime.formats.profile import CORRECTION, Profile
from alfa_runtime.geometry.angles import error_deg
from alfa_runtime.sources.labelled import Photo
from alfa_sdk.data.faces.folder import camera_and_screen, labelled_photos
from alfa_sdk.face.model import FaceModel
from alfa_sdk.face.weights import predict

HARM_DEG = 1
LENGTHS = "width_mm", "height_mm", "camera_x_mm", "camera_y_mm"
MISTAKES = (
    "mirrored photos", "flipped targets", "x for y", "swapped targets", "rescaled targets",
    "flipped camera", "turned screen", "rescaled screen",
)  # fmt: skip


@dataclass
class Person:
    """Photos as patches: the calibration's, then the test's; plain and mirrored."""

    model: FaceModel
    screen: Screen
    faces: np.ndarray
    mirrored: np.ndarray
    dots: np.ndarray
    calibration: np.ndarray

    @classmethod
    def load(cls, model, folder):
        camera, screen = camera_and_screen(folder / "test", None, None)
        first, rest = (labelled_photos(folder / part) for part in ("calibration", "test"))
        found = (
            faces_of(first + rest, model.view, camera, model.finder, read)
            for read in (Photo.read, partial(Photo.read, mirrored=True))
        )
        rows = [
            (plain[0].patch, flipped[0].patch, photo.target, number < len(first))
            for number, ((photo, plain), (_, flipped)) in enumerate(zip(*found, strict=True))
            if plain and flipped and plain[0].eyes_visible
        ]
        return cls(model, screen, *map(np.array, zip(*rows, strict=True)))

    def some_photos(self, rng):
        """Half of the time the calibration's, and else those of four to nine dots at random."""
        if rng.random() < 0.5:
            return self.calibration
        places, numbers = np.unique(self.dots, axis=0, return_inverse=True)
        return np.isin(numbers.ravel(), rng.permutation(len(places))[: rng.integers(4, 10)])

    def is_refused(self, rng):
        """Whether a fit with the right inputs is."""
        chosen = self.some_photos(rng)
        faces, dots = list(self.faces[chosen]), self.dots[chosen]
        return bool(fit_dots(self.model, faces, dots, self.screen).rejection)

    def trial(self, rng, mistake):
        """Whether the fit was refused, and whether it harmed the gaze at other dots."""
        chosen = self.some_photos(rng)
        faces = (self.mirrored if mistake == "mirrored photos" else self.faces)[chosen]
        dots, screen = spoiled(self.dots[chosen], self.screen, mistake, rng)
        fit = fit_dots(self.model, list(faces), dots, screen)
        if fit.rejection:
            return True, False
        tensors = self.model.person() | fit.mixings
        tensors[CORRECTION][:, 2] = fit.offset
        fitted = self.model.personalised(Profile(tensors, self.model.hash, None))
        others = self.faces[~chosen]
        truth = labels_for(others, self.screen, self.dots[~chosen])
        patches = np.stack([face.image for face in others])
        before, after = (
            error_deg(predict(n, patches), truth) for n in (self.model.network, fitted)
        )
        return False, after.mean() > before.mean() + HARM_DEG


def spoiled(dots, screen, mistake, rng):
    axes, factor = [[0], [1], [0, 1]][rng.integers(3)], 2.5 * 4 ** rng.random() ** 2
    dots, changes = dots.copy(), {}
    if mistake == "flipped targets":
        dots[:, axes] = 1 - dots[:, axes]
    elif mistake == "x for y":
        dots = dots[:, ::-1]
    elif mistake == "swapped targets":
        places, numbers = np.unique(dots, axis=0, return_inverse=True)
        pair = rng.choice(len(places), 2, replace=False)
        places[pair] = places[pair[::-1]]
        dots = places[numbers.ravel()]
    elif mistake == "rescaled targets":  # Larger ones would lie off the screen, and be refused.
        pivot = rng.choice([0, 0.5])
        dots[:, axes] = pivot + (dots[:, axes] - pivot) / factor
    elif mistake == "flipped camera":
        changes["camera_x_mm"] = screen.width_mm - screen.camera_x_mm
        changes["camera_y_mm"] = screen.height_mm - screen.camera_y_mm
    elif mistake == "turned screen":
        changes = dict(width_mm=screen.height_mm, height_mm=screen.width_mm)
        changes |= dict(width_px=screen.height_px, height_px=screen.width_px)
    elif mistake == "rescaled screen":
        factor **= rng.choice([-1, 1])
        changes = {name: factor * getattr(screen, name) for name in LENGTHS}
    return dots, screen.model_copy(update=changes)


def main(folders, trials):
    model, rng = FaceModel.load(), np.random.default_rng(0)
    counts = {name: Counter() for name in ("none", *MISTAKES)}
    for folder in folders:
        person = Person.load(model, folder)
        for name, count in counts.items():
            for _ in range(trials):
                refused, harmed = (
                    (person.is_refused(rng), 0) if name == "none" else person.trial(rng, name)
                )
                count.update(fits=1, refused=int(refused), harmed=int(harmed))
    counts["any"] = sum((counts[name] for name in MISTAKES), Counter())
    print(f"{'mistake':20} {'fits':>6} {'refused':>8} {'kept, and harmful':>18}")
    for name, count in counts.items():
        harmed = "-" if name == "none" else count["harmed"]
        print(f"{name:20} {count['fits']:6} {count['refused']:8} {harmed:>18}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--trials", type=int, default=20, help="of each mistake, for each person")
    main(**vars(parser.parse_args()))
