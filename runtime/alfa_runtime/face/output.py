"""A face stream as rows of a table, and as pictures."""

import math
from typing import Any

import cv2
import numpy as np

from alfa_runtime.common.base import Image, PathLike, Row
from alfa_runtime.face.gaze import Face, FaceGaze
from alfa_runtime.geometry.angles import head_angles
from alfa_runtime.sources import Frame

_BOX = ("box_x", "box_y", "box_width", "box_height")
_HEAD_PLACE = ("head_x_mm", "head_y_mm", "head_z_mm")
_HEAD_TURN = ("head_pitch_deg", "head_yaw_deg", "head_roll_deg")

_ARROW_MM = 120
_BOX_COLOUR, _ARROW = (230, 230, 230), (60, 220, 255)


class FaceRows:
    columns: tuple[str, ...] = (
        "face", "pitch_deg", "yaw_deg", "screen_x", "screen_y", "confidence", "blinking", *_BOX,
        "fixating", *_HEAD_PLACE, *_HEAD_TURN,
    )  # fmt: skip
    gaze_column = "pitch_deg"
    """Only a row with a gaze has it."""

    def __init__(self, bundle: PathLike, **settings: Any) -> None:
        self.gaze = FaceGaze(bundle, **settings)
        self._last: list[Face] = []

    def rows(self, frame: Frame) -> list[Row]:
        """Track a frame, and return a row for each face. Each photo starts afresh."""
        if frame.file is not None:
            self.gaze.reset()
        self._last = self.gaze(frame.image, frame.time_s)
        return [_row(face) for face in self._last]

    def drawn(self, image: Image) -> Image:
        return draw_faces(image, self._last, self.gaze)


def _row(face: Face) -> Row:
    row: Row = {
        "face": face.track_id,
        "confidence": round(face.confidence, 3),
        "blinking": int(face.blinking),
        "fixating": int(face.fixating),
    }
    row |= zip(_BOX, map(round, face.box), strict=True)
    row |= zip(_HEAD_PLACE, face.origin.round(1).tolist(), strict=True)
    row |= zip(
        _HEAD_TURN, np.degrees(head_angles(face.head_rotation)).round(2).tolist(), strict=True
    )
    if face.eyes_visible:
        row["pitch_deg"], row["yaw_deg"] = (
            round(math.degrees(a), 3) for a in (face.pitch, face.yaw)
        )
    if face.screen_point:
        row["screen_x"], row["screen_y"] = (round(share, 5) for share in face.screen_point)
    return row


def draw_faces(frame: Image, faces: list[Face], tracker: FaceGaze) -> Image:
    """A copy of `frame` with each face's box, and an arrow from eyes that are open and visible."""
    picture, camera = frame.copy(), tracker.camera_for(frame)
    for face in faces:
        left, top, width, height = map(round, face.box)
        cv2.rectangle(picture, (left, top), (left + width, top + height), _BOX_COLOUR, 1)
        if face.blinking or not face.eyes_visible:
            continue
        # The ray as this camera sees it: it shrinks to a dot when the person looks into the lens.
        sideways = face.direction[:2] - face.direction[2] * face.origin[:2] / face.origin[2]
        reach = (
            sideways * _ARROW_MM * camera.fx / face.origin[2] * (-1 if tracker.mirrored else 1, 1)
        )
        eyes = face.landmarks[:4].mean(0)
        start, end = np.round([eyes, eyes + reach]).astype(int).tolist()
        thickness = max(2, width // 70)
        cv2.circle(picture, start, thickness + 1, _ARROW, -1, cv2.LINE_AA)
        cv2.arrowedLine(picture, start, end, _ARROW, thickness, cv2.LINE_AA, tipLength=0.2)
    return picture
