"""Where the faces are in a frame, by the detector's graph that ships in the package."""

from dataclasses import dataclass

import cv2
import numpy as np

from alfa_runtime.arrays import Image
from alfa_runtime.backends import packaged_graph
from alfa_runtime.backends.session import Session
from alfa_runtime.face.landmarks import Crop

SEARCH_PX = 320
"""The graph's input is a square of this side, with the frame at its top left."""

_LEAST_SCORE = 0.3
_LARGER = 1.35


@dataclass(frozen=True)
class Candidate:
    """What may be a face. The landmark network, which sees it more sharply, has the last word."""

    crop: Crop
    score: float


class Detector:
    def __init__(self, graph: bytes | None = None) -> None:
        """The graph gives its best guesses, best first: a score, x, y, side and roll for each."""
        self._network = Session(graph or packaged_graph("detector"))

    def __call__(self, frame: Image) -> list[Candidate]:
        """Best first."""
        size = np.array(frame.shape[1::-1])
        width, height = small = np.maximum(size * SEARCH_PX // size.max(), 1)
        square = np.zeros((SEARCH_PX, SEARCH_PX, 3), np.uint8)
        # Each pixel is the mean of a few, at a cost that does not grow with the frame.
        if size.max() > 2 * SEARCH_PX:
            frame = cv2.resize(frame, (2 * width, 2 * height))
        square[:height, :width] = cv2.resize(frame, (width, height))

        (guesses,), scale = self._network(square), size / small
        found: list[Candidate] = []
        for score, x, y, side, roll in guesses[guesses[:, 0] > _LEAST_SCORE].tolist():
            crop = Crop((np.array([x, y]) + 0.5) * scale - 0.5, side * scale.min(), roll)
            # A better score may be of the lower half of this face, so a much larger guess stays.
            rivals = (each.crop for each in found if _LARGER * each.crop.side > crop.side)
            if not any(map(crop.overlaps, rivals)):
                found.append(Candidate(crop, score))
        return found
