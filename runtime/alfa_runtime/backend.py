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
    """A graph with a batch of one, on ONNX Runtime's CPU provider."""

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
        # That fused kernel takes several times as long as the sum and the norm that it replaces.
        self._session = onnxruntime.InferenceSession(
            graph, options, ["CPUExecutionProvider"], disabled_optimizers=["SkipLayerNormFusion"]
        )
        self._inputs = [each.name for each in self._session.get_inputs()]

    def __call__(self, *inputs: Array) -> list[Array]:
        """Inputs and outputs are in the graph's order, with no batch axis."""
        feeds = {name: each[None] for name, each in zip(self._inputs, inputs, strict=True)}
        return [output[0] for output in self._session.run(None, feeds)]

    def each(self, items: Array) -> Array:
        """The first output for each of `items`, stacked."""
        return np.stack([self(item)[0] for item in items])
