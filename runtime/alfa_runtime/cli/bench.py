from typing import Annotated

import typer

from alfa_runtime import bench as timing
from alfa_runtime.cli import shell

SourceOption = Annotated[str | None, typer.Option(help="What to stream; else a rendered face.")]
FramesOption = Annotated[int, typer.Option(min=1, help="How many frames to time.")]


def bench(
    bundle: shell.BundleArgument,
    source: SourceOption = None,
    frames: FramesOption = 300,
    backend: shell.BackendOption = "auto",
    as_json: shell.JsonOption = False,
) -> None:
    """Measure a bundle's speed and memory."""
    shell.show(timing.bench(bundle, source, frames, backend), as_json)
