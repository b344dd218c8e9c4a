"""What every fit takes and returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from alfa_runtime.common.base import Array
from alfa_runtime.geometry.angles import error_deg
from alfa_sdk.adapter.base import Adapter, AdapterConfig


@dataclass(frozen=True)
class FitSettings:
    steps: int
    batch: int
    rate_share: float = 1
    """The share of the method's own learning rate to use."""
    learning_rate: float | None = None
    """A rate to use instead."""
    jittered_share: float = 0.5
    """The share of patches that are augmented. The rest stay as a stream will see them."""
    method: str | type[Adapter] = "alfa"
    config: AdapterConfig = field(default_factory=AdapterConfig)
    seed: int = 0


@dataclass(frozen=True)
class FitResult:
    mixings: dict[str, Array]
    """Each layer's matrix M. Empty if only the offset is to be kept."""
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


def rate_multiplier(name: str) -> float:
    """A layer's relative learning rate. As in the paper, it is ten in layer3 and layer4."""
    return 10.0 if name.startswith(("layer3", "layer4")) else 1.0


def mean_error_deg(first: Array, second: Array) -> float:
    return float(np.nan_to_num(error_deg(first, second), nan=180).mean())
