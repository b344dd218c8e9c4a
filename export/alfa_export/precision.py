"""Chooses a bundle's precision by the parity check."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import get_args

from alfa_runtime.backends.runner import Precision
from alfa_runtime.common.base import AlfaError
from alfa_runtime.formats.manifest import Parity

_DEFAULTS: dict[str, list[Precision]] = {"onnx": ["int8", "fp32"], "tensorrt": ["fp16", "fp32"]}
"""For each target, fastest first. At a batch of one, a GPU gains little from int8."""


@dataclass(frozen=True)
class Plan:
    precisions: list[Precision]
    """The first that passes the check is taken."""
    for_gpu: bool

    @classmethod
    def of(cls, target: str, precision: str | None) -> "Plan":
        if target not in _DEFAULTS:
            raise AlfaError(f"there is no target called {target}. Use onnx or tensorrt.")
        named = [each for each in get_args(Precision) if each == precision]
        if precision is not None and not named:
            raise AlfaError(f"there is no precision called {precision}. Use fp32, fp16 or int8.")
        return cls(named or _DEFAULTS[target], target == "tensorrt" or precision == "fp16")


@dataclass(frozen=True)
class ExportedGraph:
    precision: Precision
    content: bytes
    parity: Parity

    @property
    def file(self) -> str:
        return f"gaze.{self.precision}.onnx"


def first_that_passes(candidates: Iterable[ExportedGraph]) -> ExportedGraph:
    """The first graph to pass its parity check. Give an iterator, to build no later one."""
    for graph in candidates:
        if (parity := graph.parity).passed:
            return graph
    cure = "Export in fp32." if graph.precision != "fp32" else "The model's weights may be damaged."
    raise AlfaError(
        f"the {graph.precision} graph is {parity.words(parity.mean)} from its model, and may be "
        f"{parity.words(parity.limit)}. {cure}"
    )
