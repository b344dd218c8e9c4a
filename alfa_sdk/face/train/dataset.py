"""The paper's pre-training: the gaze network on a published data set."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from itertools import chain, islice
from pathlib import Path

import numpy as np
from torch import Tensor

from alfa_runtime.common.base import AlfaError, Array
from alfa_sdk.data.faces import Subject
from alfa_sdk.data.faces.subject import DatasetSubject, Sample, is_whole_face, measured_view
from alfa_sdk.face.evaluate import score_subjects
from alfa_sdk.face.fit.gradient import label_loss
from alfa_sdk.face.network import Shape
from alfa_sdk.face.train.base import InitialWeights, dense_then_factored, stacked
from alfa_sdk.face.weights import FaceWeights, predict
from alfa_sdk.training.devices import best_device, require_one_process
from alfa_sdk.training.loop import Stage
from alfa_sdk.training.settings import TrainingSettings

_HELD_EVERY = 20
_SIDE_PX = 224


def held_out(
    people: list[DatasetSubject], names: str | None
) -> tuple[list[DatasetSubject], list[DatasetSubject]]:
    """Split people into training and held out: `names` with commas, "none", or one in twenty.

    Gaze360 may give one person several numbers in a recording, so a recording counts as one.
    """
    groups = [person.name.split("/")[0] for person in people]
    known = sorted(set(groups))
    if names is None:
        held = known[::_HELD_EVERY]
    else:
        held = [] if names == "none" else [name.strip() for name in names.split(",")]
    if unknown := [name for name in held if name not in known]:
        raise AlfaError(f'there is no "{unknown[0]}" to hold out. Give names such as {known[0]}.')
    if set(held) == set(known):
        raise AlfaError("nobody is left to train on. Give more people, or --hold-out none.")
    pairs = list(zip(people, groups, strict=True))
    return [p for p, group in pairs if group not in held], [
        p for p, group in pairs if group in held
    ]


def pretrain(
    people: list[DatasetSubject],
    out: Path,
    settings: TrainingSettings,
    rank: int,
    earlier: Path | None,
) -> None:
    """Train on a data set. An `earlier` model replaces the dense stage, and keeps an eye view."""
    require_one_process()
    count = sum(len(person.dots) for person in people)
    dense_epochs = 0 if earlier else settings.epochs
    if not (epochs := dense_epochs + settings.factored_epochs):
        raise AlfaError("no epoch is left to train. Raise --factored-epochs.")
    steps = settings.steps or -(-epochs * count // settings.batch)
    settings = settings.model_copy(update={"steps": steps})

    start = InitialWeights.of(earlier, settings, Shape(lids=False))
    # No data set labels blinks.
    start.network.lids, start.network.shape = (
        None,
        start.network.shape.model_copy(update={"lids": False}),
    )
    view = start.view
    if view is None or is_whole_face(view):
        view = measured_view(people, view.width if view else _SIDE_PX)
    dense = Stage("dense", steps * dense_epochs // epochs, settings.learning_rate)
    stages = dense, Stage("factored", steps - dense.steps, settings.learning_rate)
    batch = partial(_batch, [person.subject(view) for person in people], settings)
    data = f"{count} faces of {len(people)} people ({people[0].name} to {people[-1].name})"
    dense_then_factored(
        start, view, stages, batch, label_loss, rank, out,
        origin=f"{settings.describe(data, rank)}, {dense.steps} of them dense, from {start.source}",
        licence=f"the terms of its training data; {start.licence}",
    )  # fmt: skip


def error_on(people: list[DatasetSubject], model: Path) -> float:
    saved = FaceWeights.load(model)
    subjects = [person.subject(saved.config.normalisation) for person in people]
    return score_subjects(partial(predict, saved.network.to(best_device())), subjects).error_deg


def _batch(
    subjects: Sequence[Subject], settings: TrainingSettings, step: int, after: int = 0
) -> list[Tensor]:
    samples = islice(
        _samples(subjects, settings.seed, (after + step) * settings.batch), settings.batch
    )
    if len(examples := [(each.patch, each.angles.astype(np.float32)) for each in samples]) < 2:
        raise AlfaError("no face was found in the pictures. Train without --start.")
    return stacked(examples)


def _samples(subjects: Sequence[Subject], seed: int, place: int) -> Iterator[Sample]:
    """Yield shuffled samples, from position `place` in the run to the end of the next epoch."""
    starts = np.cumsum([0, *(len(subject.dots) for subject in subjects)])
    epoch, first = divmod(place, count := int(starts[-1]))
    orders = (_order(seed, epoch + n, count)[0 if n else first :] for n in range(2))
    for index in chain.from_iterable(orders):
        owner = int(starts.searchsorted(index, "right")) - 1
        if sample := subjects[owner].read(int(index - starts[owner])):
            yield sample


@lru_cache(2)
def _order(seed: int, epoch: int, count: int) -> Array:
    return np.random.default_rng([seed, epoch]).permutation(count)
