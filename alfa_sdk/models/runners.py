"""A torch module behind the runtime's `Runner` interface."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from alfa_runtime.common.base import Array
from alfa_sdk.training.devices import device_of


class TorchRunner:
    """Runs a module of (picture, *state) to (*results, *next state) eagerly, on its own device."""

    gpu_bytes: int | None = None

    def __init__(self, module: nn.Module, start: Mapping[str, Array]) -> None:
        self._module, self._device = module, device_of(module)
        self._state = {name: self._tensor(value).clone() for name, value in start.items()}
        self._following: tuple[Tensor, ...] = ()

    def __call__(self, picture: Array) -> list[Array]:
        outputs = self._run(self._tensor(picture))
        results = len(outputs) - len(self._state)
        self._following = outputs[results:]
        return [output[0].cpu().numpy() for output in outputs[:results]]

    def advance(self) -> None:
        for held, following in zip(self._state.values(), self._following, strict=True):
            held.copy_(following)

    def read(self, name: str) -> Array:
        return self._state[name][0].cpu().numpy().copy()

    def write(self, name: str, value: Array) -> None:
        self._state[name].copy_(self._tensor(value))

    @torch.no_grad()
    def _run(self, picture: Tensor) -> tuple[Tensor, ...]:
        outputs = self._module(picture, *self._state.values())
        return (outputs,) if isinstance(outputs, Tensor) else outputs

    def _tensor(self, value: Array) -> Tensor:
        return torch.from_numpy(value[None]).to(self._device)


class CudaGraphRunner(TorchRunner):
    """The same on a GPU, recorded at its first call as one CUDA graph, and replayed."""

    _graph: "torch.cuda.CUDAGraph | None" = None

    def _run(self, picture: Tensor) -> tuple[Tensor, ...]:
        if self._graph is None:
            self._picture, aside = picture.clone(), torch.cuda.Stream()
            # Libraries allocate as they first run, which must be over before the recording.
            aside.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(aside):
                for _ in range(3):
                    super()._run(self._picture)
            torch.cuda.current_stream().wait_stream(aside)
            self._graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self._graph, stream=aside):
                self._outputs = super()._run(self._picture)
        self._picture.copy_(picture)
        self._graph.replay()
        return self._outputs
