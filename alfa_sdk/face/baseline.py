"""The paper's computations in eager PyTorch, timed in turns with ours."""

from copy import deepcopy
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from alfa_runtime.common.base import Figures, PathLike
from alfa_runtime.face.bundle import FaceBundle
from alfa_runtime.tools.bench import median_ms
from alfa_sdk.adapter import Adapter, multiply_out
from alfa_sdk.adapter.alfa import LiteralAlfa
from alfa_sdk.face.export import fp16_layers
from alfa_sdk.face.fit.gradient import AdapterTuner
from alfa_sdk.face.fit.unlabelled import UNLABELLED, symmetry_loss
from alfa_sdk.face.network import GazeNet
from alfa_sdk.face.weights import FaceWeights
from alfa_sdk.models.runners import TorchRunner
from alfa_sdk.models.timing import Job, device_beside, graph_figures

_PAPER_PX = 224
_PAPER_PHOTOS = 10
"""Five photos, each repeated once. With their mirror images, a step sees twenty."""


class DenseResNet(GazeNet):
    """Plain ResNet-18, without our preprocessing."""

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.fc(self.features(pixels).mean((2, 3)))


def network_speedup(bundle: PathLike, backend: str, model: FaceWeights) -> Figures:
    """The bundle's gaze network against dense ResNet-18. `model` is timed as a CUDA graph."""
    device, opened = device_beside(backend), FaceBundle(bundle, backend)
    network, patch = opened.gaze_runner(), opened.probes()[0]

    def eager(device: torch.device, size: tuple[int, ...] = (_PAPER_PX, _PAPER_PX)) -> Job:
        pixels = np.random.default_rng(0).standard_normal((3, *size), np.float32)
        return partial(TorchRunner(DenseResNet().eval().to(device), {}), pixels)

    graph: Figures = {}
    if torch.cuda.is_available():
        own = multiply_out(deepcopy(model.network), all_layers=False)
        graph = graph_figures(own, fp16_layers(own), {}, patch, eager)
    times = median_ms(
        {
            "network_ms": partial(network, patch),
            "baseline_ms": eager(device),
            "baseline_same_input_ms": eager(device, patch.shape[:2]),
        }
    )
    return {
        **times,
        "speedup": times["baseline_ms"] / times["network_ms"],
        "speedup_same_input": times["baseline_same_input_ms"] / times["network_ms"],
        **graph,
    }


def fit_speedup(model: FaceWeights) -> Figures:
    """One step of the unlabelled fit, in the Gram form and by the paper's literal equations."""
    view = model.config.normalisation
    shape = (_PAPER_PHOTOS, view.height, view.width, 3)
    patches = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    anchors = np.zeros((_PAPER_PHOTOS, 2), np.float32)
    kinds: dict[str, str | type[Adapter]] = {
        "fit_step_ms": "alfa",
        "fit_step_literal_ms": LiteralAlfa,
    }

    def whole_step(tuner: AdapterTuner) -> None:
        tuner.step(symmetry_loss, patches, anchors)
        if torch.cuda.is_available():
            torch.cuda.synchronize()

    jobs = {
        name: partial(
            whole_step, AdapterTuner(model, replace(UNLABELLED, method=k, learning_rate=1e-5))
        )
        for name, k in kinds.items()
    }
    times = median_ms(jobs, rounds=3, repeats=3)
    return {**times, "fit_speedup": times["fit_step_literal_ms"] / times["fit_step_ms"]}
