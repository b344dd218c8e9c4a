"""Where a stream's results go: a table, and a picture or video. Files appear only when whole."""

import csv
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction
from pathlib import Path

import cv2

from alfa_runtime.common.atomic import atomic_path, disk_errors_for, unlinked, write_file
from alfa_runtime.common.base import AlfaError, Image, Row
from alfa_runtime.common.overwrite import signature
from alfa_runtime.sources.frame import USUAL_FPS
from alfa_runtime.sources.video import pyav

FrameWriter = Callable[[Image, float], object]
"""Takes a picture and its time in seconds."""

_TICKS = 90_000
"""A second."""
_H264 = {"preset": "ultrafast", "crf": "21", "g": "12"}
_PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff")


@contextmanager
def table(
    out: str, columns: Sequence[str], saves: ExitStack | None = None
) -> Iterator[Callable[[Row], object]]:
    """A writer of rows to a .csv or .jsonl file or, for "-", as CSV to standard output.

    With `saves`, the whole file takes its place only when that closes, together with the others.
    """
    suffix = ".csv" if out == "-" else Path(out).suffix.lower()
    if suffix not in (".csv", ".jsonl"):
        raise AlfaError(f"cannot write results to {out}. Use a .csv or .jsonl file, or -.")
    with ExitStack() as stack:
        file = sys.stdout
        if out != "-":
            draft = (saves or stack).enter_context(atomic_path(out))
            file = draft.open("w", encoding="utf-8", errors="replace", newline="")
            stack.enter_context(unlinked(draft, out))
            stack.enter_context(file)
        if suffix == ".jsonl":
            yield lambda row: print(
                json.dumps({name: row.get(name) for name in columns}), file=file
            )
            return
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)

        def write(row: Row) -> None:
            writer.writerow(_cell(row.get(name)) for name in columns)
            if out == "-":
                file.flush()

        yield write


def _cell(value: float | str | None) -> float | str | None:
    """Text that a spreadsheet would run as a formula is marked as text."""
    is_formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if is_formula else value


def write_photo(path: Path, image: Image, ending: bytes = b"") -> None:
    write_file(path, cv2.imencode(path.suffix, image)[1].tobytes() + ending)


@contextmanager
def overlay_writer(path: Path, single: bool, saves: ExitStack) -> Iterator[FrameWriter]:
    """Writes frames to an .mp4 file, or a `single` one to a photo. `saves` is as for `table`."""
    ending = signature("overlay", path)
    if path.suffix.lower() in _PICTURE_SUFFIXES and single:
        draft = saves.enter_context(atomic_path(path))
        yield lambda image, _: write_photo(draft, image, ending)
    elif path.suffix.lower() == ".mp4":
        with video_writer(path, saves, ending) as write, in_background(write) as hand_over:
            yield hand_over
    else:
        raise AlfaError(
            f"cannot write the overlay to {path}. Use .mp4 or, for one photo, .png or .jpg."
        )


@contextmanager
def video_writer(
    path: Path, saves: ExitStack | None = None, ending: bytes = b""
) -> Iterator[FrameWriter]:
    """Writes an .mp4 file that browsers play, at the first frame's size and each one's time."""
    av, tick = pyav(), Fraction(1, _TICKS)
    with ExitStack() as stack:
        draft = (saves or stack).enter_context(atomic_path(path))
        file = draft.open("wb")
        stack.enter_context(unlinked(draft, path, ending))
        stack.enter_context(file)
        container = av.open(file, "w", format="mp4")
        track = container.add_stream("h264", round(USUAL_FPS), _H264, time_base=tick)
        encoder, converter = track.codec_context, av.video.reformatter.VideoReformatter()
        last, step = None, round(_TICKS / USUAL_FPS)

        def encode(frame: object) -> None:
            with disk_errors_for(path):
                for packet in track.encode(frame):
                    packet.duration = step  # Only the last one's counts.
                    container.mux(packet)

        def write(image: Image, time_s: float) -> None:
            nonlocal last, step
            ticks = round(time_s * _TICKS)
            if last is None:
                # Its colour is stored for squares of four pixels.
                encoder.height, encoder.width = (side + side % 2 for side in image.shape[:2])
                encoder.colorspace = av.video.reformatter.Colorspace.ITU601
            else:
                step = max(ticks - last, 1)
            last = 0 if last is None else last + step
            image = _boxed(image, encoder.width, encoder.height)
            frame = converter.reformat(av.VideoFrame.from_ndarray(image, "bgr24"), format="yuv420p")
            frame.pts, frame.time_base = last, tick
            encode(frame)

        try:
            yield write
            if last is not None:
                encode(None)
        except BaseException:
            with suppress(OSError, av.FFmpegError):
                container.close()
            raise
        container.close()


@contextmanager
def in_background(write: FrameWriter) -> Iterator[FrameWriter]:
    """Run `write` on another thread, one frame behind. Do not change a frame once passed."""
    pending: list[Future[object]] = []

    def wait() -> None:
        if pending:
            pending.pop().result()

    with ThreadPoolExecutor(1, "alfa-overlay") as thread:

        def hand_over(image: Image, time_s: float) -> None:
            wait()
            pending.append(thread.submit(write, image, time_s))

        yield hand_over
        wait()


def _boxed(image: Image, width: int, height: int) -> Image:
    if image.shape[:2] == (height, width):
        return image
    scale = min(width / image.shape[1], height / image.shape[0])
    small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    spare = height - small.shape[0], width - small.shape[1]
    return cv2.copyMakeBorder(small, 0, spare[0], 0, spare[1], cv2.BORDER_CONSTANT)
