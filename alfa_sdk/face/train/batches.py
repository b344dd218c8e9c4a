"""Batches of examples, to train on and to validate on."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from alfa_sdk.data.augment.examples import Example
from alfa_sdk.data.portraits import Portrait, RealFaces, Renders
from alfa_sdk.training.devices import require_one_process
from alfa_sdk.training.settings import TrainingSettings

Maker = Callable[[Portrait, Generator | None], Example]

_REAL_SHARE = 0.62


@dataclass(frozen=True)
class TrainingFaces:
    """What a face network trains on."""

    renders: Renders
    validation: Renders
    real: RealFaces | None

    @classmethod
    def open(cls, renders: Path, real: Path | None) -> "TrainingFaces":
        require_one_process()
        return cls(*Renders.split(renders), RealFaces.in_folder(real) if real else None)

    def random(self, rng: Generator) -> Portrait:
        source = self.real if self.real and rng.random() < _REAL_SHARE else self.renders
        return source[int(rng.integers(len(source)))]

    def __str__(self) -> str:
        real = f" and {len(self.real)} model-labelled real" if self.real else ""
        return f"{len(self.renders)} rendered{real} faces"


def random_batch(
    example: Callable[[Generator], Example], settings: TrainingSettings, step: int, after: int = 0
) -> list[Tensor]:
    rng = np.random.default_rng([settings.seed, after + step])
    return stacked([example(rng) for _ in range(settings.batch)])


def all_batches(renders: Renders, maker: Maker) -> Iterator[list[Tensor]]:
    examples = (maker(renders[index], None) for index in range(len(renders)))
    while some := list(islice(examples, 32)):
        yield stacked(some)


def stacked(examples: Sequence[Example]) -> list[Tensor]:
    return [torch.from_numpy(np.stack(column)) for column in zip(*examples, strict=True)]
