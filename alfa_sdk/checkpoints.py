"""Other people's checkpoints: opening one safely, and telling whose it is."""

import pickle
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from alfa_runtime.errors import AlfaError

FORMATS = {
    "argaze": "query_tokens",
    "ptgaze": "fc.weight",
    "eth-xgaze": "gaze_fc.0.weight",
    "l2cs": "fc_yaw_gaze.weight",
    "mobilegaze": "fc_yaw.weight",
}
"""Each by a weight that only it has."""

_WRAPPERS = "model_state", "model_state_dict", "model", "state_dict"


def renamed(weights: Mapping[str, Tensor], rules: tuple[tuple[str, str], ...]) -> dict[str, Tensor]:
    found = {}
    for name, tensor in weights.items():
        for pattern, replacement in rules:
            name = re.sub(pattern, replacement, name)
        found[name] = tensor.float()
    return found


def open_checkpoint(path: Path, wanted: str | None) -> tuple[str, dict[str, Tensor], Any]:
    """Its format, its weights without DataParallel's prefix, and all that the file holds."""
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
    found = next((name for name, mark in FORMATS.items() if mark in weights), None)
    if found is None:
        raise foreign
    if wanted not in (None, found):
        raise AlfaError(f"{path} is a checkpoint of {found}, not {wanted}. Leave out --format.")
    return found, weights, content
