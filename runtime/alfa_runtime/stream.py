"""A whole source through a bundle of either kind, into a table and an overlay."""

from contextlib import ExitStack, suppress
from pathlib import Path

from alfa_runtime.bundle import kind_of
from alfa_runtime.ego.gaze import EgoGaze
from alfa_runtime.ego.rows import EgoRows
from alfa_runtime.errors import AlfaError
from alfa_runtime.face.gaze import FaceGaze
from alfa_runtime.face.rows import FaceRows
from alfa_runtime.files import PathLike
from alfa_runtime.progress import progress_bar
from alfa_runtime.sinks import Row, film, table
from alfa_runtime.sources import open_source

Rows = FaceRows | EgoRows


def open_rows(
    bundle: PathLike,
    backend: str,
    camera: PathLike | None = None,
    screen: PathLike | None = None,
    mirrored: bool = False,
    smooth: bool = True,
) -> Rows:
    if kind_of(bundle) == "face":
        gaze = FaceGaze(
            bundle, camera=camera, screen=screen, mirrored=mirrored, smooth=smooth, backend=backend
        )
        return FaceRows(gaze)
    if screen or mirrored:
        raise AlfaError(f"{bundle} holds the ego model. Leave out --screen and --mirrored.")
    return EgoRows(EgoGaze(bundle, camera=camera, backend=backend))


def stream(tracker: Rows, source: str, out: str, overlay: Path | None) -> tuple[int, int]:
    """Returns the count of frames, and of those with gaze. Ctrl-C ends it, keeping the output."""
    if overlay and overlay.resolve() == Path(source).resolve():
        raise AlfaError(f"the overlay would replace {source} itself. Give it another name.")
    opened = open_source(source)
    frames = with_gaze = 0
    with ExitStack() as stack:
        draw = (
            stack.enter_context(film(overlay, opened.fps, opened.length == 1)) if overlay else None
        )
        write = stack.enter_context(table(out, ("frame", "time_s", *tracker.columns, "file")))
        stack.enter_context(suppress(KeyboardInterrupt))
        for frame in progress_bar(opened.frames, "streaming", opened.length, show=out != "-"):
            rows = tracker.rows(frame)
            place: Row = {"frame": frames, "time_s": round(frame.time_s, 4), "file": frame.file}
            for row in rows or [{}]:
                write(place | row)
            if draw:
                draw(tracker.drawn(frame.image))
            frames, with_gaze = frames + 1, with_gaze + bool(rows)
    return frames, with_gaze
