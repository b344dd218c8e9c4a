"""How fast a bundle streams, and in how much memory."""

import logging
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from importlib.util import find_spec
from itertools import islice, repeat
from pathlib import Path
from time import perf_counter

import numpy as np
import psutil

from alfa_runtime.backends.runner import Runner
from alfa_runtime.common.atomic import atomic_path
from alfa_runtime.common.base import AlfaError, Array, Figures, Image, PathLike
from alfa_runtime.common.overwrite import check_replaceable, signature
from alfa_runtime.kinds import open_bundle, open_rows
from alfa_runtime.sources import Frame, open_source, read_photo

WARM_UP = 100
"""Frames. The face detector runs once a second, and its first few runs grow the heap."""
_SAMPLES = 50

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    figures: Figures
    latency_ms: Array
    """Of each frame."""
    memory_mb: dict[str, Array]
    """Samples that are evenly spaced along the stream: of the process, and of the GPU."""


def bench(
    bundle: PathLike, source: str | None, frames: int, backend: str, plot: Path | None, force: bool
) -> Figures:
    """Measure a bundle and, given `plot`, draw the run. A bad `plot` is refused first."""
    if plot:
        if plot.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise AlfaError(f"cannot plot to {plot}. Give a name that ends in .png, .svg or .pdf.")
        check_replaceable(plot, "plot", force, source=source)
        if not find_spec("matplotlib"):  # Imported later, to stay out of the memory's figures.
            raise AlfaError("a plot needs matplotlib. Run: pip install matplotlib")
    run = _measure(bundle, source, frames, backend)
    if plot:
        _plot(run, plot)
    return run.figures


def _measure(bundle: PathLike, source: str | None, frames: int, backend: str) -> Run:
    """Time whole frames, from pixels in memory to gaze, and then the gaze network alone.

    A call returns only once its result is on the host, so no GPU's work goes uncounted.
    """
    process, idle_mb, start = psutil.Process(), gpu_used_mb(), perf_counter()
    tracker = open_rows(bundle, backend=backend)
    startup_s, backend = perf_counter() - start, tracker.gaze.backend
    gauges = {"process": lambda: process.memory_info().rss / 1e6}
    if backend != "cpu" and idle_mb is not None:
        gauges["GPU"] = lambda: (gpu_used_mb() or 0) - idle_mb
    elif backend != "cpu":
        _log.warning("GPU memory is not measured. To measure it, run: pip install nvidia-ml-py")
    supply = _endless(source)
    for frame in islice(supply, WARM_UP):
        tracker.rows(frame)

    times_ms, results = np.zeros(frames), 0
    samples = [[gauge() for gauge in gauges.values()]]
    for part in np.array_split(np.arange(frames), min(frames, _SAMPLES)):
        for index, frame in zip(part, supply, strict=False):
            start = perf_counter()
            results += len(tracker.rows(frame))
            times_ms[index] = 1000 * (perf_counter() - start)
        samples.append([gauge() for gauge in gauges.values()])
    memory_mb = dict(zip(gauges, np.array(samples).T, strict=True))
    tracker.gaze.close()

    opened = open_bundle(bundle, backend)
    parity, network, probe = opened.manifest.parity, opened.gaze_runner(), opened.probes()[0]
    figures: Figures = {
        "backend": backend,
        "precision": tracker.gaze.precision,
        "frames": frames,
        "answers_a_frame": results / frames,
        **latency_figures(times_ms),
        "startup_ms": 1000 * startup_s,
        "memory_mb": float(memory_mb["process"][-1]),
        "memory_growth_mb": float(memory_mb["process"][-1] - memory_mb["process"][0]),
        "gpu_allocated_mb": network.gpu_bytes and network.gpu_bytes / 1e6,
        "gpu_reserved_mb": float(memory_mb["GPU"].max()) if "GPU" in memory_mb else None,
        "network_ms": median_ms({"network": partial(step, network, probe)})["network"],
        f"parity_{parity.unit}": parity.mean,
    }
    return Run(figures, times_ms, memory_mb)


def latency_figures(times_ms: Array) -> dict[str, float]:
    return {
        "fps": float(1000 / times_ms.mean()),
        "mean_ms": float(times_ms.mean()),
        "p95_ms": float(np.percentile(times_ms, 95)),
        "p99_ms": float(np.percentile(times_ms, 99)),
    }


def step(network: Runner, picture: Array) -> None:
    network(picture)
    network.advance()


def median_ms(
    jobs: Mapping[str, Callable[[], object]], rounds: int = 5, repeats: int = 20
) -> dict[str, float]:
    """Each job's median time. The jobs are interleaved, so that noise affects all alike."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            job()
            for _ in range(repeats):
                start = perf_counter()
                job()
                times[name].append(perf_counter() - start)
    return {name: 1000 * float(np.median(each)) for name, each in times.items()}


def gpu_used_mb() -> float | None:
    """Memory in use on every GPU, by every process. None with no GPU, or without nvidia-ml-py."""
    if not find_spec("pynvml"):
        return None
    import pynvml

    try:
        pynvml.nvmlInit()
        try:
            gpus = map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount()))
            return float(sum(pynvml.nvmlDeviceGetMemoryInfo(gpu).used for gpu in gpus) / 1e6)
        finally:
            pynvml.nvmlShutdown()
    except pynvml.NVMLError:
        return None


def _still() -> Image:
    return read_photo(str(files("alfa_runtime") / "assets" / "sample.jpg"))


def _endless(source: str | None) -> Iterator[Frame]:
    """The source over and over or, with none, a rendered face that holds still at 30 FPS."""
    if source is None:
        yield from (Frame(image, index / 30) for index, image in enumerate(repeat(_still())))
    while source:
        yield from open_source(source).frames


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
    with atomic_path(path) as draft:
        figure.savefig(draft)
        with draft.open("ab") as file:
            file.write(signature("plot", path))
