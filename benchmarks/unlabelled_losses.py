"""Whether any loss without labels makes Alfa's adapters more accurate.

python benchmarks/unlabelled_losses.py DATA PEOPLE [--photos 5] [--rate 1] [--hold 1]

DATA holds dev/clicks, dev/monitor and dev/portraits, and PEOPLE rendered people. Only the adapters
are scored: no screen, no output correction and no roll-back. Each loss has the fit's second term,
which holds the predictions near their mean over several views.
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from alfa_runtime import Camera
from alfa_runtime.common.progress import SILENT
from alfa_runtime.face.fit.base import mean_error_deg
from alfa_runtime.face.fit.faces import faces_of
from alfa_runtime.sources.labelled import collect_photos
from alfa_sdk.data.augment.degrade import degrade
from alfa_sdk.data.faces import subjects_in
from alfa_sdk.data.faces.subject import in_batches
from alfa_sdk.face.fit.gradient import AdapterTuner
from alfa_sdk.face.fit.unlabelled import UNLABELLED, anchors_for, predict_both_ways
from alfa_sdk.face.weights import FaceWeights

RENDERED, PORTRAITS = 12, 12
RNG = np.random.default_rng(0)


def mirror(network, patches):
    return network(patches.flip(2)) * torch.tensor([1, -1])


def light(network, patches):
    changed = [degrade(patch, RNG, 1, lines=0, blurred=0) for patch in patches.numpy()]
    return network(torch.from_numpy(np.stack(changed)))


def camera(network, patches):
    """The gaze through a virtual camera that is rolled, moved and zoomed, turned back."""
    count, height, width, _ = patches.shape
    roll, zoom, x, y = torch.tensor(RNG.uniform(-1, 1, (4, count)), dtype=torch.float32)
    cos, sin, zoom = (0.2 * roll).cos(), (0.2 * roll).sin(), 1 + 0.08 * zoom
    rows = [cos, -sin * height / width, 0.04 * x, sin * width / height, cos, 0.08 * y]
    maps = (zoom * torch.stack(rows)).T.view(-1, 2, 3)
    grid = functional.affine_grid(maps, (count, 3, height, width), align_corners=False)
    pixels = patches.permute(0, 3, 1, 2).float()
    views = functional.grid_sample(pixels, grid, padding_mode="border", align_corners=False)
    pitch, yaw = network(views.permute(0, 2, 3, 1)).T
    return torch.stack([cos * pitch + sin * yaw, cos * yaw - sin * pitch], 1)


def one_eye(network, patches):
    """The gaze with one eye or the other painted over."""
    covered, half = patches.clone(), patches.shape[2] // 2
    for patch in covered:
        side = patch[:, :half] if RNG.random() < 0.5 else patch[:, half:]
        side[:] = side.float().mean((0, 1))
    return network(covered)


LOSSES = {
    "mirror": [mirror],
    "light": [light],
    "camera": [camera],
    "two eyes": [one_eye],
    "all four": [mirror, light, camera, one_eye],
}


def loss(views, hold, network, patches, anchors):
    plain, other = network(patches), views[RNG.integers(len(views))](network, patches)
    drift = functional.l1_loss((plain + other) / 2, anchors)
    return functional.l1_loss(plain, other) + 2 * hold * drift


def labelled(model, folder):
    (subject,) = subjects_in(folder, model.view)
    return next(in_batches(map(subject.read, range(len(subject.dots))), len(subject.dots)))


def people(model, data, rendered, count):
    """Each one's group, the patches to fit, and the patches and labels to score."""
    for person in sorted(rendered.iterdir())[:RENDERED]:
        patches, labels = labelled(model, person / "test")
        yield "rendered", patches[:count], patches[count:], labels[count:]
    patches, labels = labelled(model, data / "dev" / "clicks")
    for first in range(0, 800, 200):
        later = slice(first + count, first + 200)
        yield "clicks", patches[first : first + count], patches[later], labels[later]
    patches, _ = labelled(model, data / "dev" / "monitor" / "calibration")
    fitted = patches[:: max(len(patches) // count, 1)]
    yield "monitor", fitted, *labelled(model, data / "dev" / "monitor" / "test")
    folder = data / "dev" / "portraits"
    photos, lens = collect_photos(folder)[: 2 * PORTRAITS], Camera.load(folder / "camera.json")
    found = [seen[0].patch.image for _, seen in faces_of(photos, model.view, lens, model.finder)]
    for neutral, smiling in zip(found[::2], found[1::2], strict=True):
        yield "portraits", neutral[None], smiling[None], np.zeros((1, 2))


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("people", type=Path)
    parser.add_argument("--photos", type=int, default=5)
    parser.add_argument("--rate", type=float, default=1, help="Times the fit's learning rate.")
    parser.add_argument("--hold", type=float, default=1, help="The second term's weight.")
    options, model = parser.parse_args(), FaceWeights.load()
    settings = replace(UNLABELLED, rate_share=options.rate * UNLABELLED.rate_share)

    errors = defaultdict(lambda: defaultdict(list))
    for group, fitted, tested, labels in people(
        model, options.data, options.people, options.photos
    ):
        errors["no fit"][group].append(mean_error_deg(model.predict(tested), labels))
        anchors = anchors_for(model.predict, fitted, *predict_both_ways(model.predict, fitted))
        for name, views in LOSSES.items():
            tuner = AdapterTuner(model, settings)
            tuner.run(partial(loss, views, options.hold), fitted, anchors, SILENT)
            errors[name][group].append(mean_error_deg(tuner.predict(tested), labels))
    print(f"{'mean (most harm), deg':22}", *(f"{group:14}" for group in errors["no fit"]))
    for name, groups in errors.items():
        harms = {g: np.subtract(each, errors["no fit"][g]).max() for g, each in groups.items()}
        print(f"{name:22}", *(f"{np.mean(e):5.2f} ({harms[g]:+.2f}) " for g, e in groups.items()))


if __name__ == "__main__":
    main()
