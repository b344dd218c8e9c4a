"""Writes a bundle's folder, whole or not at all, and never over anything else."""

import hashlib
import shutil
from collections.abc import Mapping
from pathlib import Path

from alfa_runtime.backends.engines import ENGINES
from alfa_runtime.checksum import seal
from alfa_runtime.errors import AlfaError
from alfa_runtime.files import MOST_SETTINGS_MB, read_file, staged
from alfa_runtime.manifest import MANIFEST, Manifest


def others_in(folder: Path) -> list[Path]:
    """What a user has put beside an earlier bundle. Any other occupied place is refused."""
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return []
    try:
        # Its checksum is not asked for: an export is the cure for an altered bundle.
        manifest = Manifest.parse(read_file(folder / MANIFEST, MOST_SETTINGS_MB), folder, "")
    except AlfaError as error:
        raise AlfaError(
            f"{folder} is in use, and is not a bundle. Give a new or empty folder."
        ) from error
    own = {MANIFEST, *manifest.sha256}
    return [path for path in folder.iterdir() if path.name not in own and not path.match(ENGINES)]


def hashes(contents: Mapping[str, bytes]) -> dict[str, str]:
    return {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}


def write_bundle(folder: Path, manifest: Manifest, contents: Mapping[str, bytes]) -> None:
    with staged(folder) as draft:
        draft.mkdir()
        for path in others_in(folder):
            if path.name in contents:
                continue
            if path.is_dir() and not path.is_symlink():
                shutil.copytree(path, draft / path.name, symlinks=True)
            else:
                shutil.copy2(path, draft / path.name, follow_symlinks=False)
        for name, content in contents.items():
            (draft / name).write_bytes(content)
        (draft / MANIFEST).write_text(seal(manifest, {}, indent=1))
