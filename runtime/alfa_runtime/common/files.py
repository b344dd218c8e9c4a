"""Reading files, within a size limit and with a clear error."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import json5

from alfa_runtime.common.base import AlfaError, PathLike

MOST_SETTINGS_MB, MOST_TABLE_MB, MOST_FILE_MB = 1, 250, 2000
"""A camera, a screen or a manifest; a table or a profile; a model or a graph."""


@contextmanager
def opened(path: PathLike) -> Iterator[BinaryIO]:
    try:
        with Path(path).open("rb") as file:
            yield file
    except OSError as error:
        raise AlfaError(f"cannot read {path}: {error.strerror}. Check the path.") from error


def check_length(path: PathLike, most_mb: int) -> int:
    """The file's length in bytes, which is 0 for a pipe or a device."""
    if (length := Path(path).stat().st_size) > most_mb * 10**6:
        raise _too_long(path, most_mb)
    return length


def _too_long(path: PathLike, most_mb: int) -> AlfaError:
    return AlfaError(f"{path} is over {most_mb:,} MB, the most for its kind. Is it the right file?")


def read_file(path: PathLike, most_mb: int = MOST_FILE_MB) -> bytes:
    with opened(path) as file:
        content = file.read(check_length(path, most_mb) or most_mb * 10**6 + 1)
    if len(content) > most_mb * 10**6:
        raise _too_long(path, most_mb)
    return content


def read_text(path: PathLike, most_mb: int = MOST_TABLE_MB) -> str:
    """Read UTF-8 or UTF-16 text. A byte that cannot be decoded becomes U+FFFD."""
    content = read_file(path, most_mb)
    return content.decode(json.detect_encoding(content), "replace")


def read_fields(path: PathLike) -> dict[str, Any]:
    """Read a JSON object that may have comments, with its keys in lower case."""
    text = read_text(path, MOST_SETTINGS_MB)
    try:
        fields = json5.loads(text, allow_duplicate_keys=False)
    except (ValueError, RecursionError) as error:
        cause = " ".join(str(error).replace("<string>:", "line ").split())
        raise AlfaError(f"{path} is not valid JSON ({cause}). Correct it there.") from error
    if not isinstance(fields, dict):
        raise AlfaError(f"{path} must hold one JSON object, in braces.")
    return {key.strip().lower(): value for key, value in fields.items()}


def bare_name(name: str) -> str:
    """A name without case or punctuation, so that "Time (s)" matches time_s."""
    return re.sub(r"[\W_]", "", name).lower()
