"""What every fit takes and returns."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from alfa_runtime.common.base import Array
from alfa_runtime.common.progress import Progress
from alfa_runtime.face.detect import FaceFinder
from alfa_runtime.geometry.angles import error_deg
from alfa_runtime.geometry.normalise import Normalisation, Patch
from alfa_runtime.geometry.screen import Screen

Mixings = Mapping[str, Array]
"""Each layer's (d, d) matrix M, by its name in a profile."""


class BaseNetwork(Protocol):
    """What a fit needs of a face model with no person in it: a bundle's, or a torch one."""

    @property
    def hash(self) -> str: ...

    @property
    def view(self) -> Normalisation: ...

    @property
    def finder(self) -> FaceFinder: ...

    def zero_mixings(self) -> dict[str, Array]:
        """In the order of the Jacobian's columns."""

    def predict(self, patches: Array, person: Mixings | None = None) -> Array:
        """The (n, 2) angles of n patches, with every M and any other tensors of a profile."""

    def closures(self, patches: Array) -> Array | None:
        """How far a blink has gone in each patch, from 0 to 1; None if the model cannot tell."""

    def jacobians(self, patches: Array) -> Iterator[list[Array]]:
        """Each patch's angles, and their (2, entries) Jacobian by every M."""


@dataclass(frozen=True)
class FitResult:
    mixings: Mixings
    """Empty if only the output correction is to be kept."""
    offset: Array
    """The (pitch, yaw) to add to the predictions."""
    before_deg: float
    after_deg: float
    attention: dict[str, Array] = field(default_factory=dict)
    expected_deg: float | None = None
    """The error to expect on new dots, if the method can tell."""
    measure: str = "Error on those photos"
    rejection: str | None = None
    """Why the fit should be rolled back, if it should."""
    verdict: str = "it passed its checks"
    """What to say of it if it is kept."""
    outliers: Sequence[int] = ()
    """The numbers of the photos that were left out."""
    gain: Array | float = 1
    """What to multiply the (pitch, yaw) by, before the offset is added."""


LabelledMethod = Callable[[Array, Array, Array, Array, Progress], FitResult]
"""Takes n patches, their (n, 2) labels, each one's dot as a number, and the base's predictions."""
UnlabelledMethod = Callable[[Sequence[Patch], Screen | None, Progress], FitResult]


def rate_multiplier(name: str) -> float:
    """A layer's relative learning rate. As in the paper, it is ten in layer3 and layer4."""
    return 10.0 if name.startswith(("layer3", "layer4")) else 1.0


def mean_error_deg(first: Array, second: Array) -> float:
    return float(np.nan_to_num(error_deg(first, second), nan=180).mean())
