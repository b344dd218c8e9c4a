"""A table's rows, and one method's fit to one person, without the guards of `Personalizer`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from importlib.util import find_spec
from pathlib import Path
from time import perf_counter
from typing import Any, Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt
from torch import nn

from alfa_runtime.common.base import AlfaError, Array, Record
from alfa_runtime.common.progress import SILENT
from alfa_runtime.face.fit.ridge import fit_by_ridge
from alfa_runtime.sources.labelled import MOST_PHOTOS
from alfa_sdk.adapter import METHODS, AdapterConfig, factor, multiply_out, tuned
from alfa_sdk.adapter.methods import deployed_count
from alfa_sdk.data.faces.subject import Sample, Subject, in_batches
from alfa_sdk.face.fit import RIDGE
from alfa_sdk.face.fit.gradient import AdapterTuner, FitSettings, tune_on_labels
from alfa_sdk.face.fit.unlabelled import UNLABELLED, anchors_for, predict_both_ways, symmetry_loss
from alfa_sdk.face.network import convolutions
from alfa_sdk.face.weights import FaceWeights, predict, read_model
from alfa_sdk.models.weights import with_person

_BATCH = 5

_FRONTAL = np.radians([10, 15])
"""The most pitch and yaw of the head, as in the paper's Table 11."""
_HELD = 512

NONE, OFFSET = "none", "offset"
_EVERY = NONE, OFFSET, *METHODS, RIDGE
_LABELLED_ONLY = OFFSET, RIDGE
_SWEEPS = {
    # Each, and the methods that it changes.
    "heads": {"alfa", "no-attention"},
    "rank": {*METHODS} - {"direct"},
    "photos": {*_EVERY} - {NONE},
    "svd-rank": {*_EVERY},
    "model": {*_EVERY},
}


class Trial(Record):
    method: str = NONE
    model: Path | None = None
    svd_rank: PositiveInt | None = None
    heads: int = Field(default=16, ge=1, le=64)
    rank: int = Field(default=8, ge=1, le=128)
    photos: int = Field(default=5, ge=1, le=MOST_PHOTOS)
    steps: PositiveInt = 20
    learning_rate: PositiveFloat | None = None
    loss: Literal["labels", "paper", "held"] = "paper"

    def changed(self, changes: dict[str, Any], option: str) -> "Trial":
        return self.parse(dict(self) | changes, option, "See alfa compare --help.")


def trials_for(base: Trial, methods: str | None, sweeps: Sequence[str]) -> dict[Trial, str]:
    """Each row, and the setting that it sweeps. Sweeps go one at a time, as in the paper."""
    possible = [each for each in _EVERY if base.loss == "labels" or each not in _LABELLED_ONLY]
    named = [each.strip() for each in (methods or "").lower().split(",") if each.strip()]
    for method in named:
        if method in _LABELLED_ONLY and method not in possible:
            raise AlfaError(f"{method} needs labels. Add --labelled.")
        if method not in possible:
            raise AlfaError(f"there is no method called {method}. Use {', '.join(possible)}.")
    if {"lora", "dora"} & set(named or ([] if sweeps else possible)) and not find_spec("peft"):
        raise AlfaError("lora and dora need PEFT. Run: pip install peft, or give other --methods.")
    rows: dict[Trial, str] = {}
    for name, value in list(_swept(sweeps)) or [("", "")]:
        for method in named or ([NONE, "alfa"] if sweeps else possible):
            swept = {name.replace("-", "_"): value} if method in _SWEEPS.get(name, ()) else {}
            trial = base.changed({"method": method, **swept}, "--sweep")
            rows[trial] = rows.get(trial) or (f"{name}={value}" if swept else "")
    return rows


def _swept(sweeps: Sequence[str]) -> Iterator[tuple[str, str]]:
    for sweep in sweeps:
        name, _, values = sweep.partition("=")
        if (name := name.strip().lower().replace("_", "-")) not in _SWEEPS or not values:
            raise AlfaError(f"cannot sweep {sweep}. Write heads=1,4,16, for {', '.join(_SWEEPS)}.")
        yield from ((name, value.strip()) for value in values.split(","))


