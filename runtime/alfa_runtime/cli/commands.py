"""`run`, `bench` and `doctor`."""

from importlib.metadata import packages_distributions, version
from pathlib import Path
from typing import Annotated

import typer

from alfa_runtime.backends import why_not_here
from alfa_runtime.backends.tensorrt_runner import builder_name
from alfa_runtime.cli import shell
from alfa_runtime.common.base import AlfaError
from alfa_runtime.kinds import open_rows
from alfa_runtime.tools import bench as timing
from alfa_runtime.tools.stream import stream

SourceOption = Annotated[str | None, typer.Option(help="What to stream; else a rendered face.")]
FramesOption = Annotated[int, typer.Option(min=1, help="How many frames to time.")]
PlotOption = Annotated[Path | None, typer.Option(help="F.png: latency and memory along it.")]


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
    tracker = open_rows(
        bundle, profile=profile, camera=camera, screen=screen, mirrored=mirrored, smooth=smooth,
        backend=backend,
    )  # fmt: skip
    with tracker.gaze as gaze, shell.stop_request() as stop:
        frames, with_gaze = stream(tracker, source, out, overlay, stop, force)
    shell.say(f"{frames} frames, {with_gaze} with gaze ({gaze.backend}, {gaze.precision}).")


def bench(
    bundle: shell.BundleArgument,
    source: SourceOption = None,
    frames: FramesOption = 300,
    backend: shell.BackendOption = "auto",
    plot: PlotOption = None,
    as_json: shell.JsonOption = False,
    force: shell.ForceOption = False,
) -> None:
    """Measure a bundle's speed and memory."""
    shell.show(timing.bench(bundle, source, frames, backend, plot, force), as_json)


def doctor() -> None:
    """Say what works on this machine, and what to install."""
    owners = sorted(set(packages_distributions().get("onnxruntime", [])))
    rows = {}
    for backend in ("cpu", "cuda"):
        if len(owners) > 1:
            both = " and ".join(owners)
            rows[backend] = f"unsafe: {both} overwrite each other. Remove both, then install one."
        elif reason := why_not_here(backend):
            rows[backend] = f"no: {reason}"
        else:
            rows[backend] = f"works: {', '.join(f'{name} {version(name)}' for name in owners)}"
    reason = why_not_here("tensorrt")
    rows["tensorrt"] = f"no: {reason}" if reason else f"works: {builder_name()}"
    findings = {f"{backend} backend": text for backend, text in rows.items()}
    try:
        findings["engine builder"] = builder_name()
    except AlfaError as error:
        findings["engine builder"] = f"no: {error}"
    shell.show(findings, as_json=False)
