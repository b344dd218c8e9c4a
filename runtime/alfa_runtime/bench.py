"""How fast a bundle streams, and in how much memory."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from itertools import islice, repeat
from time import perf_counter

import numpy as np
import psutil

from alfa_runtime.arrays import Array, Image
from alfa_runtime.backends.memory import gpu_used_mb
from alfa_runtime.backends.network import Network
from alfa_runtime.bundle import kind_of, read_manifest
from alfa_runtime.ego.bundle import EgoBundle
from alfa_runtime.face.bundle import FaceBundle
from alfa_runtime.files import PathLike
from alfa_runtime.manifest import Manifest
from alfa_runtime.sources import Frame, open_source, read_photo
from alfa_runtime.stream import open_rows

Figures = dict[str, float | str | None]

WARM_UP = 100
"""Frames. The face detector runs once a second, and its first few runs grow the heap."""
_SAMPLES = 50


@dataclass(frozen=True)
class Run:
    figures: Figures
    latency_ms: Array
    """Of each frame."""
    memory_mb: dict[str, Array]
    """Samples that are evenly spaced along the stream: of the process, and of the GPU."""


def bench(bundle: PathLike, source: str | None, frames: int, backend: str) -> Run:
    """Time whole frames, from pixels in memory to gaze, and then the gaze network alone.

    A call returns only once its answer is on the host, so no GPU's work goes uncounted.
    """
    process, idle_mb, start = psutil.Process(), gpu_used_mb(), perf_counter()
    tracker = open_rows(bundle, backend)
    startup_s, backend = perf_counter() - start, tracker.gaze.backend
    gauges = {"process": lambda: process.memory_info().rss / 1e6}
    if backend != "cpu" and idle_mb is not None:
        gauges["GPU"] = lambda: (gpu_used_mb() or 0) - idle_mb
    supply = _endless(source)
    for frame in islice(supply, WARM_UP):
        tracker.rows(frame)

    times_ms, answers = np.zeros(frames), 0
    samples = [[gauge() for gauge in gauges.values()]]
    for part in np.array_split(np.arange(frames), min(frames, _SAMPLES)):
        for index, frame in zip(part, supply, strict=False):
            start = perf_counter()
            answers += len(tracker.rows(frame))
            times_ms[index] = 1000 * (perf_counter() - start)
        samples.append([gauge() for gauge in gauges.values()])
    memory_mb = dict(zip(gauges, np.array(samples).T, strict=True))
    tracker.gaze.close()

    parity, (network, probe) = read_manifest(bundle, Manifest).parity, gaze_of(bundle, backend)
    figures: Figures = {
        "backend": backend,
        "precision": tracker.gaze.precision,
        "frames": frames,
        "answers_a_frame": answers / frames,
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


def gaze_of(bundle: PathLike, backend: str) -> tuple[Network, Array]:
    """The bundle's gaze network, and a picture for it."""
    if kind_of(bundle) == "face":
        face = FaceBundle(bundle, backend)
        return face.gaze()[0], face.probes()[0]
    ego = EgoBundle(bundle, backend)
    return ego.step(), ego.probes()[0]


def step(network: Network, picture: Array) -> None:
    network(picture)
    network.advance()


def median_ms(
    jobs: Mapping[str, Callable[[], object]], rounds: int = 5, repeats: int = 20
) -> dict[str, float]:
    """Each job's median time. They take turns, so that a busy spell falls on them all alike."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            job()
            for _ in range(repeats):
                start = perf_counter()
                job()
                times[name].append(perf_counter() - start)
    return {name: 1000 * float(np.median(each)) for name, each in times.items()}


def _still() -> Image:
    return read_photo(str(files("alfa_runtime") / "assets" / "sample.jpg"))


def _endless(source: str | None) -> Iterator[Frame]:
    """The source over and over or, with none, a rendered face that holds still at 30 FPS."""
    if source is None:
        yield from (Frame(image, index / 30) for index, image in enumerate(repeat(_still())))
    while source:
        yield from open_source(source).frames
