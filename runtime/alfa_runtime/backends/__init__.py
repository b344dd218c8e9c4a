"""The backends that run a graph, and the choice between them. Register a new one here."""

import logging
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Literal, get_args

from alfa_runtime.backends.cuda_driver import gpu_name
from alfa_runtime.backends.onnx_runner import OnnxRunner
from alfa_runtime.backends.runner import Graph, Runner
from alfa_runtime.backends.tensorrt_runner import TensorRTRunner, engine_for, tensorrt
from alfa_runtime.common.base import AlfaError

Backend = Literal["tensorrt", "cuda", "cpu"]
BACKENDS: tuple[Backend, ...] = get_args(Backend)
"""Fastest first."""

_log = logging.getLogger(__name__)


def packaged_graph(name: Literal["detector", "landmarks"]) -> bytes:
    """One of the networks that ship in the runtime."""
    return (files("alfa_runtime") / "assets" / f"{name}.onnx").read_bytes()


def why_not_here(backend: Backend) -> str | None:
    """Why a backend cannot run on this machine, found by trying it; or None if it can."""
    try:
        if backend == "tensorrt":
            tensorrt(), gpu_name()
        else:
            OnnxRunner(packaged_graph("landmarks"), device=backend)
    except AlfaError as error:
        return str(error)
    return None


def why_not_for(backend: Backend, graph: Graph) -> str | None:
    if backend == "tensorrt" and not graph.takes_person:
        return "this bundle was not made for it. Export with --target tensorrt."
    # CUDA's provider has no kernels for most of it, and would hand those nodes to the CPU.
    if backend == "cuda" and graph.precision == "int8":
        return "it has no int8. Export with --precision fp16."
    return None


def choose_backend(name: str, graph: Graph, failed: Mapping[Backend, str] | None = None) -> Backend:
    """Pick a backend: the named one or an error, or for `auto` the fastest that runs `graph`.

    `failed` has those that did not start, and why.
    """
    if name != "auto" and name not in BACKENDS:
        raise AlfaError(f"there is no backend called {name}. Use auto, {', '.join(BACKENDS)}.")
    passed_over, failed = [], failed or {}
    for backend in (each for each in BACKENDS[:-1] if name in (each, "auto")):
        if name == "auto" and why_not_for(backend, graph):
            continue
        reason = failed.get(backend) or why_not_here(backend) or why_not_for(backend, graph)
        if not reason:
            _log.info("Running on %s.", backend)
            return backend
        if name == backend:
            raise AlfaError(f"the {name} backend cannot run: {reason}")
        passed_over.append(reason)
    if passed_over and graph.takes_person:
        _log.warning("Running on cpu, though this bundle was made for a GPU: %s", passed_over[0])
    else:
        _log.info("Running on cpu.")
    return "cpu"


def open_runner(
    backend: Backend, folder: Path, graph: Graph, content: bytes, external: Mapping[str, bytes]
) -> Runner:
    """Load a graph. `content` is its file in `folder`, and `external` each data file it names."""
    if backend == "tensorrt":
        return TensorRTRunner(engine_for(folder, graph, content), graph)
    return OnnxRunner(content, external, graph.state, backend)
