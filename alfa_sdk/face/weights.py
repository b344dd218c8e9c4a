"""The face model's file: factored weights, and what is known about them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from alfa_runtime.backends.onnx_runner import OnnxBatchRunner
from alfa_runtime.common.base import Array, PathLike, Record
from alfa_runtime.face.detect import FaceFinder
from alfa_runtime.face.fit.base import Mixings
from alfa_runtime.formats.container import write_tensors
from alfa_runtime.formats.profile import CORRECTION, READOUT, Profile
from alfa_runtime.geometry.normalise import Normalisation
from alfa_sdk.adapter import factor
from alfa_sdk.data.embedded import LandmarkVersion, embedded_model
from alfa_sdk.data.patches import shared_finder
from alfa_sdk.face.jacobian import jacobian_graph
from alfa_sdk.face.network import GazeNet, Shape, convolutions, pooled
from alfa_sdk.models.weights import (
    load_weights,
    mixing_shapes,
    read_model_file,
    tensors_of,
    weights_hash,
    with_person,
)
from alfa_sdk.training.devices import device_of

RANK = 64

_CURE = "Make one with alfa train face, or use the embedded model."


class FaceConfig(Record):
    format_version: Literal[1] = 1
    kind: Literal["face"] = "face"
    shape: Shape = Shape()
    rank: PositiveInt
    dense: bool = False
    """Whether each layer also keeps what its factors leave out."""
    normalisation: Normalisation
    landmarks: LandmarkVersion = 1
    """Which landmark network places its patches. A profile holds only with that one."""
    origin: str
    licence: str


class Corrected(nn.Module):
    """A gaze network, then a person's output correction and readout."""

    correction: Tensor
    readout: Tensor

    def __init__(self, network: GazeNet, person: Mapping[str, Array]) -> None:
        super().__init__()
        self.network = network
        for name in CORRECTION, READOUT:
            self.register_buffer(name, torch.tensor(person[name]))

    def forward(self, patches: Tensor) -> Tensor:
        return self.outputs(patches)[0]

    def outputs(self, patches: Tensor) -> tuple[Tensor, ...]:
        """The angles; the lids' closure, if the network has that head; and the features."""
        stages = self.network.stage_outputs(self.network.standardised(patches))
        (angles, *lids), features = self.network.heads(stages[-1]), pooled(stages)
        with_one = torch.cat([angles, torch.ones_like(angles[:, :1])], 1)
        angles = angles + (with_one[:, None] * self.correction).sum(2)
        angles = angles + (features[:, None] * self.readout).sum(2)
        return angles, *(logit.sigmoid() for logit in lids), features


def save_model(path: PathLike, network: GazeNet, config: FaceConfig) -> None:
    """Save a model. Matrices are fp16 unless it is dense; batch norms' tiny variances never are."""
    tensors = network.state_dict()
    if not config.dense:
        tensors = {name: each.half() if each.ndim > 1 else each for name, each in tensors.items()}
    write_tensors(path, "model", config, {name: t.numpy() for name, t in tensors.items()})


def read_model(path: PathLike | None, cure: str = _CURE) -> tuple[FaceConfig, GazeNet]:
    """The network as it was saved, with its batch norms."""
    path = embedded_model() if path is None else path
    config, tensors = read_model_file(path, FaceConfig, cure)
    with torch.random.fork_rng([]):
        network = GazeNet(config.shape)
    factor(network, config.rank, convolutions, svd=False, keep_rest=config.dense)
    load_weights(network, tensors, path)
    return config, network


@dataclass(frozen=True)
class FaceWeights:
    """A loaded face model, and a fit's `BaseNetwork`. `FaceModel` adds what can be done with it."""

    config: FaceConfig
    hash: str
    """Of the weights and the normalisation: all that a profile depends on."""
    network: GazeNet
    """With its batch norms folded. Copy it to change it."""

    @classmethod
    def load(cls, path: PathLike | None = None, cure: str = _CURE) -> Self:
        """Read a model file or, with no path, the embedded model."""
        return cls.of(*read_model(path, cure))

    @classmethod
    def of(cls, config: FaceConfig, network: GazeNet) -> Self:
        view = config.normalisation
        numbers = [view.width, view.height, view.focal_px, view.distance_mm, view.centre_row]
        numbers += [*view.aim_mm, view.level, view.squash]
        digest = weights_hash(network, np.array(numbers, "<f8").tobytes())
        network.fold_norms().requires_grad_(False).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        return cls(config, digest, network)

    def person(self, profile: Profile | None = None) -> dict[str, Array]:
        """The profile's tensors, checked against this model. With None, zeros."""
        outputs = {CORRECTION: (2, 3), READOUT: (2, self._feature_count)}
        return tensors_of(profile, self.hash, mixing_shapes(self.network) | outputs)

    def personalised(self, profile: Profile | None = None) -> Corrected:
        """A copy of the network, with the profile merged in."""
        return self._with(self.person(profile))

    @property
    def view(self) -> Normalisation:
        return self.config.normalisation

    @property
    def finder(self) -> FaceFinder:
        return shared_finder(self.config.landmarks)

    def zero_mixings(self) -> dict[str, Array]:
        return tensors_of(None, self.hash, mixing_shapes(self.network))

    def predict(self, patches: Array, person: Mixings | None = None) -> Array:
        return predict(
            self._with(self.person() | dict(person)) if person else self.network, patches
        )

    @torch.no_grad()
    def closures(self, patches: Array) -> Array | None:
        if not self.config.shape.lids:
            return None
        logits = [self.network.with_lids(each)[1] for each in torch.from_numpy(patches).split(16)]
        return torch.cat(logits)[:, 0].sigmoid().numpy()

    def jacobians(self, patches: Array) -> Iterator[list[Array]]:
        return OnnxBatchRunner(self._jacobian_graph)(patches)

    def _with(self, person: Mapping[str, Array]) -> Corrected:
        return Corrected(with_person(self.network, person), person)

    @cached_property
    def _jacobian_graph(self) -> bytes:
        return jacobian_graph(self.network, self.view).SerializeToString()

    @cached_property
    def _feature_count(self) -> int:
        pixels = torch.zeros(1, 3, self.view.height, self.view.width)
        return pooled(self.network.stage_outputs(pixels)).shape[1]


@torch.no_grad()
def predict(network: nn.Module, patches: Array) -> Array:
    """(n, 2) angles for any number of patches, a few at a time."""
    batches, device = torch.from_numpy(patches).split(16), device_of(network)
    return torch.cat([network(batch.to(device)) for batch in batches]).cpu().numpy()
