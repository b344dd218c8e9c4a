from pathlib import Path
from typing import Annotated

import typer

from alfa_runtime import bench as timing
from alfa_runtime.bench_plot import plotter
from alfa_runtime.cli import shell
from alfa_runtime.errors import AlfaError

SourceOption = Annotated[str | None, typer.Option(help="What to stream; else a rendered face.")]
FramesOption = Annotated[int, typer.Option(min=1, help="How many frames to time.")]
PlotOption = Annotated[Path | None, typer.Option(help="F.png: latency and memory along it.")]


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
    shell.show(measure(bundle, source, frames, backend, plot, force), as_json)


def measure(
    bundle: Path, source: str | None, frames: int, backend: str, plot: Path | None, force: bool
) -> timing.Figures:
    if plot and source and plot.resolve() == Path(source).resolve():
        raise AlfaError(f"the plot would replace {source} itself. Give it another name.")
    draw = plot and plotter(plot, force)
    run = timing.bench(bundle, source, frames, backend)
    if draw:
        draw(run)
    return run.figures
