"""The `tensorrt` backend: the upload, the engine and the download, replayed as one CUDA graph."""

from alfa_runtime.arrays import Array
from alfa_runtime.backends.driver import Stream, on_gpu
from alfa_runtime.backends.engines import failure, logger, tensorrt
from alfa_runtime.manifest import Graph


class Replay:
    """A `Network`. Every address is fixed, so the state advances by a copy within the GPU."""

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
        self._answers = [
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
        return [buffer.host[0].copy() for buffer in self._answers]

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
        for buffer in self._answers:
            self._stream.download(buffer)
