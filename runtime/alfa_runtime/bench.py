"""How fast a bundle streams, and in how much memory."""

from collections.abc import Callable, Iterator
from importlib.resources import files
from itertools import islice, repeat
from time import perf_counter

import numpy as np
import psutil

from alfa_runtime.bundle import Bundle
from alfa_runtime.face.gaze import FaceGaze
from alfa_runtime.files import PathLike
from alfa_runtime.sources import Frame, open_source, read_photo
from alfa_runtime.stream import faces_in

Figures = dict[str, float | str]

_WARM_UP = 20


def bench(bundle: PathLike, source: str | None, frames: int, backend: str) -> Figures:
    """Time whole frames, from pixels in memory to gaze, and then the gaze network alone."""
    process, start = psutil.Process(), perf_counter()
    tracker = FaceGaze(bundle, backend=backend)
    startup_s = perf_counter() - start
    supply = _endless(source)
    for frame in islice(supply, _WARM_UP):
        faces_in(frame, tracker)

    times_ms, faces = np.zeros(frames), 0
    warm_mb = process.memory_info().rss / 1e6
    for index, frame in enumerate(islice(supply, frames)):
        start = perf_counter()
        faces += len(faces_in(frame, tracker))
        times_ms[index] = 1000 * (perf_counter() - start)
    memory_mb = process.memory_info().rss / 1e6

    opened = Bundle(bundle)
    network, patch = opened.gaze()[0], opened.probes()[0]
    return {
        "backend": tracker.backend,
        "precision": tracker.precision,
        "frames": frames,
        "faces_a_frame": faces / frames,
        "fps": float(1000 / times_ms.mean()),
        "mean_ms": float(times_ms.mean()),
        "p95_ms": float(np.percentile(times_ms, 95)),
        "p99_ms": float(np.percentile(times_ms, 99)),
        "startup_ms": 1000 * startup_s,
        "memory_mb": memory_mb,
        "memory_growth_mb": memory_mb - warm_mb,
        "network_ms": median_ms({"network": lambda: network(patch)})["network"],
        "parity_deg": opened.manifest.parity.mean_deg,
    }


def median_ms(
    jobs: dict[str, Callable[[], object]], rounds: int = 5, repeats: int = 20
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


def _endless(source: str | None) -> Iterator[Frame]:
    """The source over and over or, with none, a rendered face that holds still at 30 FPS."""
    if source is None:
        still = read_photo(str(files("alfa_runtime") / "assets" / "sample.jpg"))
        yield from (Frame(image, index / 30) for index, image in enumerate(repeat(still)))
    while source:
        yield from open_source(source).frames
