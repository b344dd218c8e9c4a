"""Streams gaze, and fits it to a person. It never imports torch."""

from alfa_runtime.common.base import AlfaError
from alfa_runtime.common.progress import Cancelled
from alfa_runtime.ego.gaze import EgoGaze, Gaze
from alfa_runtime.face.calibration import Calibration, Target
from alfa_runtime.face.gaze import Face, FaceGaze
from alfa_runtime.formats.profile import Profile, Report, Setup
from alfa_runtime.geometry.camera import Camera
from alfa_runtime.geometry.screen import Screen
from alfa_runtime.sources import frames_of
from alfa_runtime.sources.frame import Frame

__version__ = "0.2.0"

__all__ = [
    "AlfaError",
    "Calibration",
    "Camera",
    "Cancelled",
    "EgoGaze",
    "Face",
    "FaceGaze",
    "Frame",
    "Gaze",
    "Profile",
    "Report",
    "Screen",
    "Setup",
    "Target",
    "frames_of",
]
