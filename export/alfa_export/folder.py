"""Writes a bundle's folder, whole or not at all, and never over anything else."""

import hashlib
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from alfa_runtime.backends.engines import ENGINES
from alfa_runtime.checksum import seal
from alfa_runtime.disk import flush
from alfa_runtime.errors import AlfaError
from alfa_runtime.files import MOST_SETTINGS_MB, read_file, scratch_beside, staged, write_file
from alfa_runtime.manifest import MANIFEST, Manifest


def others_in(folder: Path) -> list[Path]:
    """What a user has put beside an earlier bundle. Any other occupied place is refused."""
    paths = [path for path in folder.glob("*") if not path.match(".alfa-*")]
    if not paths and not folder.is_file():
        return []
    try:
        # Its checksum is not asked for: an export is the cure for an altered bundle.
        manifest = Manifest.parse(read_file(folder / MANIFEST, MOST_SETTINGS_MB), folder, "")
    except AlfaError as error:
        raise AlfaError(
            f"{folder} is in use, and is not a bundle. Give a new or empty folder."
        ) from error
    own = {MANIFEST, *manifest.sha256}
    return [path for path in paths if path.name not in own and not path.match(ENGINES)]


def hashes(contents: Mapping[str, bytes]) -> dict[str, str]:
    return {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}


def write_bundle(folder: Path, manifest: Manifest, contents: Mapping[str, bytes]) -> None:
    files = {MANIFEST: seal(manifest, {}, indent=1).encode(), **contents}
    if Path.cwd().is_relative_to(folder.resolve()) or os.path.ismount(folder):
        _write_inside(folder, files)
        return
    with staged(folder) as draft:
        draft.mkdir()
        for path in _kept_beside(folder, files):
            if path.is_dir() and not path.is_symlink():
                shutil.copytree(path, draft / path.name, symlinks=True)
            else:
                shutil.copy2(path, draft / path.name, follow_symlinks=False)
        for name, content in files.items():
            (draft / name).write_bytes(content)


def _write_inside(folder: Path, files: Mapping[str, bytes]) -> None:
    """For a folder that must stay the same one, since a shell is in it or a disk is mounted there.

    Once all are whole, its files are replaced in turn. The manifest is first, so that after a kill
    between two of them its checksums tell, and the folder is still known as a bundle.
    """
    outdated = set(folder.iterdir()) - set(_kept_beside(folder, files))
    with scratch_beside(folder / MANIFEST) as scratch:
        for name, content in files.items():
            write_file(Path(scratch, name), content)
        for name in files:
            Path(scratch, name).replace(folder / name)
    for path in outdated:
        if path.name not in files and not path.is_dir():
            path.unlink(missing_ok=True)
    flush(folder)


def _kept_beside(folder: Path, files: Mapping[str, bytes]) -> list[Path]:
    others = others_in(folder)
    if taken := [path for path in others if path.name in files]:
        raise AlfaError(f"{taken[0]} would be lost: it is not the old bundle's. Move it away.")
    return others