@dataclass(frozen=True)
class Fitted:
    network: nn.Module
    offset: Array
    tuned_params: int
    deployed_params: int
    seconds: float


def base_model(path: Path | None, svd_rank: int | None) -> FaceWeights:
    """Load a face model and, given `svd_rank`, truncate it without training it again."""
    model = FaceWeights.load(path)
    if svd_rank is None or (svd_rank == model.config.rank and not model.config.dense):
        return model
    if svd_rank > model.config.rank and not model.config.dense:
        raise AlfaError(
            f"{path or 'the embedded model'} has rank {model.config.rank}, so it cannot give "
            f"{svd_rank}. Train one with alfa train face --rank {svd_rank}, and sweep model."
        )
    config, network = read_model(path)
    factor(multiply_out(network), svd_rank, convolutions)
    return FaceWeights.of(config.model_copy(update={"rank": svd_rank, "dense": False}), network)


def fitted(model: FaceWeights, trial: Trial, patches: Array, labels: Array, seed: int) -> Fitted:
    """Fit one trial. `labels` are used only if its loss is "labels"."""
    patches, labels = patches[: trial.photos], labels[: trial.photos]
    began, base = perf_counter(), partial(predict, model.network)
    network: nn.Module = model.network
    offset, count = np.zeros(2), 0
    if trial.method == OFFSET:
        offset = np.median(labels - base(patches), axis=0)
    elif trial.method == RIDGE:
        fit = fit_by_ridge(model, patches, labels, np.arange(len(labels)), base(patches), seed=seed)
        mixings, offset = fit.mixings, fit.offset
        network, count = with_person(network, mixings), sum(each.size for each in mixings.values())
    elif trial.method in METHODS:
        tuner = AdapterTuner(model, _settings(trial, seed))
        network, count = tuner.network, sum(p.numel() for p in tuned(tuner.network).values())
        if trial.loss == "labels":
            offset = tune_on_labels(tuner, patches, labels, base(patches))
        elif trial.loss == "held":
            anchors = anchors_for(base, patches, *predict_both_ways(base, patches))
            tuner.run(symmetry_loss, patches, anchors, SILENT)
        else:
            tuner.run(partial(symmetry_loss, hold=0), patches, np.zeros(labels.shape), SILENT)
    return Fitted(network, offset, count, deployed_count(network), perf_counter() - began)


def _settings(trial: Trial, seed: int) -> FitSettings:
    return FitSettings(
        trial.steps,
        _BATCH,
        rate_share=1 if trial.loss == "labels" else UNLABELLED.rate_share,
        learning_rate=trial.learning_rate,
        jittered_share=1 if trial.loss == "paper" else UNLABELLED.jittered_share,
        method=trial.method,
        config=AdapterConfig(trial.heads, trial.rank),
        seed=seed,
    )


@dataclass(frozen=True)
class Split:
    """A person's photos to fit on, and the rest to test on. No dot is in both."""

    subject: Subject
    patches: Array
    labels: Array
    tested: Array
    """The numbers of the other samples, which stay on disk."""

    def tests(self) -> Iterator[tuple[Array, Array]]:
        return in_batches(map(self.subject.read, self.tested.tolist()))


def split_of(subject: Subject, photos: int, frontal: bool) -> Split | None:
    """Take one photo of each of the first dots to fit. None if none would be left to test."""
    subject = Subject(subject.name, subject.dots, lru_cache(_HELD)(subject.read))
    chosen: dict[int, Sample] = {}
    for number, dot in enumerate(subject.dots.tolist()):
        if dot in chosen or not (sample := subject.read(number)):
            continue
        if frontal and sample.head is None:
            raise AlfaError("these data do not say how the head is turned. Leave out --frontal.")
        if not frontal or (abs(np.asarray(sample.head)) <= _FRONTAL).all():
            chosen[dot] = sample
        if len(chosen) == photos:
            tested = np.flatnonzero(~np.isin(subject.dots, list(chosen)))
            split = Split(subject, *next(in_batches(chosen.values(), photos)), tested)
            return split if next(split.tests(), None) else None
    return None
