"""A face stream as rows of a table, and as pictures."""

import math

from alfa_runtime.arrays import Image
from alfa_runtime.face.gaze import Face, FaceGaze
from alfa_runtime.face.overlay import draw_faces
from alfa_runtime.sinks import Row
from alfa_runtime.sources import Frame

_BOX = ("box_x", "box_y", "box_width", "box_height")


class FaceRows:
    columns: tuple[str, ...] = (
        "face", "pitch_deg", "yaw_deg", "screen_x", "screen_y", "confidence", "blinking", *_BOX,
    )  # fmt: skip
    gaze_column = "pitch_deg"
    """Only a row with a gaze has it."""

    def __init__(self, gaze: FaceGaze) -> None:
        self.gaze = gaze
        self._last: list[Face] = []

    def rows(self, frame: Frame) -> list[Row]:
        """One for each face. A photo does not follow from the frame before it."""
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
    }
    row |= zip(_BOX, map(round, face.box), strict=True)
    if face.eyes_visible:
        row["pitch_deg"], row["yaw_deg"] = (
            round(math.degrees(a), 3) for a in (face.pitch, face.yaw)
        )
    if face.screen_point:
        row["screen_x"], row["screen_y"] = (round(share, 5) for share in face.screen_point)
    return row
