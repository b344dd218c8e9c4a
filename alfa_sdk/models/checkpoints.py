"""Other people's checkpoints: opening one safely, and telling whose it is."""

import pickle
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from alfa_runtime.common.base import AlfaError
from alfa_runtime.formats.manifest import Kind

FORMATS: dict[str, tuple[Kind, str]] = {
    "argaze": ("ego", "query_tokens"),
    "ptgaze": ("face", "fc.weight"),
    "eth-xgaze": ("face", "gaze_fc.0.weight"),
    "l2cs": ("face", "fc_yaw_gaze.weight"),
    "mobilegaze": ("face", "fc_yaw.weight"),
}
"""Each format's kind of model, and a weight that only it has."""

_WRAPPERS = "model_state", "model_state_dict", "model", "state_dict"


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    format: str
    kind: Kind
    weights: dict[str, Tensor]
    """Without DataParallel's prefix."""
    content: Any
    """All that the file holds."""


def renamed(weights: Mapping[str, Tensor], rules: tuple[tuple[str, str], ...]) -> dict[str, Tensor]:
    found = {}
    for name, tensor in weights.items():
        for pattern, replacement in rules:
            name = re.sub(pattern, replacement, name)
        found[name] = tensor.float()
    return found


def open_checkpoint(path: Path, wanted: str | None) -> Checkpoint:
    """Read a checkpoint safely, and tell its format. `wanted` is one to insist on."""
    names = ", ".join(FORMATS)
    if wanted and wanted not in FORMATS:
        raise AlfaError(f"there is no format called {wanted}. Use {names}.")
    if not path.is_file():
        raise AlfaError(f"there is no file at {path}. Check the path.")
    foreign = AlfaError(
        f"{path} is cut off, or is not a checkpoint of {wanted or names}. Download it again."
    )
    try:
        safe = path.suffix.lower() == ".safetensors"
        content: Any = load_file(path) if safe else torch.load(path, "cpu", weights_only=True)
        state = next((content[key] for key in _WRAPPERS if key in content), content)
        weights = renamed(state, ((r"(^|(?<=\.))module\.", ""),))
    except (
        AttributeError, EOFError, LookupError, OSError, RuntimeError, TypeError, ValueError,
        SafetensorError, pickle.UnpicklingError,
    ) as error:  # fmt: skip
        raise foreign from error
    found = next((name for name, (_, mark) in FORMATS.items() if mark in weights), None)
    if found is None:
        raise foreign
    if wanted not in (None, found):
        raise AlfaError(f"{path} is a checkpoint of {found}, not {wanted}. Leave out --format.")
    return Checkpoint(path, found, FORMATS[found][0], weights, content)
