"""Runs an ONNX graph."""

from collections.abc import Mapping

import numpy as np

from alfa_runtime.arrays import Array
from alfa_runtime.errors import AlfaError

BACKENDS = ("cpu",)


def choose_backend(name: str) -> str:
    """A backend asked for by name runs or fails; it is never swapped for another."""
    if name != "auto" and name not in BACKENDS:
        raise AlfaError(f"there is no backend called {name}. Use auto or {', '.join(BACKENDS)}.")
    return BACKENDS[0] if name == "auto" else name


class Network:
    """A graph of one input and a batch of one, on ONNX Runtime's CPU provider."""

    def __init__(self, graph: bytes, external: Mapping[str, bytes] | None = None) -> None:
        """`external` holds the content of each data file that the graph names."""
        try:
            import onnxruntime
        except ImportError as error:
            raise AlfaError(
                "ONNX Runtime is not installed. Install it with: pip install './runtime[cpu]'"
            ) from error

        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        # Threads that spin on after one network would starve the next, and the app.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._external = dict(external or {})
        if external:
            buffers = [np.frombuffer(content, np.uint8) for content in external.values()]
            options.add_external_initializers_from_files_in_memory(
                list(external), buffers, [len(buffer) for buffer in buffers]
            )
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._input = self._session.get_inputs()[0].name

    def __call__(self, item: Array) -> list[Array]:
        """The outputs for one item. Neither has a batch axis."""
        return [output[0] for output in self._session.run(None, {self._input: item[None]})]

    def each(self, items: Array) -> Array:
        """The first output for each of `items`, stacked."""
        return np.stack([self(item)[0] for item in items])
