"""Gaze drawn on a frame."""

import cv2
import numpy as np

from alfa_runtime.arrays import Image
from alfa_runtime.face.gaze import Face, FaceGaze

_ARROW_MM = 120
_BOX, _ARROW = (230, 230, 230), (60, 220, 255)


def draw_faces(frame: Image, faces: list[Face], tracker: FaceGaze) -> Image:
    """A copy of `frame` with each face's box, and an arrow from eyes that are open and visible."""
    picture, camera = frame.copy(), tracker.camera_for(frame)
    for face in faces:
        left, top, width, height = map(round, face.box)
        cv2.rectangle(picture, (left, top), (left + width, top + height), _BOX, 1)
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
