"""The `tensorrt` backend: builds and caches engines, and runs each step as one CUDA graph."""

import hashlib
import logging
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from alfa_runtime.backends.cuda_driver import Stream, gpu_name, on_gpu
from alfa_runtime.backends.runner import Graph
from alfa_runtime.common.atomic import write_file
from alfa_runtime.common.base import AlfaError, Array
from alfa_runtime.common.files import read_file

ENGINES = "*.onnx.*.engine"
"""Matches them all in a bundle. A name is the graph's, the key, and the engine's own digest."""

_RTX = "tensorrt_rtx"

_log = logging.getLogger(__name__)


def tensorrt() -> Any:
    """Import TensorRT 10 or 11, or else TensorRT for RTX. The calls used here are the same."""
    for name in filter(find_spec, ("tensorrt", _RTX)):
        try:
            return import_module(name)
        except (ImportError, OSError) as error:
            raise AlfaError(f"{name} does not load ({error}). Install it again.") from error
    raise AlfaError(
        "TensorRT is not installed. With an NVIDIA GPU, run: pip install tensorrt cuda-bindings"
    )


def builder_name() -> str:
    """TensorRT's version and the GPU's name. The RTX edition's engines suit any GPU."""
    trt = tensorrt()
    return f"{trt.__name__} {trt.__version__}" + ("" if trt.__name__ == _RTX else f", {gpu_name()}")


@cache
def logger() -> Any:
    """The one TensorRT logger of this process, which passes its messages on to `logging`."""
    trt = tensorrt()

    class Logger(trt.ILogger):  # type: ignore[name-defined]
        last_error = ""

        def log(self, severity: Any, message: str) -> None:
            _log.debug(message)
            if severity in (trt.ILogger.ERROR, trt.ILogger.INTERNAL_ERROR):
                self.last_error = message

    return Logger()


def failure(what: str, cause: str = "") -> AlfaError:
    cause = " ".join((cause or logger().last_error).split())
    return AlfaError(f"{builder_name()} could not {what} ({cause}). Use another backend.")


def engine_for(folder: Path, graph: Graph, content: bytes) -> bytes:
    """The engine for a graph's `content`: cached in `folder`, or else built and cached there."""
    path, stem = folder / graph.file, f"{graph.file}.{_digest(content, builder_name().encode())}"
    damaged = []
    for kept in folder.glob(f"{stem}.*.engine"):
        engine = read_file(kept)
        if kept.name == f"{stem}.{_digest(engine)}.engine":
            return engine
        damaged.append(kept)

    _log.warning("Building the engine of %s, once; this can take minutes.", path)
    engine = _build(content, graph.precision == "fp32", path)
    try:
        for kept in damaged:
            kept.unlink(missing_ok=True)
        write_file(folder / f"{stem}.{_digest(engine)}.engine", engine)
    except OSError as error:
        _log.warning("It cannot be kept (%s), so each start will build it again.", error.strerror)
    return engine


def _build(graph: bytes, exact: bool, path: Path) -> bytes:
    trt = tensorrt()
    builder = trt.Builder(logger())
    # Each tensor keeps the type that the graph gives it. TensorRT 11 has no other way.
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger())
    if not parser.parse(graph):
        raise failure(f"read {path}", parser.get_error(0).desc() if parser.num_errors else "")
    config = builder.create_builder_config()
    if exact:  # TF32 keeps no more digits than fp16.
        config.clear_flag(trt.BuilderFlag.TF32)
    # A second stream would cost working memory, and a batch of one gains little by it.
    config.max_aux_streams = 0
    if trt.__name__ == _RTX:
        # Without this it may allocate as it runs, which a CUDA graph cannot hold.
        config.set_flag(trt.BuilderFlag.REQUIRE_USER_ALLOCATION)
    if (engine := builder.build_serialized_network(network, config)) is None:
        raise failure(f"build {path}")
    return bytes(engine)


def _digest(*parts: bytes) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()[:12]


class TensorRTRunner:
    """A `Runner`. Every address is fixed, so the state advances by a copy within the GPU."""

    @on_gpu()
    def __init__(self, engine: bytes, graph: Graph) -> None:
        trt, carried = tensorrt(), graph.state
        self._runtime = trt.Runtime(logger())
        self._engine = self._runtime.deserialize_cuda_engine(engine)
        self._context = None if self._engine is None else self._engine.create_execution_context()
        if self._context is None:
            raise failure(f"load the engine of {graph.file}")

        self._stream, self._buffers = Stream(), {}
        for name in (each.name for each in (*graph.inputs, *graph.outputs)):
            shape, dtype = self._engine.get_tensor_shape(name), self._engine.get_tensor_dtype(name)
            buffer = self._buffers[name] = self._stream.zeros(tuple(shape), trt.nptype(dtype))
            if not self._context.set_tensor_address(name, buffer.address):
                raise failure(f"place the tensor {name}")
        self._picture, self._carried = self._buffers[graph.inputs[0].name], carried
        self._outputs = [
            self._buffers[each.name] for each in graph.outputs if each.name not in carried.values()
        ]
        tensors = sum(buffer.host.nbytes for buffer in self._buffers.values())
        weights = len(engine)  # With its kernels too. Early versions cannot tell them apart.
        if hasattr(trt, "EngineStat"):
            weights = self._engine.get_engine_stat(trt.EngineStat.TOTAL_WEIGHTS_SIZE)
        self.gpu_bytes: int | None = weights + self._engine.device_memory_size_v2 + tensors

        # The first run sets the context up, in ways that a CUDA graph cannot record.
        self._queue_step()
        self._stream.wait()
        self._step = self._stream.record(self._queue_step)

    @on_gpu()
    def __call__(self, picture: Array) -> list[Array]:
        self._picture.host[0] = picture
        self._stream.replay(self._step)
        self._stream.wait()
        return [buffer.host[0].copy() for buffer in self._outputs]

    @on_gpu()
    def advance(self) -> None:
        for name, output in self._carried.items():
            self._stream.copy(self._buffers[output], self._buffers[name])

    @on_gpu()
    def read(self, name: str) -> Array:
        self._stream.download(self._buffers[name])
        self._stream.wait()
        return self._buffers[name].host[0].copy()

    @on_gpu()
    def write(self, name: str, value: Array) -> None:
        self._stream.wait()  # An earlier upload may still be reading the pinned twin.
        self._buffers[name].host[0] = value
        self._stream.upload(self._buffers[name])

    def _queue_step(self) -> None:
        assert self._context is not None
        self._stream.upload(self._picture)
        if not self._context.execute_async_v3(self._stream.handle):
            raise failure("run its engine")
        for buffer in self._outputs:
            self._stream.download(buffer)
