"""Reading with a clear error, and writing so that nothing is ever half written."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from alfa_runtime.errors import AlfaError

PathLike = str | os.PathLike[str]


def read_file(path: PathLike) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise AlfaError(f"cannot read {path}: {error.strerror}. Check the path.") from error


def read_fields(path: PathLike) -> dict[str, Any]:
    """A JSON object that a person wrote, with its keys in lower case."""
    content = read_file(path)
    try:
        fields = json.loads(content)
    except ValueError as error:
        raise AlfaError(f"{path} is not valid JSON ({error}). Correct it there.") from error
    if not isinstance(fields, dict):
        raise AlfaError(f"{path} must hold one JSON object, in braces.")
    return {key.strip().lower(): value for key, value in fields.items()}


@contextmanager
def staged(path: PathLike) -> Iterator[Path]:
    """A place to build a file or a folder, which becomes `path` only if the block succeeds."""
    final = Path(path).resolve()
    if final.exists() and not (final.is_file() or final.is_dir()):
        raise AlfaError(f"{path} is a device or a pipe. Give the name of a file to write.")
    final.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".alfa-", dir=final.parent) as scratch:
        draft, old = Path(scratch, final.name), Path(scratch, f"{final.name}.old")
        yield draft
        if final.is_dir():
            if not draft.is_dir():
                raise AlfaError(f"{path} is a folder. Give the name of a file to write.")
            final.rename(old)
        try:
            draft.replace(final)
        except BaseException:
            if old.exists():
                old.rename(final)
            raise


def write_file(path: PathLike, content: bytes) -> None:
    with staged(path) as draft, draft.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
