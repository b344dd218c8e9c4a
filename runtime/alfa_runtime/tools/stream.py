"""A whole source through a bundle of either kind, into a table and an overlay."""

from contextlib import ExitStack, closing
from pathlib import Path
from threading import Event

from alfa_runtime.common.base import Row
from alfa_runtime.common.overwrite import check_replaceable
from alfa_runtime.common.progress import progress_bar
from alfa_runtime.kinds import Rows
from alfa_runtime.sources import open_source
from alfa_runtime.sources.frame import FramesLost
from alfa_runtime.tools.sinks import overlay_writer, table


def stream(
    tracker: Rows, source: str, out: str, overlay: Path | None, stop: Event, force: bool = False
) -> tuple[int, int]:
    """Track a whole source into `out`. Returns the count of frames, and of those with gaze.

    `stop` ends it between two frames. The output so far is kept then, and if frames are lost.
    """
    if overlay:
        check_replaceable(overlay, "overlay", force, source=source)
    if out != "-":
        check_replaceable(out, "table", force)
    opened = open_source(source, tracker.gaze.camera, decode_ahead=True)
    frames = with_gaze = 0
    with ExitStack() as stack:
        stack.enter_context(closing(opened.frames))
        # No old file is replaced until every new one is whole, and on the disk.
        saves, draw = stack.enter_context(ExitStack()), None
        if overlay:
            single = opened.length == 1
            draw = stack.enter_context(overlay_writer(overlay, single, saves))
        write = stack.enter_context(
            table(out, ("frame", "time_s", *tracker.columns, "file"), saves)
        )
        try:
            for frame in progress_bar(opened.frames, "streaming", opened.length, show=out != "-"):
                rows = tracker.rows(frame)
                place: Row = {"frame": frames, "time_s": round(frame.time_s, 4), "file": frame.file}
                for row in rows or [{}]:
                    write(place | row)
                if draw:
                    draw(tracker.drawn(frame.image), frame.time_s)
                frames += 1
                with_gaze += any(tracker.gaze_column in row for row in rows)
                if stop.is_set():
                    break
        except FramesLost as lost:
            if not frames:
                raise
            stack.close()
            raise FramesLost(f"{lost} The output of its {frames} frames is kept.") from None
    return frames, with_gaze
