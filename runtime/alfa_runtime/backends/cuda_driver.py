"""The few calls to CUDA's driver that running an engine takes."""

import ctypes
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from alfa_runtime.common.base import AlfaError, Array


def _call(name: str, *arguments: Any) -> Any:
    """Call a driver function by name, raise if its status is an error, and return its result."""
    from cuda.bindings import driver

    status, *results = getattr(driver, name)(*arguments)
    if status != driver.CUresult.CUDA_SUCCESS:
        raise AlfaError(f"the GPU failed in {name}, with {status.name}. Check it with nvidia-smi.")
    return results[0] if results else None


@cache
def _gpu() -> tuple[str, Any]:
    """The first GPU's name, and its primary context, which TensorRT uses too."""
    try:
        _call("cuInit", 0)
        device = _call("cuDeviceGet", 0)
    except ImportError as error:
        raise AlfaError("cuda-bindings is not installed. Run: pip install cuda-bindings") from error
    except (RuntimeError, AlfaError) as error:
        raise AlfaError("no NVIDIA GPU answers. Check its driver with nvidia-smi.") from error
    name = _call("cuDeviceGetName", 256, device).partition(b"\0")[0].decode()
    return name, _call("cuDevicePrimaryCtxRetain", device)


def gpu_name() -> str:
    return _gpu()[0]


@contextmanager
def on_gpu() -> Iterator[None]:
    """Make CUDA's context current in this thread, which may not be the one that opened it."""
    _call("cuCtxPushCurrent", _gpu()[1])
    try:
        yield
    finally:
        _call("cuCtxPopCurrent")


@dataclass(frozen=True)
class Buffer:
    address: int
    """On the GPU."""
    host: Array
    """Its twin in pinned memory."""


class Stream:
    """A queue of work for the GPU, and the memory that it works on. Use it inside `on_gpu`."""

    def __init__(self) -> None:
        from cuda.bindings import driver

        self._capture_mode = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
        self._owned = ExitStack()
        weakref.finalize(self, _release, self._owned).atexit = False
        self._stream = _call("cuStreamCreate", driver.CUstream_flags.CU_STREAM_NON_BLOCKING.value)
        self._owned.callback(_call, "cuStreamDestroy", self._stream)
        self.handle = int(self._stream)

    def zeros(self, shape: Sequence[int], dtype: type) -> Buffer:
        like: Array = np.empty(shape, dtype)
        address = _call("cuMemAlloc", like.nbytes)
        self._owned.callback(_call, "cuMemFree", address)
        pinned = int(_call("cuMemAllocHost", like.nbytes))
        self._owned.callback(_call, "cuMemFreeHost", pinned)
        memory = np.ctypeslib.as_array((ctypes.c_uint8 * like.nbytes).from_address(pinned))
        memory[:] = 0
        buffer = Buffer(int(address), memory.view(dtype).reshape(shape))
        self.upload(buffer)
        return buffer

    def upload(self, buffer: Buffer) -> None:
        self._copy("HtoD", buffer.address, buffer.host.ctypes.data, buffer.host.nbytes)

    def download(self, buffer: Buffer) -> None:
        self._copy("DtoH", buffer.host.ctypes.data, buffer.address, buffer.host.nbytes)

    def copy(self, source: Buffer, target: Buffer) -> None:
        self._copy("DtoD", target.address, source.address, target.host.nbytes)

    def wait(self) -> None:
        _call("cuStreamSynchronize", self._stream)

    def record(self, queue_work: Callable[[], None]) -> Any:
        """What `queue_work` puts on this stream, as one CUDA graph for `replay`."""
        _call("cuStreamBeginCapture", self._stream, self._capture_mode)
        try:
            queue_work()
        finally:
            graph = _call("cuStreamEndCapture", self._stream)
        self._owned.callback(_call, "cuGraphDestroy", graph)
        recorded = _call("cuGraphInstantiate", graph, 0)
        self._owned.callback(_call, "cuGraphExecDestroy", recorded)
        return recorded

    def replay(self, recorded: Any) -> None:
        _call("cuGraphLaunch", recorded, self._stream)

    def _copy(self, way: str, target: int, source: int, size: int) -> None:
        _call(f"cuMemcpy{way}Async", target, source, size, self._stream)


def _release(owned: ExitStack) -> None:
    with on_gpu():
        owned.close()
