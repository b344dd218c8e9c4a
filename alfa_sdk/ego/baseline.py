"""The release's computation in eager PyTorch, timed in turns with a bundle's step."""

from functools import partial

import numpy as np
from torch import Tensor

from alfa_runtime.bench import Figures, median_ms, network_job
from alfa_runtime.ego.bundle import EgoBundle
from alfa_runtime.files import PathLike
from alfa_sdk.ego.config import EgoConfig, EncoderConfig
from alfa_sdk.ego.model import paced
from alfa_sdk.ego.network import EgoNet


class _Release(EgoNet):
    def decode(self, tokens: Tensor, memory: Tensor) -> Tensor:
        for layer in self.layers:
            tokens = layer(tokens, tokens, memory)
        return tokens[:, -len(self.position) :]


def step_speedup(bundle: PathLike) -> Figures:
    """Against the `paper` preset with the bundle's own encoder, and random weights."""
    config = EgoConfig(encoder=EncoderConfig(**EgoBundle(bundle).manifest.encoder))
    stream, size = paced(_Release(config).eval()), config.view.size_px
    view = np.random.default_rng(0).integers(0, 256, (size, size, 3), np.uint8)
    eager = partial(stream, view, None)
    times = median_ms({"network_ms": network_job(bundle), "baseline_ms": eager}, repeats=4)
    return {**times, "speedup": times["baseline_ms"] / times["network_ms"]}
