"""Fits a gaze model to a person, and exports it as a bundle that `alfa_runtime` streams."""

from alfa_runtime import AlfaError, Camera, Profile, Report, Screen, Setup, __version__
from alfa_runtime.backends.runner import Graph, TensorSpec
from alfa_runtime.common.progress import Cancelled
from alfa_runtime.formats.manifest import Manifest, Parity, PersonFile
from alfa_sdk.data.embedded import SAMPLE
from alfa_sdk.personalizer import Personalizer

__all__ = [
    "SAMPLE", "AlfaError", "Camera", "Cancelled", "Graph", "Manifest", "Parity", "PersonFile",
    "Personalizer", "Profile", "Report", "Screen", "Setup", "TensorSpec", "__version__",
]  # fmt: skip
