"""A bundle's network against PyTorch, timed in turns."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from time import perf_counter

import numpy as np
import torch
from torch import nn

from alfa_export.quantize.gpu import cast_to_fp16
from alfa_runtime.common.base import AlfaError, Array, Figures
from alfa_runtime.tools.bench import WARM_UP, latency_figures, median_ms, step
from alfa_sdk.models.runners import CudaGraphRunner
from alfa_sdk.training.devices import best_device

Job = Callable[[], object]

_GRAPH_STEPS = 500


def device_beside(backend: str) -> torch.device:
    """The torch device that matches a backend, so that both are timed on the same one."""
    if backend == "cpu":
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise AlfaError("this PyTorch has no CUDA. Install one that has, or leave out --baseline.")
    return best_device()


def graph_figures(
    network: nn.Module,
    half: Sequence[Sequence[str]],
    start: Mapping[str, Array],
    picture: Array,
    baseline_on: Callable[[torch.device], Job],
) -> Figures:
    """`network` as a torch CUDA graph in fp16, against its baseline on that GPU.

    They are of no backend of the runtime, and their names say so.
    """
    device, held = best_device(), torch.cuda.memory_allocated()
    cast_to_fp16(network, half)
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    job, times_ms = partial(step, CudaGraphRunner(network.to(device), start), picture), []
    for _ in range(WARM_UP + _GRAPH_STEPS):
        began = perf_counter()
        job()
        times_ms.append(1000 * (perf_counter() - began))
    figures = latency_figures(np.array(times_ms[WARM_UP:]))
    figures["allocated_mb"] = (torch.cuda.max_memory_allocated() - held) / 1e6
    figures["reserved_mb"] = torch.cuda.max_memory_reserved() / 1e6
    times = median_ms({"graph": job, "eager": baseline_on(device)})
    figures |= {"baseline_ms": times["eager"], "speedup": times["eager"] / times["graph"]}
    return {f"torch_graph_{name}": value for name, value in figures.items()}
