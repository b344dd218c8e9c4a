"""Atomic writes: a kill, a power cut or a full disk leaves the old file or folder whole."""

import ctypes
import os
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from errno import EDQUOT, EFBIG, ENOSPC
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from alfa_runtime.common.base import AlfaError, PathLike

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path, which replaces the file or folder `path` if the block succeeds."""
    final = Path(path).resolve()
    if final.exists() and not (final.is_file() or final.is_dir()):
        raise AlfaError(f"{path} is a device or a pipe. Give the name of a file to write.")
    final.parent.mkdir(parents=True, exist_ok=True)
    restore_folder(final)
    with disk_errors_for(path), scratch_beside(final) as scratch:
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
def unlinked(draft: Path, path: PathLike, ending: bytes = b"") -> Iterator[None]:
    """Unlink an open draft of `path` while it is written, and restore it with `ending` after.

    A process that is killed in a long stream then leaves nothing behind, except on Windows.
    """
    with disk_errors_for(path), draft.open("rb") as content:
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
def disk_errors_for(path: PathLike) -> Iterator[None]:
    """Make a full disk's error name the user's `path`, and not its temporary draft."""
    try:
        yield
    except OSError as error:
        if error.errno in (ENOSPC, EDQUOT, EFBIG) and not error.__cause__:
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


def write_file(path: PathLike, content: bytes) -> None:
    with atomic_path(path) as draft:
        draft.write_bytes(content)


def scratch_beside(final: Path) -> TemporaryDirectory[str]:
    """A temporary folder beside `final`. Those that killed processes left are removed first."""
    prefix = f".alfa-{zlib.crc32(os.fsencode(final.name)):08x}-"
    for left in final.parent.glob(f"{prefix}*"):
        writer = left.name.split("-")[2]
        if writer.isdecimal() and not psutil.pid_exists(int(writer)):
            shutil.rmtree(left, ignore_errors=True)
    return TemporaryDirectory(prefix=f"{prefix}{os.getpid()}-", dir=final.parent)


def flush(path: Path) -> None:
    """Waits until a file, or a folder's list of names, is on the disk."""
    if path.is_symlink():
        return
    if not path.is_dir():
        _fsync(path, os.O_RDWR if sys.platform == "win32" else os.O_RDONLY)
        return
    with suppress(OSError):  # Windows and some network drives cannot.
        _fsync(path, os.O_RDONLY)


def replace_folder(draft: Path, final: Path) -> None:
    """Swap a folder in: atomically on Linux, and elsewhere by way of a backup name."""
    if _exchange(draft, final):
        return
    final.rename(backup_path(final))
    try:
        draft.rename(final)
    finally:
        restore_folder(final)


def backup_path(folder: Path) -> Path:
    return folder.parent / f"{folder.name}.alfa-old"


def restore_folder(final: Path) -> None:
    """Finish an interrupted `replace_folder`: keep the new folder, or else restore the old."""
    if not os.path.isdir(backup_path(final)):  # noqa: PTH112  # Its name may be too long to exist.
        return
    if final.exists():
        shutil.rmtree(backup_path(final), ignore_errors=True)
    else:
        backup_path(final).rename(final)


def _exchange(one: Path, other: Path) -> bool:
    if sys.platform != "linux" or not hasattr(libc := ctypes.CDLL(None), "renameat2"):
        return False
    return not libc.renameat2(_AT_FDCWD, bytes(one), _AT_FDCWD, bytes(other), _RENAME_EXCHANGE)


def _fsync(path: Path, access: int) -> None:
    descriptor = os.open(path, access)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
