"""Frames from a video, a photo, a folder of photos or a camera, one at a time."""

from alfa_runtime.sources.decode import read_photo
from alfa_runtime.sources.opening import frames_of, open_source
from alfa_runtime.sources.photos import PHOTO_SUFFIXES, is_photo, photos_in
from alfa_runtime.sources.source import Frame, FramesLost, Source
from alfa_runtime.sources.video import VideoFacts, open_video, video_facts

__all__ = [
    "PHOTO_SUFFIXES",
    "Frame",
    "FramesLost",
    "Source",
    "VideoFacts",
    "frames_of",
    "is_photo",
    "open_source",
    "open_video",
    "photos_in",
    "read_photo",
    "video_facts",
]
