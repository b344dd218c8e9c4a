"""The device, the precision and the processes that torch works with."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import distributed, nn

from alfa_runtime.common.base import AlfaError


def best_device() -> torch.device:
    """The GPU that `torchrun` gives this process, or the first, or else the CPU."""
    gpu = torch.cuda.is_available()
    return torch.device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if gpu else "cpu")


def device_of(module: nn.Module) -> torch.device:
    return next(module.parameters()).device


def fast_precision(device: torch.device) -> torch.autocast:
    """Autocast to bfloat16 where the hardware has it. Elsewhere it is slower than float32."""
    if device.type == "cuda":
        return torch.autocast("cuda", torch.bfloat16, enabled=torch.cuda.is_bf16_supported(False))
    native = torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.autocast("cpu", torch.bfloat16, enabled=native)


@dataclass(frozen=True)
class Processes:
    """The processes of one training run, as `torchrun` starts them."""

    rank: int
    count: int
    device: torch.device

    @classmethod
    def find(cls) -> "Processes":
        rank, count = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
        return cls(rank, count, best_device())

    @property
    def first(self) -> bool:
        """Whether this is the process that saves files and prints."""
        return self.rank == 0

    @contextmanager
    def joined(self) -> Iterator[None]:
        if self.count == 1:
            yield
            return
        if self.device.type == "cuda":
            torch.cuda.set_device(self.device)
        distributed.init_process_group("nccl" if self.device.type == "cuda" else "gloo")
        try:
            yield
            distributed.barrier()
        finally:
            distributed.destroy_process_group()


def require_one_process() -> None:
    if Processes.find().count > 1:
        raise AlfaError("the face networks train in one process. Run this without torchrun.")
