"""Finds the faces in one picture, and places their landmarks."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from alfa_runtime.arrays import Array, Image
from alfa_runtime.backends import packaged_graph
from alfa_runtime.backends.network import Network
from alfa_runtime.backends.session import Session
from alfa_runtime.face.detect import Candidate, Detector
from alfa_runtime.face.landmarks import Crop, moved

_PASSES = 3
_COVERED = 0.5
_HOPELESS, _HOPELESS_IF_NEW = 0.02, 0.9
"""A confidence below which no further pass is made."""
_LEAST_ODDS = 1000
"""For a new face: the detector's odds times the landmark network's. A room holds much that looks a
little like a face to one of them."""
_SETTLED = 0.04
"""A crop is good enough when the landmarks would move it by less than this share of its side."""


@dataclass(frozen=True)
class Sighting:
    landmarks: Array
    """(landmarks, 2) pixels."""
    confidence: float
    shut: float
    """The chance that the eyes are more than half shut."""
    covered: float = 0
    """The chance that something hides an eye. Not every landmark graph tells."""

    @property
    def eyes_visible(self) -> bool:
        return self.covered < _COVERED

    @cached_property
    def crop(self) -> Crop:
        return Crop.around(self.landmarks)


class FaceFinder:
    def __init__(self, landmarks: Network | None = None) -> None:
        self._landmarks = landmarks or Session(packaged_graph("landmarks"))
        self.detect = Detector()

    def __call__(self, frame: Image) -> list[Sighting]:
        """The faces in a picture that has no history, largest first."""
        found = [face for each in self.detect(frame) if (face := self.confirm(frame, each))]
        found.sort(key=lambda sighting: -sighting.crop.side)
        return [
            sighting
            for index, sighting in enumerate(found)
            if not any(larger.crop.overlaps(sighting.crop) for larger in found[:index])
        ]

    def confirm(self, frame: Image, candidate: Candidate) -> Sighting | None:
        """The face that the detector has found, if the landmark network agrees."""
        if (face := self.look(frame, candidate.crop, _HOPELESS_IF_NEW)) is None:
            return None
        against = (1 - candidate.score) * (1 - face.confidence)
        if candidate.score * face.confidence <= _LEAST_ODDS * against:
            return None
        # Once more, so that the landmarks depend less on where the detector put its square.
        return self.look(frame, face.crop)

    def look(self, frame: Image, crop: Crop, hopeless: float = _HOPELESS) -> Sighting | None:
        """The face in or near `crop`, following it until the crop fits.

        The network sees a face in much that is none, and then wanders. So one that has left the
        crop, or whose eyes are outside the frame, does not count.
        """
        first = crop
        for _ in range(_PASSES):
            points, logits = self._landmarks(crop.cut(frame))
            sighting = Sighting(
                moved(points, crop.to_frame), *((1 + np.tanh(logits / 2)) / 2).tolist()
            )
            if sighting.confidence < hopeless:
                return None
            fitted = sighting.crop
            shift = math.dist(fitted.centre, crop.centre) + abs(fitted.side - crop.side) / 2
            if shift / crop.side + abs(fitted.roll - crop.roll) / 4 < _SETTLED:
                break
            crop = fitted
        height, width = frame.shape[:2]
        in_view = all(
            0 <= x < width and 0 <= y < height for x, y in sighting.landmarks[:4].tolist()
        )
        return sighting if sighting.confidence > 0.5 and in_view and fitted.fits(first) else None
