"""A benchmark's latency and memory along its stream, as a picture."""

from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from alfa_runtime.bench import Run
from alfa_runtime.errors import AlfaError
from alfa_runtime.files import staged
from alfa_runtime.replacing import check_replaceable, signature


def plotter(path: Path, force: bool) -> Callable[[Run], None]:
    """What would stop the plot is refused now, and not after the run."""
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise AlfaError(f"cannot plot to {path}. Give a name that ends in .png, .svg or .pdf.")
    check_replaceable(path, "plot", force)
    if not find_spec("matplotlib"):
        raise AlfaError("a plot needs matplotlib. Run: pip install matplotlib")
    return lambda run: _plot(run, path)


def _plot(run: Run, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((8, 5), layout="constrained")
    latency, memory = figure.subplots(2, sharex=True)
    latency.set_title("{backend}, {precision}: {fps:.0f} FPS".format_map(run.figures))
    latency.plot(run.latency_ms, linewidth=0.6, label="each frame")
    for name, style in (("mean", "-"), ("p95", "--")):
        latency.axhline(run.figures[f"{name}_ms"], color="black", linestyle=style, label=name)
    for name, samples in run.memory_mb.items():
        memory.plot(np.linspace(0, len(run.latency_ms), len(samples)), samples, label=name)
    for axes, label in ((latency, "latency, ms"), (memory, "memory, MB")):
        axes.set(ylabel=label, ylim=(0, 1.2 * axes.dataLim.ymax))
        axes.legend(loc="lower right", ncols=3)
    memory.set_xlabel("frame")
    with staged(path) as draft:
        figure.savefig(draft)
        with draft.open("ab") as file:
            file.write(signature("plot", path))
