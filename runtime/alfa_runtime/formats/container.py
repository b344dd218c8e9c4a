"""Checksummed JSON, and the safetensors file that holds it with a model's or profile's tensors."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from alfa_runtime.common.atomic import write_file
from alfa_runtime.common.base import AlfaError, Array, PathLike, Record
from alfa_runtime.common.files import MOST_FILE_MB, MOST_TABLE_MB, check_length

Header = TypeVar("Header", bound=Record)

_FIELD = "checksum"


def write_tensors(path: PathLike, what: str, header: Record, tensors: Mapping[str, Array]) -> None:
    packed = {name: np.require(tensor, requirements="C") for name, tensor in tensors.items()}
    write_file(path, save(packed, {f"alfa_{what}": with_checksum(header, packed)}))


def read_tensors(
    path: PathLike, what: str, kind: type[Header], cure: str, *, header_only: bool = False
) -> tuple[Header, dict[str, Array]]:
    """Read and verify a "model" or "profile", as `what` says. `cure` ends each error."""
    try:
        check_length(path, MOST_TABLE_MB if what == "profile" else MOST_FILE_MB)
        with safe_open(path, "np") as file:
            header = (file.metadata() or {}).get(f"alfa_{what}")
            if header is None:
                raise AlfaError(f"{path} is not an Alfa {what}. {cure}")
            tensors = {} if header_only else {n: file.get_tensor(n) for n in file.keys()}  # noqa: SIM118
    except OSError as error:
        raise AlfaError(f"there is no {what} file to read at {path}. Check the path.") from error
    except (SafetensorError, TypeError) as error:
        raise AlfaError(f"{path} is cut off, or is not an Alfa {what}. {cure}") from error
    if not all(np.isfinite(tensor).all() for tensor in tensors.values()):
        raise AlfaError(f"{path} is damaged: some of its numbers are not finite. {cure}")
    fields, intact = verify_checksum(header, tensors)
    # Parsed first, so that a newer format is named as such.
    parsed = kind.parse(fields, path, cure)
    if not (intact or header_only):
        raise AlfaError(f"{path} is damaged or altered: its checksum is wrong. {cure}")
    return parsed, tensors


def with_checksum(record: Record, tensors: Mapping[str, Array], indent: int | None = None) -> str:
    """The record as JSON, with a checksum of itself and the tensors.

    That notices damage and edits. It is no signature: whoever can write the file can compute it.
    """
    fields = json.loads(record.model_dump_json())
    return json.dumps(fields | {_FIELD: _checksum(fields, tensors)}, indent=indent)


def verify_checksum(text: str | bytes, tensors: Mapping[str, Array]) -> tuple[str | bytes, bool]:
    """The JSON without its checksum, and whether that matches it and the tensors."""
    try:
        fields = dict(json.loads(text))
    except (TypeError, ValueError):
        return text, False
    stated = fields.pop(_FIELD, None)
    return json.dumps(fields), stated == _checksum(fields, tensors)


def _checksum(fields: Mapping[str, Any], tensors: Mapping[str, Array]) -> str:
    """SHA-256 of the values and not of their formatting, which git and editors change."""
    layout = {name: [tensor.dtype.name, tensor.shape] for name, tensor in tensors.items()}
    digest = hashlib.sha256(json.dumps([fields, layout], sort_keys=True).encode())
    for name in sorted(tensors):
        digest.update(tensors[name].tobytes())
    return digest.hexdigest()
