"""The `cpu` and `cuda` backends: one ONNX Runtime session, with its tensors bound once."""

import io
import os
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from typing import Any, Literal

import numpy as np

from alfa_runtime.backends.runner import StateNames
from alfa_runtime.common.base import AlfaError, Array

Device = Literal["cpu", "cuda"]

_PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}
_AT_ONCE, _MOST_THREADS = 2, 4
"""Of a batch. Each picture that runs holds a set of activations."""
_TYPES = {"tensor(float)": np.float32, "tensor(uint8)": np.uint8}

# ONNX Runtime's builds report their use, with an identifier of the device, unless this is set
# before they load. Importing any part of this package loads this module first.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


class OnnxRunner:
    """A `Runner`. The state has two sets of buffers, which take turns as input and output."""

    gpu_bytes: int | None = None

    def __init__(
        self,
        graph: bytes,
        external: Mapping[str, bytes] | None = None,
        carried: StateNames | None = None,
        device: Device = "cpu",
    ) -> None:
        """`external` holds the content of each data file that the graph names."""
        runtime, carried = _runtime(device), carried or {}
        self._external = dict(external or {})
        self._session = session = _open(runtime, graph, self._external, device)
        self._picture = session.get_inputs()[0].name
        self._values = {
            each.name: runtime.OrtValue.ortvalue_from_numpy(
                np.zeros(each.shape, _TYPES[each.type]), device
            )
            for each in (*session.get_inputs(), *session.get_outputs())
        }
        self._outputs = [
            each.name for each in session.get_outputs() if each.name not in carried.values()
        ]
        self._binding = self._bound(self._values)
        other = {**carried, **{output: name for name, output in carried.items()}}
        self._other_values = {name: self._values[other.get(name, name)] for name in self._values}
        self._other_binding = self._bound(self._other_values)

    def __call__(self, picture: Array) -> list[Array]:
        self.write(self._picture, picture)
        self._session.run_with_iobinding(self._binding)
        self._binding.synchronize_outputs()
        return [self.read(name) for name in self._outputs]

    def advance(self) -> None:
        self._values, self._other_values = self._other_values, self._values
        self._binding, self._other_binding = self._other_binding, self._binding

    def read(self, name: str) -> Array:
        return np.array(self._values[name].numpy()[0])

    def write(self, name: str, value: Array) -> None:
        self._values[name].update_inplace(np.ascontiguousarray(value[None]))
        self._binding.synchronize_inputs()

    def _bound(self, values: Mapping[str, Any]) -> Any:
        binding = self._session.io_binding()
        for each in self._session.get_inputs():
            binding.bind_ortvalue_input(each.name, values[each.name])
        for each in self._session.get_outputs():
            binding.bind_ortvalue_output(each.name, values[each.name])
        return binding


class OnnxBatchRunner:
    """Runs a graph that has no state on many pictures, on the CPU.

    Two run at once, since a small network leaves cores waiting when they all share one picture.
    """

    def __init__(
        self,
        graph: bytes,
        external: Mapping[str, bytes] | None = None,
        other_inputs: Mapping[str, Array] | None = None,
    ) -> None:
        self._inputs = dict(other_inputs or {})
        self._session = _open(_runtime("cpu"), graph, external or {}, "cpu", shared=True)
        self._picture = self._session.get_inputs()[0].name

    def __call__(self, pictures: Iterable[Array]) -> Iterator[list[Array]]:
        """Each picture's outputs, in order."""
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            yield from pool.map(self._run, pictures)

    def _run(self, picture: Array) -> list[Array]:
        feeds = {n: each[None] for n, each in {self._picture: picture, **self._inputs}.items()}
        return [output[0].copy() for output in self._session.run(None, feeds)]


def _runtime(device: Device) -> Any:
    try:
        import onnxruntime
    except ImportError as error:
        raise AlfaError("ONNX Runtime is not installed. Run: pip install onnxruntime") from error
    if os.environ.get("ORT_DISABLE_TELEMETRY") == "1":
        onnxruntime.disable_telemetry_events()  # The app may have loaded it before us.
    if device == "cuda":
        if _PROVIDERS[device] not in onnxruntime.get_available_providers():
            raise AlfaError(
                "this ONNX Runtime has no CUDA. With an NVIDIA GPU, run: pip uninstall onnxruntime "
                "&& pip install 'onnxruntime-gpu[cuda,cudnn]'"
            )
        # Both complain at length of what the one line below says.
        onnxruntime.set_default_logger_severity(4)
        with redirect_stdout(io.StringIO()):
            onnxruntime.preload_dlls()
    return onnxruntime


def _open(
    runtime: Any, graph: bytes, external: Mapping[str, bytes], device: Device, shared: bool = False
) -> Any:
    options = runtime.SessionOptions()
    if shared:
        options.intra_op_num_threads = min(max((os.cpu_count() or 1) - 1, 1), _MOST_THREADS)
        # Both would hold far more memory for each picture than it needs at any one time.
        options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    options.log_severity_level = 4
    # Threads that spin on after one network would starve the next, and the app.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # Within one, they would spin on a core that a video's decoder could have.
    options.add_session_config_entry("session.intra_op.spin_duration_us", "10")
    if external:
        buffers = [np.frombuffer(content, np.uint8) for content in external.values()]
        options.add_external_initializers_from_files_in_memory(
            list(external), buffers, [len(buffer) for buffer in buffers]
        )
    if device == "cpu":
        # That fused kernel takes several times as long as the sum and the norm that it replaces.
        return runtime.InferenceSession(
            graph, options, [_PROVIDERS[device]], disabled_optimizers=["SkipLayerNormFusion"]
        )
    no_cuda = AlfaError(
        "ONNX Runtime could not start CUDA. It needs an NVIDIA GPU, its driver, and: "
        "pip install 'onnxruntime-gpu[cuda,cudnn]'"
    )
    try:
        # TF32 keeps no more digits than fp16, and would fail an fp32 graph's check.
        provider = _PROVIDERS[device], {"use_tf32": "0"}
        session = runtime.InferenceSession(graph, options, [provider], enable_fallback=False)
    except Exception as error:  # Its errors have no base class but this.
        raise no_cuda from error
    # When CUDA's libraries do not load, it takes the CPU and raises nothing.
    if _PROVIDERS[device] not in session.get_providers():
        raise no_cuda
    return session
