"""Finds the faces in one picture: the detector proposes, and the landmark network confirms."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from alfa_runtime.backends import packaged_graph
from alfa_runtime.backends.onnx_runner import OnnxRunner
from alfa_runtime.backends.runner import Runner
from alfa_runtime.common.base import Array, Image
from alfa_runtime.geometry.head import Crop, transform_points

SEARCH_PX = 320
"""The graph's input is a square of this side, with the frame at its top left."""

_LEAST_SCORE = 0.3
_LARGER = 1.35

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
class Candidate:
    """A square that may hold a face, and the detector's score for it."""

    crop: Crop
    score: float


class Detector:
    def __init__(self, graph: bytes | None = None) -> None:
        """`graph` gives boxes, best first: a score, x, y, side and roll for each."""
        self._network = OnnxRunner(graph or packaged_graph("detector"))

    def __call__(self, frame: Image) -> list[Candidate]:
        """The squares that may hold a face, best first."""
        size = np.array(frame.shape[1::-1])
        width, height = small = np.maximum(size * SEARCH_PX // size.max(), 1)
        square = np.zeros((SEARCH_PX, SEARCH_PX, 3), np.uint8)
        # Each pixel is the mean of a few, at a cost that does not grow with the frame.
        if size.max() > 2 * SEARCH_PX:
            frame = cv2.resize(frame, (2 * width, 2 * height))
        square[:height, :width] = cv2.resize(frame, (width, height))

        (boxes,), scale = self._network(square), size / small
        found: list[Candidate] = []
        for score, x, y, side, roll in boxes[boxes[:, 0] > _LEAST_SCORE].tolist():
            crop = Crop((np.array([x, y]) + 0.5) * scale - 0.5, side * scale.min(), roll)
            # A better score may be of the lower half of this face, so a much larger guess stays.
            rivals = (each.crop for each in found if _LARGER * each.crop.side > crop.side)
            if not any(map(crop.overlaps, rivals)):
                found.append(Candidate(crop, score))
        return found


@dataclass(frozen=True)
class Detection:
    """A face that the landmark network has confirmed."""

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
    def __init__(self, landmarks: Runner | None = None) -> None:
        self._landmarks = landmarks or OnnxRunner(packaged_graph("landmarks"))
        self.detect = Detector()

    def __call__(self, frame: Image) -> list[Detection]:
        """The faces in a picture that has no history, largest first."""
        found = [face for each in self.detect(frame) if (face := self.confirm(frame, each))]
        found.sort(key=lambda detection: -detection.crop.side)
        return [
            detection
            for index, detection in enumerate(found)
            if not any(larger.crop.overlaps(detection.crop) for larger in found[:index])
        ]

    def confirm(self, frame: Image, candidate: Candidate) -> Detection | None:
        """The face that the detector has found, if the landmark network agrees."""
        if (face := self.refine(frame, candidate.crop, _HOPELESS_IF_NEW)) is None:
            return None
        against = (1 - candidate.score) * (1 - face.confidence)
        if candidate.score * face.confidence <= _LEAST_ODDS * against:
            return None
        # Once more, so that the landmarks depend less on where the detector put its square.
        return self.refine(frame, face.crop)

    def refine(self, frame: Image, crop: Crop, hopeless: float = _HOPELESS) -> Detection | None:
        """Run the landmarks from `crop`, moving it until it fits the face. None if there is none.

        The network sees a face in much that is none, and then wanders. So one that has left the
        crop, or whose eyes are outside the frame, does not count.
        """
        first = crop
        for _ in range(_PASSES):
            points, logits = self._landmarks(crop.cut(frame))
            detection = Detection(
                transform_points(points, crop.to_frame), *((1 + np.tanh(logits / 2)) / 2).tolist()
            )
            if detection.confidence < hopeless:
                return None
            fitted = detection.crop
            shift = math.dist(fitted.centre, crop.centre) + abs(fitted.side - crop.side) / 2
            if shift / crop.side + abs(fitted.roll - crop.roll) / 4 < _SETTLED:
                break
            crop = fitted
        height, width = frame.shape[:2]
        in_view = all(
            0 <= x < width and 0 <= y < height for x, y in detection.landmarks[:4].tolist()
        )
        return detection if detection.confidence > 0.5 and in_view and fitted.fits(first) else None
