"""The jobs that need torch. Each gets ready, and returns the turn that is timed."""

from functools import partial
from itertools import repeat
from pathlib import Path

import numpy as np
from streaming import CAMERA, SCREEN
from worker import frame_by_frame

from alfa_sdk import Personalizer
from alfa_sdk.data.ego.readers import recordings_in
from alfa_sdk.ego.baseline import step_speedup
from alfa_sdk.face.baseline import DenseResNet
from alfa_sdk.models.runners import TorchRunner

_BATCH, _TRAINED = 4, Path("out/trained.safetensors")


def resnet18(number):
    """The baseline of `alfa bench`, with random weights."""
    eager = TorchRunner(DenseResNet().eval(), {})
    pixels = np.random.default_rng(0).standard_normal((3, 224, 224), np.float32)
    return frame_by_frame(lambda pixels, _: eager(pixels), repeat(pixels), number)


def ego_speedup(bundle):
    """The `speedup` of `alfa bench --baseline`, without that command's long warm-up."""

    def turn():
        figures = step_speedup(bundle, "cpu")
        note = "a step: {network_ms:.1f} ms; the baseline's: {baseline_ms:.1f} ms".format(**figures)
        return figures | {"notes": [note]}

    return turn


def export(model, calibration, profile=None):
    return partial(
        Personalizer(model).export, "out/bundle", profile=profile, calibration=calibration
    )


def fit(photos, dots):
    targets = Path(photos, "targets.csv") if dots else None
    return partial(Personalizer().fit, photos, targets=targets, screen=SCREEN, camera=CAMERA)


def fit_wearer(model, recording):
    return partial(Personalizer(model).fit, recording)


def train_face(renders, steps):
    from alfa_sdk.face.train.base import TrainingFaces
    from alfa_sdk.face.train.gaze import train_gaze
    from alfa_sdk.training.settings import TrainingSettings

    settings = TrainingSettings(steps=steps, batch=_BATCH, learning_rate=6e-4, imagenet=False)
    return partial(
        train_gaze, TrainingFaces.open(Path(renders), None), _TRAINED, settings, 64, None
    )


def train_toy(recordings, steps):
    from alfa_sdk.ego.config import configured
    from alfa_sdk.ego.train import train_ego
    from alfa_sdk.training.settings import TrainingSettings

    found, settings = recordings_in(Path(recordings)), TrainingSettings(steps=steps, batch=_BATCH)
    return partial(train_ego, found, configured("toy"), settings, _TRAINED)
