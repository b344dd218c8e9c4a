"""Observing the inputs and outputs of a module's layers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from torch import Tensor, nn

Hook = Callable[[nn.Module, tuple[Tensor, ...], Tensor], None]


@contextmanager
def forward_hooks(layers: Iterable[nn.Module], hook: Hook) -> Iterator[None]:
    """Within the block, `hook` is called with each layer that runs, its inputs and its output."""
    with ExitStack() as stack:
        for layer in layers:
            stack.enter_context(layer.register_forward_hook(hook))
        yield


def largest_channels(
    layers: Sequence[nn.Module], run: Callable[[], object], of_input: bool
) -> dict[nn.Module, Tensor]:
    """The largest size that each channel of each layer's input, or output, reaches in `run`."""
    ranges: dict[nn.Module, Tensor] = {}

    def hook(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        tensor = inputs[0] if of_input else output
        channels = tensor.movedim(1 if isinstance(layer, nn.Conv2d) else -1, 0)
        largest = channels.flatten(1).abs().amax(1)
        ranges[layer] = largest.maximum(ranges.get(layer, largest))

    with forward_hooks(layers, hook):
        run()
    return ranges
