"""A whole source through a tracker, into a table and an overlay."""

import math
from contextlib import ExitStack, suppress
from pathlib import Path

from alfa_runtime.errors import AlfaError
from alfa_runtime.face.gaze import Face, FaceGaze
from alfa_runtime.face.overlay import draw_faces
from alfa_runtime.progress import progress_bar
from alfa_runtime.sinks import Row, film, table
from alfa_runtime.sources import Frame, open_source

COLUMNS = (
    "frame", "time_s", "face", "pitch_deg", "yaw_deg", "screen_x", "screen_y",
    "confidence", "blinking", "box_x", "box_y", "box_width", "box_height", "file",
)  # fmt: skip


def faces_in(frame: Frame, tracker: FaceGaze) -> list[Face]:
    if frame.file is not None:
        tracker.reset()
    return tracker(frame.image, frame.time_s)


def stream(tracker: FaceGaze, source: str, out: str, overlay: Path | None) -> tuple[int, int]:
    """Returns the count of frames, and of those with a face. Ctrl-C ends it, keeping the output."""
    if overlay and overlay.resolve() == Path(source).resolve():
        raise AlfaError(f"the overlay would replace {source} itself. Give it another name.")
    opened = open_source(source)
    frames = with_face = 0
    with ExitStack() as stack:
        draw = stack.enter_context(film(overlay, opened)) if overlay else None
        write = stack.enter_context(table(out, COLUMNS))
        stack.enter_context(suppress(KeyboardInterrupt))
        for frame in progress_bar(opened.frames, "streaming", opened.length, show=out != "-"):
            faces = faces_in(frame, tracker)
            place: Row = {"frame": frames, "time_s": round(frame.time_s, 4), "file": frame.file}
            for row in [_row(face) for face in faces] or [{}]:
                write(place | row)
            if draw:
                draw(draw_faces(frame.image, faces, tracker))
            frames, with_face = frames + 1, with_face + bool(faces)
    return frames, with_face


def _row(face: Face) -> Row:
    row: Row = {
        "face": face.track_id,
        "pitch_deg": round(math.degrees(face.pitch), 3),
        "yaw_deg": round(math.degrees(face.yaw), 3),
        "confidence": round(face.confidence, 3),
        "blinking": int(face.blinking),
    }
    row |= zip(("box_x", "box_y", "box_width", "box_height"), map(round, face.box), strict=True)
    if face.screen_point:
        row["screen_x"], row["screen_y"] = (round(share, 5) for share in face.screen_point)
    return row
