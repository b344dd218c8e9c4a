"""Builds a new bundle's TensorRT engines, and checks them if a GPU is here."""

import logging
from pathlib import Path

from alfa_runtime.backends import why_not_here
from alfa_runtime.backends.engines import builder_name, engine_for
from alfa_runtime.bundle import kind_of
from alfa_runtime.ego.bundle import EgoBundle
from alfa_runtime.errors import AlfaError
from alfa_runtime.face.bundle import FaceBundle

_log = logging.getLogger(__name__)


def build_engines(folder: Path) -> None:
    """The bundle may be for another machine, so it is no error if this one cannot build them."""
    try:
        builder = builder_name()
    except AlfaError as error:
        _log.warning("No engine was built, so the first run will build them. Here, %s", error)
        return
    obstacle = why_not_here("tensorrt")
    kind = FaceBundle if kind_of(folder) == "face" else EgoBundle
    bundle = kind(folder, "cpu" if obstacle else "tensorrt")
    for graph in bundle.manifest.graphs:
        engine_for(folder, graph, bundle.read(graph.file))
    if obstacle:
        _log.warning("The engines, built by %s, have not been run: %s", builder, obstacle)
    elif isinstance(bundle, FaceBundle):
        bundle.landmarks(), bundle.gaze()
    else:
        bundle.paced()
