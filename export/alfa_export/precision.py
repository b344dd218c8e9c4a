"""Chooses a bundle's precision by the parity check."""

from collections.abc import Callable
from dataclasses import dataclass

from alfa_runtime.errors import AlfaError
from alfa_runtime.manifest import Parity, Precision

_FASTEST_FIRST: tuple[Precision, ...] = ("int8", "fp32")


@dataclass(frozen=True)
class Built:
    precision: Precision
    graph: bytes
    parity: Parity

    @property
    def file(self) -> str:
        return f"gaze.{self.precision}.onnx"


def candidates(precision: str | None) -> list[Precision]:
    """The one that is named or, with None, all of them."""
    wanted = [each for each in _FASTEST_FIRST if precision in (each, None)]
    if not wanted:
        raise AlfaError(f"there is no precision called {precision}. Use fp32 or int8.")
    return wanted


def first_that_passes(wanted: list[Precision], build: Callable[[Precision], Built]) -> Built:
    for precision in wanted:
        if (built := build(precision)).parity.passed:
            return built
    parity = built.parity
    cure = "Export in fp32." if precision == "int8" else "The model's weights may be damaged."
    raise AlfaError(
        f"the {precision} graph is {parity.words(parity.mean)} from its model, and may be "
        f"{parity.words(parity.limit)}. {cure}"
    )
