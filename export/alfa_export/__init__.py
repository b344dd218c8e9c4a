"""Turns a torch module into a bundle: ONNX, quantising, and the parity check."""

from alfa_export.face import FaceParts, export_face
from alfa_export.person import Slot
from alfa_export.trace import trace

__all__ = ["FaceParts", "Slot", "export_face", "trace"]
