"""One stage of supervised training, which survives being stopped."""

import math
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from time import monotonic

import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn

from alfa_runtime.errors import AlfaError
from alfa_runtime.files import write_file
from alfa_runtime.progress import progress_bar

_SAVE_EVERY_S = 60


@dataclass(frozen=True)
class Stage:
    name: str
    steps: int
    learning_rate: float


@contextmanager
def checkpoints_for(out: Path, run: str) -> Iterator[Path]:
    """A folder beside `out` that lasts until the run succeeds. `run` describes its settings."""
    folder = out.with_name(f"{out.name}.checkpoints")
    note = folder / "run.txt"
    if note.exists() and (earlier := note.read_text()) != run:
        raise AlfaError(f"{folder} is of another run ({earlier}). Repeat that one, or remove it.")
    write_file(note, run.encode())
    yield folder
    shutil.rmtree(folder)


def train_stage(
    model: nn.Module,
    stage: Stage,
    batch: Callable[[int], Sequence[Tensor]],
    loss: Callable[..., Tensor],
    checkpoints: Path,
) -> None:
    """Run AdamW on `loss(model, *batch(step))`, with a warm-up and a cosine decay.

    A checkpoint of this stage is taken up where it stopped. Batches depend on the step alone, so
    the result is the same as that of a run that never stopped.
    """
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    model.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.05, fused=True)
    path = checkpoints / f"{stage.name}.safetensors"
    first = _resume(path, model, optimiser) if path.exists() else 0
    # Without instructions for it, bfloat16 is slower than float32.
    half = device.type == "cuda" or torch.cpu._is_avx512_bf16_supported()
    warm_up, saved = 1 + stage.steps // 25, monotonic()

    for step in progress_bar(range(first, stage.steps), stage.name):
        share = min((step + 1) / warm_up, (1 + math.cos(math.pi * step / stage.steps)) / 2)
        optimiser.param_groups[0]["lr"] = stage.learning_rate * share
        with torch.autocast(device.type, torch.bfloat16, enabled=half):
            value = loss(model, *(tensor.to(device) for tensor in batch(step)))
        optimiser.zero_grad()
        value.backward()
        optimiser.step()
        if monotonic() - saved > _SAVE_EVERY_S or step + 1 == stage.steps:
            _save(path, model, optimiser, step + 1)
            saved = monotonic()
    model.cpu().eval()


def _save(path: Path, model: nn.Module, optimiser: torch.optim.Optimizer, steps: int) -> None:
    tensors = {**model.state_dict(), "steps": torch.tensor(steps)}
    for name, parameter in model.named_parameters():
        tensors |= {f"{name}/{key}": value for key, value in optimiser.state[parameter].items()}
    write_file(path, save({name: tensor.cpu().contiguous() for name, tensor in tensors.items()}))


def _resume(path: Path, model: nn.Module, optimiser: torch.optim.Optimizer) -> int:
    tensors = load_file(path)
    model.load_state_dict({name: tensors[name] for name in model.state_dict()})
    for name, parameter in model.named_parameters():
        # The fused optimiser needs its moments laid out as the parameter is.
        state = {
            key: torch.empty_like(parameter).copy_(tensors[f"{name}/{key}"])
            for key in ("exp_avg", "exp_avg_sq")
        }
        optimiser.state[parameter] = state | {"step": tensors[f"{name}/step"].to(parameter.device)}
    return int(tensors["steps"])
