"""The one rule for what may be replaced: an earlier output of the same kind, known by its content.

A name says nothing: gaze.csv may be a recording's labels, and gaze.mp4 the recording itself.
"""

import os
import re
import stat
from pathlib import Path
from typing import Literal

from alfa_runtime.common.base import AlfaError, PathLike
from alfa_runtime.common.files import opened

Output = Literal["profile", "model", "network", "table", "overlay", "plot", "page"]

NETWORK_PRODUCER = "alfa train"
"""What a trained ONNX graph states as its producer."""

_STARTS: dict[Output, bytes] = {
    "profile": rb'.{8}\{"__metadata__":\{"alfa_profile"',
    "model": rb'.{8}\{"__metadata__":\{"alfa_model"',
    "network": b".{4}" + NETWORK_PRODUCER.encode(),
    "table": rb"frame,time_s,(face,pitch_deg|x,y,confidence,direction_x),[\w,]+,file\r?\n"
    rb'|\{"frame": 0, "time_s": [^\n]*"(pitch_deg|direction_x)": [^\n]*"file": ',
}
"""The other kinds are pictures, videos and pages, which end with a signature."""
_ENOUGH_BYTES = 1024


def signature(kind: Output, path: Path) -> bytes:
    """The marker that ends an output of ours. Viewers ignore it, and editors drop it."""
    comment = f"<!-- alfa {kind} -->\n".encode()
    if path.suffix.lower() == ".mp4":
        return (8 + len(comment)).to_bytes(4, "big") + b"free" + comment
    return comment


def is_output(path: Path, kind: Output) -> bool:
    with opened(path) as file:
        if kind in _STARTS:
            return bool(re.match(_STARTS[kind], file.read(_ENOUGH_BYTES), re.DOTALL))
        file.seek(max(file.seek(0, os.SEEK_END) - _ENOUGH_BYTES, 0))
        return file.read().endswith(signature(kind, path))


def check_replaceable(
    path: PathLike,
    kind: Output,
    force: bool,
    option: str = "--force",
    *,
    source: PathLike | None = None,
) -> None:
    """Raises AlfaError if writing a `kind` at `path` would lose anything else.

    `option` is how the user sets `force`. `source` is an input, which even that cannot replace.
    """
    path = Path(path)
    if source and path.resolve() == Path(source).resolve():
        raise AlfaError(f"{source} would be lost: the {kind} would replace it. Give another name.")
    if force or not path.is_file():
        return
    status, cure = path.stat(), f"Give another name, or {option} to replace it."
    if not status.st_mode & stat.S_IWUSR:
        raise AlfaError(f"{path} is read-only. {cure}")
    if status.st_size and not is_output(path, kind):
        raise AlfaError(f"{path} would be lost: it is no {kind} that Alfa wrote. {cure}")
