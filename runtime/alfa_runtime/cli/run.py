from pathlib import Path
from typing import Annotated

import typer

from alfa_runtime.cli import shell
from alfa_runtime.face.gaze import FaceGaze
from alfa_runtime.stream import stream


def run(
    bundle: shell.BundleArgument,
    source: Annotated[str, typer.Argument(help="A video, a photo, a folder or a camera's number.")],
    out: Annotated[str, typer.Option(help="F.csv, F.jsonl, or - for standard output.")] = "-",
    overlay: Annotated[Path | None, typer.Option(help="F.mp4, with the gaze drawn in.")] = None,
    profile: shell.ProfileOption = None,
    camera: shell.CameraOption = None,
    screen: shell.ScreenOption = None,
    mirrored: shell.MirroredOption = False,
    backend: shell.BackendOption = "auto",
) -> None:
    """Stream gaze from a video, a photo, a folder or a camera."""
    with FaceGaze(
        bundle, camera=camera, screen=screen, mirrored=mirrored, backend=backend
    ) as tracker:
        if profile:
            tracker.use_profile(profile)
        frames, with_face = stream(tracker, source, out, overlay)
    shell.say(f"{frames} frames, {with_face} with a face ({tracker.backend}, {tracker.precision}).")
