from pathlib import Path
from typing import Annotated

import typer

from alfa_runtime.cli import shell
from alfa_runtime.stream import open_rows, stream


def run(
    bundle: shell.BundleArgument,
    source: Annotated[
        str, typer.Argument(help="A video, a photo, a folder, or a camera's number or address.")
    ],
    out: Annotated[str, typer.Option(help="F.csv, F.jsonl, or - for standard output.")] = "-",
    overlay: Annotated[Path | None, typer.Option(help="F.mp4, with the gaze drawn in.")] = None,
    profile: shell.ProfileOption = None,
    camera: shell.CameraOption = None,
    screen: shell.ScreenOption = None,
    mirrored: shell.MirroredOption = None,
    smooth: Annotated[
        bool, typer.Option(help="Face: steady the gaze, and hold it in a blink.")
    ] = True,
    backend: shell.BackendOption = "auto",
    force: shell.ForceOption = False,
) -> None:
    """Stream gaze from a video, a photo, a folder or a camera."""
    tracker = open_rows(bundle, backend, camera, screen, mirrored, smooth, profile)
    with tracker.gaze as gaze, shell.stop_request() as stop:
        frames, with_gaze = stream(tracker, source, out, overlay, stop, force)
    shell.say(f"{frames} frames, {with_gaze} with gaze ({gaze.backend}, {gaze.precision}).")
