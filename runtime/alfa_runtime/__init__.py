"""Streams gaze from an exported bundle. It never imports torch."""

from alfa_runtime.camera import Camera
from alfa_runtime.ego.gaze import EgoGaze, Gaze
from alfa_runtime.errors import AlfaError
from alfa_runtime.face.gaze import Face, FaceGaze
from alfa_runtime.profile import Profile, Report
from alfa_runtime.screen import Screen
from alfa_runtime.setup import Setup
from alfa_runtime.sources import Frame, frames_of

__all__ = [
    "AlfaError",
    "Camera",
    "EgoGaze",
    "Face",
    "FaceGaze",
    "Frame",
    "Gaze",
    "Profile",
    "Report",
    "Screen",
    "Setup",
    "frames_of",
]
