"""Describes a bundle's files, writes its folder atomically, and builds its engines."""

import hashlib
import logging
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

import cv2
import numpy as np

from alfa_export.precision import ExportedGraph
from alfa_runtime.backends import why_not_here
from alfa_runtime.backends.runner import PERSON, Graph, Precision, TensorSpec
from alfa_runtime.backends.tensorrt_runner import ENGINES, builder_name, engine_for
from alfa_runtime.common.atomic import atomic_path, flush, scratch_beside, write_file
from alfa_runtime.common.base import AlfaError, Array
from alfa_runtime.common.files import MOST_SETTINGS_MB, read_file
from alfa_runtime.formats.bundle import person_bytes
from alfa_runtime.formats.container import with_checksum
from alfa_runtime.formats.manifest import MANIFEST, Manifest, PersonFile
from alfa_runtime.kinds import open_bundle

PERSON_FILE, _PROBES_FILE = "person.bin", "probes.png"

Units = Mapping[str, str]
"""What each tensor's values mean, by its name."""

_log = logging.getLogger(__name__)


def export_bundle[Described: Manifest](
    folder: Path, manifest: type[Described], chosen: ExportedGraph, person: Mapping[str, Array],
    probes: Array, units: Units, others: Mapping[str, bytes], **fields: object,
) -> Described:  # fmt: skip
    """Write the files and fields that every bundle has, with the model's `others` and `fields`."""
    contents = {
        **others,
        chosen.file: chosen.content,
        PERSON_FILE: person_bytes(person.values()),
        _PROBES_FILE: cv2.imencode(".png", np.concatenate(probes))[1].tobytes(),
    }
    tensors = _specs(person, (), units, "M in U (I + M) V")
    fields |= {"precision": chosen.precision, "parity": chosen.parity, "probes": _PROBES_FILE}
    fields |= {"person": PersonFile(file=PERSON_FILE, tensors=tensors), "sha256": hashes(contents)}
    write_bundle(folder, described := manifest.model_validate(fields), contents)
    return described


def describe_graph(
    file: str, precision: Precision, inputs: Mapping[str, Array], outputs: Mapping[str, Array],
    units: Units, state: dict[str, str] | None = None,
) -> Graph:  # fmt: skip
    """Describe a graph from unbatched examples of its tensors. One with no unit is state."""
    units = {PERSON: f"the content of {PERSON_FILE}", **units}
    ins, outs = (_specs(each, (1,), units, "state") for each in (inputs, outputs))
    return Graph(file=file, precision=precision, inputs=ins, outputs=outs, state=state or {})


def _specs(
    tensors: Mapping[str, Array], batch: tuple[int, ...], units: Units, other: str
) -> list[TensorSpec]:
    return [
        TensorSpec(
            name=n, shape=batch + each.shape, dtype=each.dtype.name, unit=units.get(n, other)
        )
        for n, each in tensors.items()
    ]


def foreign_files(folder: Path) -> list[Path]:
    """The user's own files in an earlier bundle. Any other occupied folder is refused."""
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
    files = {MANIFEST: with_checksum(manifest, {}, indent=1).encode(), **contents}
    if Path.cwd().is_relative_to(folder.resolve()) or os.path.ismount(folder):
        _write_inside(folder, files)
        return
    with atomic_path(folder) as draft:
        draft.mkdir()
        for path in _kept_beside(folder, files):
            if path.is_dir() and not path.is_symlink():
                shutil.copytree(path, draft / path.name, symlinks=True)
            else:
                shutil.copy2(path, draft / path.name, follow_symlinks=False)
        for name, content in files.items():
            (draft / name).write_bytes(content)


def _write_inside(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write into a folder that cannot be swapped: the working directory, or a mount point.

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
    others = foreign_files(folder)
    if taken := [path for path in others if path.name in files]:
        raise AlfaError(f"{taken[0]} would be lost: it is not the old bundle's. Move it away.")
    return others


def build_engines(folder: Path) -> None:
    """Build a new bundle's TensorRT engines, and check them if there is a GPU.

    The bundle may be for another machine, so it is no error if this one cannot build them.
    """
    try:
        builder = builder_name()
    except AlfaError as error:
        _log.warning("No engine was built, so the first run will build them. Here, %s", error)
        return
    obstacle = why_not_here("tensorrt")
    bundle = open_bundle(folder, "cpu" if obstacle else "tensorrt")
    for graph in bundle.manifest.graphs:
        engine_for(folder, graph, bundle.read(graph.file))
    if obstacle:
        _log.warning("The engines, built by %s, have not been run: %s", builder, obstacle)
    else:
        bundle.check_backend()
