"""The paper's computations in eager PyTorch, timed in turns with ours."""

from functools import partial

import numpy as np
import torch

from alfa_runtime.bench import Figures, median_ms, network_job
from alfa_runtime.face.bundle import FaceBundle
from alfa_runtime.files import PathLike
from alfa_sdk.adapter import Alfa
from alfa_sdk.adapter.literal import LiteralAlfa
from alfa_sdk.face.fit import UNLABELLED, Fitter, symmetry_loss
from alfa_sdk.face.model import FaceModel
from alfa_sdk.face.networks import GazeNet

_PAPER_PX = 224
_PAPER_PHOTOS = 10
"""Five photos, each repeated once. With their mirror images, a step sees twenty."""


def network_speedup(bundle: PathLike) -> Figures:
    """The bundle's gaze network against dense ResNet-18, which is spared our preprocessing."""
    view, dense = FaceBundle(bundle).manifest.normalisation, GazeNet().eval()

    @torch.inference_mode()
    def eager(pixels: torch.Tensor) -> torch.Tensor:
        return dense.fc(dense.features(pixels).mean((2, 3)))

    times = median_ms(
        {
            "network_ms": network_job(bundle),
            "baseline_ms": partial(eager, torch.randn(1, 3, _PAPER_PX, _PAPER_PX)),
            "baseline_same_input_ms": partial(eager, torch.randn(1, 3, view.height, view.width)),
        }
    )
    return {
        **times,
        "speedup": times["baseline_ms"] / times["network_ms"],
        "speedup_same_input": times["baseline_same_input_ms"] / times["network_ms"],
    }


def fit_speedup(model: FaceModel) -> Figures:
    """One step of the unlabelled fit, in the Gram form and by the paper's literal equations."""
    view = model.config.normalisation
    shape = (_PAPER_PHOTOS, view.height, view.width, 3)
    patches = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    anchors = np.zeros((_PAPER_PHOTOS, 2), np.float32)
    kinds = {"fit_step_ms": Alfa, "fit_step_literal_ms": LiteralAlfa}
    times = median_ms(
        {
            name: partial(Fitter(model, UNLABELLED, kind).step, symmetry_loss, patches, anchors)
            for name, kind in kinds.items()
        },
        rounds=3,
        repeats=3,
    )
    return {**times, "fit_speedup": times["fit_step_literal_ms"] / times["fit_step_ms"]}
