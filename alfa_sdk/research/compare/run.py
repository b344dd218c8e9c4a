"""Runs each trial on each person, resuming an earlier run, and tabulates the results."""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, product
from pathlib import Path
from typing import Any

import numpy as np

from alfa_runtime import Camera, Screen
from alfa_runtime.common.atomic import write_file
from alfa_runtime.common.base import AlfaError, Record
from alfa_runtime.common.files import read_file
from alfa_runtime.common.progress import progress_bar
from alfa_runtime.face.fit.base import mean_error_deg
from alfa_sdk.data.faces import Subject, subjects_in
from alfa_sdk.face.weights import FaceWeights, predict
from alfa_sdk.research.compare.trials import Split, Trial, base_model, fitted, split_of

_UNFINISHED = Path("alfa-compare.checkpoints")
_AT_ONCE = 10
"""Fits that are tested in one pass over a person's photos."""

_log = logging.getLogger(__name__)


class Result(Record):
    error_deg: float
    tested: int
    tuned_params: int
    deployed_params: int
    seconds: float


Results = dict[Trial, dict[str, list[Result]]]
"""By trial, person and seed."""


@dataclass(frozen=True)
class _Job:
    trial: Trial
    model: FaceWeights
    seed: int
    path: Path


def compare(
    data: Path,
    trials: Sequence[Trial],
    *,
    seeds: int,
    frontal: bool = False,
    people: str | None = None,
    camera: Camera | None = None,
    screen: Screen | None = None,
    keep: Path | None = None,
) -> Results:
    """Run every trial. Each result is cached as a small file: in `keep`, or until the end."""
    bases = {key: base_model(*key) for key in dict.fromkeys((t.model, t.svd_rank) for t in trials)}
    models = {trial: bases[trial.model, trial.svd_rank] for trial in trials}
    view, *others = {model.config.normalisation for model in bases.values()}
    if others:
        raise AlfaError("those models see different views of a face. Compare each on its own.")
    photos, results = max(trial.photos for trial in trials), Results({t: {} for t in trials})
    few = f"too few {'frontal photos' if frontal else 'dots'} to fit {photos} and test the rest"
    paths, skipped = set(), []
    for subject in progress_bar(_named(subjects_in(data, view, camera, screen), people), "people"):
        if (split := split_of(subject, photos, frontal)) is None:
            skipped.append(subject.name)
            continue
        jobs = _jobs(split, models, seeds, keep or _UNFINISHED)
        waiting = [job for job in jobs if not job.path.exists()]
        for first in progress_bar(range(0, len(waiting), _AT_ONCE), subject.name):
            _run(waiting[first : first + _AT_ONCE], split)
        for job in jobs:
            result = Result.parse(read_file(job.path), job.path, "Remove it.")
            results[job.trial].setdefault(subject.name, []).append(result)
            paths.add(job.path)
    if not paths:
        raise AlfaError(f"everyone in {data} has {few}. Give more, or a lower --photos.")
    if skipped:
        _log.warning("Left out, with %s: %s.", few, ", ".join(skipped))
    if keep is None:
        for path in paths:
            path.unlink()
        with suppress(OSError):  # Another run's results are in it.
            _UNFINISHED.rmdir()
    return results


def _named(subjects: list[Subject], people: str | None) -> list[Subject]:
    known = {subject.name: subject for subject in subjects}
    names = dict.fromkeys(map(str.strip, people.split(","))) if people else known
    if unknown := [name for name in names if name not in known]:
        raise AlfaError(f"nobody is called {unknown[0]}. Names are such as {subjects[0].name}.")
    return [known[name] for name in names]


def _jobs(
    split: Split, models: Mapping[Trial, FaceWeights], seeds: int, folder: Path
) -> list[_Job]:
    """A job for each trial and seed. Its file is named by a hash of all that it depends on."""
    person = hashlib.sha256()
    for array in chain((split.patches, split.labels), chain.from_iterable(split.tests())):
        person.update(array.tobytes())
    jobs = []
    for (trial, model), seed in product(models.items(), range(seeds)):
        settings = trial.model_dump_json(exclude={"model"})
        name = hashlib.sha256(f"{person.hexdigest()} {model.hash} {settings} {seed}".encode())
        jobs.append(_Job(trial, model, seed, folder / f"{name.hexdigest()[:32]}.json"))
    return jobs


def _run(jobs: Sequence[_Job], split: Split) -> None:
    fits = [fitted(job.model, job.trial, split.patches, split.labels, job.seed) for job in jobs]
    sums, tested = np.zeros(len(fits)), 0
    for patches, labels in split.tests():
        errors = [
            mean_error_deg(predict(fit.network, patches) + fit.offset, labels) for fit in fits
        ]
        sums, tested = sums + len(labels) * np.array(errors), tested + len(labels)
    for job, fit, total in zip(jobs, fits, sums, strict=True):
        result = Result(
            error_deg=total / tested, tested=tested, tuned_params=fit.tuned_params,
            deployed_params=fit.deployed_params, seconds=fit.seconds,
        )  # fmt: skip
        write_file(job.path, result.model_dump_json().encode())


def rows_of(results: Results, settings: Mapping[Trial, str]) -> list[dict[str, Any]]:
    """A row for each trial: the mean over people, and that mean's deviation over seeds."""
    rows = []
    for trial, people in results.items():
        errors = np.array([[each.error_deg for each in seeds] for seeds in people.values()])
        every = [each for seeds in people.values() for each in seeds]
        rows.append(
            {
                "method": trial.method,
                "setting": settings[trial],
                "error_deg": errors.mean(),
                "spread_deg": errors.mean(0).std(ddof=1) if errors.shape[1] > 1 else None,
                "tuned_params": every[0].tuned_params,
                "deployed_params": every[0].deployed_params,
                "seconds": np.median([each.seconds for each in every]),
                "tested": sum(seeds[0].tested for seeds in people.values()),
                "people": dict(zip(people, errors.mean(1), strict=True)),
            }
        )
    return rows


def as_text(rows: Sequence[dict[str, Any]]) -> str:
    names = [f"{row['method']} {row['setting']}".strip() for row in rows]
    means = [["method", "error_deg", "spread_deg", "tuned_M", "deployed_M", "seconds"]]
    people = [["person", *rows[0]["people"]]]
    for name, row in zip(names, rows, strict=True):
        sizes = row["tuned_params"] / 1e6, row["deployed_params"] / 1e6
        figures = row["error_deg"], row["spread_deg"], *sizes, row["seconds"]
        means.append([name, *("-" if each is None else f"{each:.2f}" for each in figures)])
        people.append([name, *(f"{error:.2f}" for error in row["people"].values())])
    return f"{_aligned(people)}\n\n{_aligned(means)}"


def _aligned(lines: list[list[str]]) -> str:
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in lines
    )
