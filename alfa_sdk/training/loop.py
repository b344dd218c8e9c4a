"""The training loop, which resumes from its own checkpoints."""

import math
import os
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from time import monotonic

import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.optim import Optimizer
from torch.optim.swa_utils import AveragedModel
from torch.utils.data import DataLoader

from alfa_runtime.common.atomic import write_file
from alfa_runtime.common.base import AlfaError
from alfa_runtime.common.progress import progress_bar
from alfa_sdk.adapter import tuned
from alfa_sdk.training.devices import Processes, fast_precision

_SAVE_EVERY_S = 60
_AVERAGE = "average/"


@dataclass(frozen=True)
class Stage:
    name: str
    steps: int
    learning_rate: float
    averaged: int = 0
    """The result is the mean of the weights after each of this many last steps. The rate stops
    short of zero by as many, since weights that no longer move have nothing to average."""


@contextmanager
def checkpoints_for(out: Path, run: str) -> Iterator[Path]:
    """A folder beside `out` that lasts until the run succeeds. `run` describes its settings."""
    folder = out.with_name(f"{out.name}.checkpoints")
    note = folder / "run.txt"
    if note.exists() and note.read_text() != run:
        raise AlfaError(
            f"{folder} is of another run (see its run.txt). Repeat that one, or remove it."
        )
    if first := Processes.find().first:
        write_file(note, run.encode())
    yield folder
    if first:
        shutil.rmtree(folder)


class Objective(nn.Module):
    """A loss as one forward pass, as DistributedDataParallel and functional_call need it."""

    def __init__(self, model: nn.Module, loss: Callable[..., Tensor]) -> None:
        super().__init__()
        self.model, self._loss = model, loss

    def forward(self, *batch: Tensor) -> Tensor:
        return self._loss(self.model, *batch)


def train_stage(
    model: nn.Module,
    stage: Stage,
    batch: Callable[[int], Sequence[Tensor]],
    loss: Callable[..., Tensor],
    checkpoints: Path,
) -> None:
    """Run AdamW on `loss(model, *batch(number))`, with a warm-up and a cosine decay.

    Each process takes its own numbers. A checkpoint of this stage is taken up where it stopped;
    batches and dropout depend on their number alone, so the result is that of an unbroken run.
    """
    processes = Processes.find()
    device = processes.device
    model.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(tuned(model).values(), weight_decay=0.05, fused=True)
    path = checkpoints / f"{stage.name}.safetensors"
    average = AveragedModel(model, use_buffers=True) if stage.averaged else None
    first = _resume(path, model, optimiser, average) if path.exists() else 0
    warm_up, saved = 1 + stage.steps // 25, monotonic()
    numbers = range(processes.rank, stage.steps * processes.count, processes.count)[first:]
    workers = _workers(processes)
    batches: DataLoader[Sequence[Tensor]] = DataLoader(
        numbers,  # type: ignore[arg-type]
        batch_size=None,
        collate_fn=batch,  # type: ignore[arg-type]
        num_workers=workers,
        multiprocessing_context="fork" if workers else None,
    )

    with processes.joined():
        objective: nn.Module = Objective(model, loss)
        if processes.count > 1:
            objective = DistributedDataParallel(objective, broadcast_buffers=False)
        shown = progress_bar(batches, stage.name, show=processes.first)
        for step, tensors in enumerate(shown, first):
            torch.manual_seed(numbers[step - first])
            decay = (1 + math.cos(math.pi * step / (stage.steps + stage.averaged))) / 2
            optimiser.param_groups[0]["lr"] = stage.learning_rate * min((step + 1) / warm_up, decay)
            with fast_precision(device):
                value = objective(*(tensor.to(device) for tensor in tensors))
            optimiser.zero_grad()
            value.backward()
            optimiser.step()
            if average and step >= stage.steps - stage.averaged:
                average.update_parameters(model)
            if processes.first and (monotonic() - saved > _SAVE_EVERY_S or step + 1 == stage.steps):
                _save(path, model, optimiser, average, step + 1)
                saved = monotonic()
    if average:
        model.load_state_dict(average.module.state_dict())
    model.cpu().eval()
    if not all(parameter.isfinite().all() for parameter in model.parameters()):
        raise AlfaError(
            f"the training diverged. Remove {checkpoints}, and lower the learning rate."
        )


def _workers(processes: Processes) -> int:
    """How many processes make batches. A GPU would wait without; a CPU needs its cores.

    They must be forked, as batch functions hold open files and cannot be pickled.
    """
    if processes.device.type != "cuda" or sys.platform != "linux":
        return 0
    return min((os.cpu_count() or 1) // processes.count, 12)


def _save(
    path: Path, model: nn.Module, optimiser: Optimizer, average: nn.Module | None, steps: int
) -> None:
    tensors = {**model.state_dict(), "steps": torch.tensor(steps)}
    tensors |= average.state_dict(prefix=_AVERAGE) if average else {}
    for name, parameter in tuned(model).items():
        tensors |= {f"{name}/{key}": value for key, value in optimiser.state[parameter].items()}
    write_file(path, save({name: tensor.cpu().contiguous() for name, tensor in tensors.items()}))


def _resume(path: Path, model: nn.Module, optimiser: Optimizer, average: nn.Module | None) -> int:
    """Returns how many steps are done."""
    tensors = load_file(path)
    model.load_state_dict({name: tensors[name] for name in model.state_dict()})
    for name, parameter in tuned(model).items():
        # The fused optimiser needs its moments laid out as the parameter is.
        state = {
            key: torch.empty_like(parameter).copy_(tensors[f"{name}/{key}"])
            for key in ("exp_avg", "exp_avg_sq")
        }
        optimiser.state[parameter] = state | {"step": tensors[f"{name}/step"].to(parameter.device)}
    if average:
        own = {n.removeprefix(_AVERAGE): t for n, t in tensors.items() if n.startswith(_AVERAGE)}
        average.load_state_dict(own, strict=False)
    return int(tensors["steps"])
