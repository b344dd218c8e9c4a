"""Splits a person's photos, and fits one method without the guards of `Personalizer`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from time import perf_counter

import numpy as np
from torch import nn

from alfa_runtime.common.base import AlfaError, Array
from alfa_sdk.adapter import METHODS, AdapterConfig, factor, multiply_out, tuned
from alfa_sdk.adapter.methods import deployed_count
from alfa_sdk.data.faces.subject import Sample, Subject, in_batches
from alfa_sdk.face.fit.base import FitSettings
from alfa_sdk.face.fit.methods import RIDGE
from alfa_sdk.face.fit.methods.gradient import AdapterTuner, tune_on_labels
from alfa_sdk.face.fit.methods.ridge import Ridge
from alfa_sdk.face.fit.unlabelled import UNLABELLED, anchors_for, predict_both_ways, symmetry_loss
from alfa_sdk.face.network import convolutions
from alfa_sdk.face.weights import FaceWeights, predict, read_model
from alfa_sdk.models.progress import SILENT
from alfa_sdk.models.weights import with_person
from alfa_sdk.research.compare.trials import OFFSET, Trial

_BATCH = 5

_FRONTAL = np.radians([10, 15])
"""The most pitch and yaw of the head, as in the paper's Table 11."""
_HELD = 512


@dataclass(frozen=True)
class Fitted:
    network: nn.Module
    offset: Array
    tuned_params: int
    deployed_params: int
    seconds: float


def base_model(path: Path | None, svd_rank: int | None) -> FaceWeights:
    """With `svd_rank`, cut down to that, and not trained again."""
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
    """`labels` are looked at only if the trial's loss is theirs."""
    patches, labels = patches[: trial.photos], labels[: trial.photos]
    began, base = perf_counter(), partial(predict, model.network)
    network: nn.Module = model.network
    offset, count = np.zeros(2), 0
    if trial.method == OFFSET:
        offset = np.median(labels - base(patches), axis=0)
    elif trial.method == RIDGE:
        mixings, offset = Ridge(network, patches, labels, np.arange(len(labels)), seed).solved()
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
    """The first photo of each of the first dots fits. None if that would leave nothing to test."""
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
