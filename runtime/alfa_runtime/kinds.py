"""Opens a bundle of either kind. This is the runtime's one choice between face and ego."""

from typing import Any

from alfa_runtime.common.base import PathLike
from alfa_runtime.ego.bundle import EgoBundle
from alfa_runtime.ego.output import EgoRows
from alfa_runtime.face.bundle import FaceBundle
from alfa_runtime.face.output import FaceRows
from alfa_runtime.formats.bundle import Bundle, read_manifest
from alfa_runtime.formats.manifest import Kind, Manifest

Rows = FaceRows | EgoRows

_KINDS: dict[Kind, tuple[type[Bundle[Any]], type[Rows]]] = {
    "face": (FaceBundle, FaceRows),
    "ego": (EgoBundle, EgoRows),
}


def open_bundle(folder: PathLike, backend: str = "cpu") -> Bundle[Any]:
    """The bundle's files and graphs. No graph is loaded yet."""
    return _KINDS[read_manifest(folder, Manifest).kind][0](folder, backend)


def open_rows(folder: PathLike, **settings: Any) -> Rows:
    """Open its `FaceGaze` or `EgoGaze` with `settings`, wrapped to give a table's rows."""
    return _KINDS[read_manifest(folder, Manifest).kind][1](folder, **settings)
