"""How fast a bundle streams, and in how much memory."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.resources import files
from itertools import islice, repeat
from time import perf_counter

import numpy as np
import psutil

from alfa_runtime.arrays import Image
from alfa_runtime.bundle import kind_of, read_manifest
from alfa_runtime.ego.bundle import EgoBundle
from alfa_runtime.face.bundle import FaceBundle
from alfa_runtime.files import PathLike
from alfa_runtime.manifest import Manifest
from alfa_runtime.sources import Frame, open_source, read_photo
from alfa_runtime.stream import open_rows

Figures = dict[str, float | str]

_WARM_UP = 20


def bench(bundle: PathLike, source: str | None, frames: int, backend: str) -> Figures:
    """Time whole frames, from pixels in memory to gaze, and then the gaze network alone."""
    process, start = psutil.Process(), perf_counter()
    tracker = open_rows(bundle, backend)
    startup_s = perf_counter() - start
    supply = _endless(source)
    for frame in islice(supply, _WARM_UP):
        tracker.rows(frame)

    times_ms, answers = np.zeros(frames), 0
    warm_mb = process.memory_info().rss / 1e6
    for index, frame in enumerate(islice(supply, frames)):
        start = perf_counter()
        answers += len(tracker.rows(frame))
        times_ms[index] = 1000 * (perf_counter() - start)
    memory_mb = process.memory_info().rss / 1e6

    parity = read_manifest(bundle, Manifest).parity
    return {
        "backend": tracker.gaze.backend,
        "precision": tracker.gaze.precision,
        "frames": frames,
        "answers_a_frame": answers / frames,
        "fps": float(1000 / times_ms.mean()),
        "mean_ms": float(times_ms.mean()),
        "p95_ms": float(np.percentile(times_ms, 95)),
        "p99_ms": float(np.percentile(times_ms, 99)),
        "startup_ms": 1000 * startup_s,
        "memory_mb": memory_mb,
        "memory_growth_mb": memory_mb - warm_mb,
        "network_ms": median_ms({"network": network_job(bundle)})["network"],
        f"parity_{parity.unit}": parity.mean,
    }


def network_job(bundle: PathLike) -> Callable[[], object]:
    """One run of the bundle's gaze network, and nothing else."""
    if kind_of(bundle) == "face":
        face = FaceBundle(bundle)
        return partial(face.gaze()[0], face.probes()[0])
    ego = EgoBundle(bundle)
    return partial(ego.step(), ego.manifest.view.cut(_still()), ego.start())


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


def _still() -> Image:
    return read_photo(str(files("alfa_runtime") / "assets" / "sample.jpg"))


def _endless(source: str | None) -> Iterator[Frame]:
    """The source over and over or, with none, a rendered face that holds still at 30 FPS."""
    if source is None:
        yield from (Frame(image, index / 30) for index, image in enumerate(repeat(_still())))
    while source:
        yield from open_source(source).frames
