"""Where a stream's results go: a table, and a picture or video. Files appear only when whole."""

import csv
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import cv2

from alfa_runtime.arrays import Image
from alfa_runtime.errors import AlfaError
from alfa_runtime.files import staged, unnamed, write_file
from alfa_runtime.replacing import signature
from alfa_runtime.sources.video import name_for_opencv, video_facts

Row = dict[str, float | str | None]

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
            draft = (saves or stack).enter_context(staged(out))
            file = draft.open("w", encoding="utf-8", errors="replace", newline="")
            stack.enter_context(unnamed(draft, out))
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
def overlay_writer(
    path: Path, fps: float, single: bool, saves: ExitStack
) -> Iterator[Callable[[Image], object]]:
    """Writes frames to an .mp4 file, or a `single` one to a photo. `saves` is as for `table`."""
    ending = signature("overlay", path)
    if path.suffix.lower() in _PICTURE_SUFFIXES and single:
        draft = saves.enter_context(staged(path))
        yield lambda image: write_photo(draft, image, ending)
    elif path.suffix.lower() == ".mp4":
        with film(path, fps, saves, ending) as write, behind(write) as hand_over:
            yield hand_over
    else:
        raise AlfaError(
            f"cannot write the overlay to {path}. Use .mp4 or, for one photo, .png or .jpg."
        )


@contextmanager
def film(
    path: Path, fps: float, saves: ExitStack | None = None, ending: bytes = b""
) -> Iterator[Callable[[Image], None]]:
    """Writes frames to an .mp4 file, at the first one's size."""
    writer = cv2.VideoWriter()
    size: list[int] = []
    written = 0
    with ExitStack() as stack:
        draft = (saves or stack).enter_context(staged(name_for_opencv(path)))
        with ExitStack() as writing:

            def write(image: Image) -> None:
                nonlocal written
                if not size:
                    size.extend(image.shape[1::-1])
                    if not writer.open(str(draft), cv2.VideoWriter.fourcc(*"mp4v"), fps, size):
                        raise AlfaError(f"cannot write a {size[0]} x {size[1]} video to {path}.")
                    writing.enter_context(unnamed(draft, path, ending))
                    writing.callback(writer.release)
                writer.write(_boxed(image, *size))
                written += 1

            yield write
        # OpenCV's writer says nothing when a write fails.
        if _frames_in(draft) != written:
            raise AlfaError(f"cannot write all of {path}. Check the space on the disk.")


@contextmanager
def behind(write: Callable[[Image], None]) -> Iterator[Callable[[Image], None]]:
    """`write` on a thread of its own, one frame behind the caller, who must not change it."""
    pending: list[Future[None]] = []

    def wait() -> None:
        if pending:
            pending.pop().result()

    with ThreadPoolExecutor(1, "alfa-overlay") as thread:

        def hand_over(image: Image) -> None:
            wait()
            pending.append(thread.submit(write, image))

        yield hand_over
        wait()


def _frames_in(video: Path) -> int | None:
    with suppress(AlfaError):
        return video_facts(video).frames
    return None


def _boxed(image: Image, width: int, height: int) -> Image:
    if image.shape[:2] == (height, width):
        return image
    scale = min(width / image.shape[1], height / image.shape[0])
    small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    spare = height - small.shape[0], width - small.shape[1]
    return cv2.copyMakeBorder(small, 0, spare[0], 0, spare[1], cv2.BORDER_CONSTANT)
