"""What the ego model learns on the simulation: `python benchmarks/ego_simulation.py FOLDER`.

Recordings and models that are in FOLDER already are used as they are.
"""

import sys
from collections import deque
from pathlib import Path

import numpy as np

from alfa_runtime.ego.bundle import EgoBundle
from alfa_sdk import Personalizer
from alfa_sdk.data.ego.readers import recordings_in
from alfa_sdk.data.ego.simulation import FPS, write_simulation
from alfa_sdk.data.ego.splits import TRAIN, usual_split
from alfa_sdk.ego.config import configured
from alfa_sdk.ego.evaluate import score_recordings
from alfa_sdk.ego.model import EgoModel
from alfa_sdk.ego.train import train_ego
from alfa_sdk.ego.weights import paced_runner
from alfa_sdk.training.settings import TrainingSettings

SETTINGS = TrainingSettings(steps=1000, batch=4, learning_rate=3e-3, seed=0)
VARIANTS = {
    "toy": (),
    "toy-nohist": ("history=0",),
    "toy-none": ("history=0", "template_source=none"),
    "toy-tokens": ("history_as=tokens",),
    "toy-pixels": ("template_source=pixels",),
}
HABIT = 0.06, 0.06
SETS = {
    "train": (150, 10, 0),
    "test": (30, 10, 1),
    "wearer": (1, 60, 2, HABIT),
    "wearer-later": (30, 10, 3, HABIT),
}


class Pacing:
    """Three ways to run a step that was trained at 3 frames a second on a stream of 30."""

    def __init__(self, bundle, way):
        self.paced_runner, self.way, self.points = bundle.paced_runner(), way, []
        self.interval_s = self.paced_runner.interval_s

    def reset(self):
        self.paced_runner.reset()
        length = round(FPS * self.interval_s)
        self.ring = deque([self.paced_runner.state] * length, length)

    def __call__(self, view, time_s):
        if self.way == "a ring of states":
            self.paced_runner.reset(self.ring[0])
            heatmap, point = self.paced_runner(view, None)
            self.ring.append(self.paced_runner.state)
        else:
            heatmap, point = self.paced_runner(view, time_s if self.way == "held" else None)
        self.points.append(point)
        return heatmap, point


def show(name, figures, *keys):
    print(
        f"{name:28}",
        *(f"{key} {figures[key]:.3f}" for key in keys or ("f1", "f1_sweep", "distance")),
    )


def main(folder):
    for name, shape in SETS.items():
        if not (folder / name).exists():
            write_simulation(folder / name, *shape)
    training = usual_split(recordings_in(folder / "train"))[TRAIN]
    test, view = recordings_in(folder / "test"), configured("toy").view
    for name, settings in VARIANTS.items():
        if not (path := folder / f"{name}.safetensors").exists():
            train_ego(training, configured("toy", settings=settings), SETTINGS, path)
        figures = score_recordings(
            paced_runner(EgoModel.load(path).network), view, test, prior_from=training
        )
        show(" ".join(settings) or name, figures)
    show("priors", figures, "count", *(key for key in figures if "prior" in key))

    personalizer = Personalizer(folder / "toy.safetensors")
    personalizer.export(folder / "bundle", precision="int8")
    bundle = EgoBundle(folder / "bundle")
    show("int8", score_recordings(bundle.paced_runner(), view, test))
    for way in ("held", "a ring of states", "moved on every frame"):
        pacing = Pacing(bundle, way)
        show(way, score_recordings(pacing, view, test, every_frame=True))
        print(
            "  jumps of the point:",
            (np.linalg.norm(np.diff(pacing.points, axis=0), axis=1) > 0.1).sum(),
        )

    profile, later = personalizer.fit(folder / "wearer"), recordings_in(folder / "wearer-later")
    print(profile.report)
    show("wearer, no fit", score_recordings(bundle.paced_runner(), view, later))
    show("wearer, fitted", score_recordings(bundle.paced_runner(profile), view, later))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
