"""The release's computation in eager PyTorch, timed in turns with a bundle's step."""

from functools import partial

import torch
from torch import Tensor

from alfa_runtime.common.base import Figures, PathLike
from alfa_runtime.ego.bundle import EgoBundle
from alfa_runtime.tools.bench import median_ms, step
from alfa_sdk.ego.config import ENCODERS, EgoConfig
from alfa_sdk.ego.export import fp16_layers
from alfa_sdk.ego.network.step import EgoNet
from alfa_sdk.ego.weights import new_network
from alfa_sdk.models.runners import TorchRunner
from alfa_sdk.models.timing import Job, device_beside, graph_figures


class _Release(EgoNet):
    def decode(self, tokens: Tensor, memory: Tensor) -> Tensor:
        for layer in self.layers:
            tokens = layer(tokens, tokens, memory)
        return tokens[:, -len(self.position) :]


def step_speedup(bundle: PathLike, backend: str) -> Figures:
    """Time a bundle's step against the `paper` preset with the same kind of encoder."""
    device, opened = device_beside(backend), EgoBundle(bundle, backend)
    config = EgoConfig(**opened.manifest.model)
    network, view = opened.gaze_runner(), opened.probes()[0]
    paper = EgoConfig(encoder=ENCODERS[config.encoder.family])

    def eager(device: torch.device) -> Job:
        release = _Release(paper).eval().to(device)
        return partial(step, TorchRunner(release, release.start()), paper.view.cut(view))

    graph: Figures = {}
    if torch.cuda.is_available():
        own = new_network(config)
        graph = graph_figures(own, fp16_layers(own), own.start(), view, eager)
    jobs: dict[str, Job] = {
        "network_ms": partial(step, network, view),
        "baseline_ms": eager(device),
    }
    times = median_ms(jobs, repeats=4 if backend == "cpu" else 20)
    return {**times, "speedup": times["baseline_ms"] / times["network_ms"], **graph}
