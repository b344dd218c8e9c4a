"""Reading with a clear error, and writing so that nothing is ever half written."""

import json
import os
import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from errno import EDQUOT, EFBIG, ENOSPC
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import json5
import psutil

from alfa_runtime.disk import flush, replace_folder, restore_folder
from alfa_runtime.errors import AlfaError

PathLike = str | os.PathLike[str]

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
    """UTF-8, or the UTF-16 that Windows calls Unicode. A byte that is neither becomes U+FFFD."""
    content = read_file(path, most_mb)
    return content.decode(json.detect_encoding(content), "replace")


def read_fields(path: PathLike) -> dict[str, Any]:
    """A JSON object that a person wrote, comments and all, with its keys in lower case."""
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
    """For matching a column's or a key's name, so that "Time (s)" is time_s."""
    return re.sub(r"[\W_]", "", name).lower()


@contextmanager
def staged(path: PathLike) -> Iterator[Path]:
    """A place to build a file or a folder, which becomes `path` only if the block succeeds."""
    final = Path(path).resolve()
    if final.exists() and not (final.is_file() or final.is_dir()):
        raise AlfaError(f"{path} is a device or a pipe. Give the name of a file to write.")
    final.parent.mkdir(parents=True, exist_ok=True)
    restore_folder(final)
    with naming(path), scratch_beside(final) as scratch:
        draft = Path(scratch, final.name)
        yield draft
        for written in (*draft.rglob("*"), draft):
            flush(written)
        if final.is_dir() and not draft.is_dir():
            raise AlfaError(f"{path} is a folder. Give the name of a file to write.")
        if final.exists():
            shutil.copymode(final, draft)
        (replace_folder if final.is_dir() else os.replace)(draft, final)
        flush(final.parent)


@contextmanager
def unnamed(draft: Path, path: PathLike, ending: bytes = b"") -> Iterator[None]:
    """Takes its name from a draft of `path` that a writer has open, until the block succeeds.

    So a process that is killed in a long stream leaves none of it. Windows does not allow that.
    """
    with naming(path), draft.open("rb") as content:
        with suppress(PermissionError):
            draft.unlink()
        yield
        copy_it = not draft.exists()
        with draft.open("ab") as named:
            if copy_it:
                shutil.copyfileobj(content, named)
            named.write(ending)
        flush(draft)


@contextmanager
def naming(path: PathLike) -> Iterator[None]:
    """A full disk's error then names the user's file, and not a draft of it."""
    try:
        yield
    except OSError as error:
        if error.errno in (ENOSPC, EDQUOT, EFBIG) and not error.__cause__:
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


def write_file(path: PathLike, content: bytes) -> None:
    with staged(path) as draft:
        draft.write_bytes(content)


def scratch_beside(final: Path) -> TemporaryDirectory[str]:
    """First clears away what a process left when it was killed as it wrote the same path."""
    prefix = f".alfa-{zlib.crc32(os.fsencode(final.name)):08x}-"
    for left in final.parent.glob(f"{prefix}*"):
        writer = left.name.split("-")[2]
        if writer.isdecimal() and not psutil.pid_exists(int(writer)):
            shutil.rmtree(left, ignore_errors=True)
    return TemporaryDirectory(prefix=f"{prefix}{os.getpid()}-", dir=final.parent)
