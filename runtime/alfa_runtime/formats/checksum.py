"""The `checksum` field of a model's, a profile's and a bundle's JSON.

It notices damage and edits. It is no signature: whoever can write the file can compute it.
"""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from alfa_runtime.common.base import Array, Record

_FIELD = "checksum"


def with_checksum(record: Record, tensors: Mapping[str, Array], indent: int | None = None) -> str:
    """The record as JSON, with the checksum of itself and the tensors."""
    fields = json.loads(record.model_dump_json())
    return json.dumps(fields | {_FIELD: _checksum(fields, tensors)}, indent=indent)


def verify_checksum(text: str | bytes, tensors: Mapping[str, Array]) -> tuple[str | bytes, bool]:
    """The JSON without its checksum, and whether it and the tensors are as they were sealed."""
    try:
        fields = dict(json.loads(text))
    except (TypeError, ValueError):
        return text, False
    stated = fields.pop(_FIELD, None)
    return json.dumps(fields), stated == _checksum(fields, tensors)


def _checksum(fields: Mapping[str, Any], tensors: Mapping[str, Array]) -> str:
    """Of the values, not of their spelling, which git and editors change."""
    layout = {name: [tensor.dtype.name, tensor.shape] for name, tensor in tensors.items()}
    digest = hashlib.sha256(json.dumps([fields, layout], sort_keys=True).encode())
    for name in sorted(tensors):
        digest.update(tensors[name].tobytes())
    return digest.hexdigest()
