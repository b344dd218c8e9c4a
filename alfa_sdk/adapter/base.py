"""What every method is: a module around one frozen, factored layer."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from alfa_sdk.adapter.factored import Factored, with_weight


@dataclass(frozen=True)
class AdapterConfig:
    """The size of each adapter. The defaults are the paper's for gaze."""

    heads: int = 16
    """Alfa's attention heads."""
    rank: int = 8
    """The rank of the method's thin matrices."""
    sigma: float = 0.2
    """The standard deviation of Alfa's A matrices at the start. Its B matrices start at zero."""


class Adapter(nn.Module):
    """The base class of a method: a module around one frozen `Factored` layer, `self.layer`.

    A subclass defines `build`, `update` and `forward`, and changes nothing until it is trained.
    """

    learning_rate = 1e-4
    """The rate for a short fit of a face model. Each method's was chosen on rendered people."""
    keeps_factors = False
    """Whether `merged` keeps the factored layer's size. Otherwise it is dense."""

    def __init__(self, layer: Factored, config: AdapterConfig, random: torch.Generator) -> None:
        """Wrap `layer` at the size that `config` gives, with weights drawn from `random`."""
        super().__init__()
        self.layer, self._random = layer, random
        self.build(config)
        self.train(layer.training)

    def build(self, config: AdapterConfig) -> None:
        """Create the parameters to tune, at the size that `config` gives."""
        raise NotImplementedError

    def update(self) -> Tensor:
        """The (m, n) change of the weight, for m outputs and n inputs."""
        raise NotImplementedError

    @property
    def weight(self) -> Tensor:
        """The adapted weight, for modules that read it directly, as torch's attention does."""
        weight = self.layer.weight
        return weight + self.update().view_as(weight)

    @property
    def bias(self) -> Tensor | None:
        """The layer's bias, which is not tuned."""
        return self.layer.bias

    def merged(self) -> nn.Module:
        """A layer with no adapter, which gives the same outputs."""
        return with_weight(self.layer.base, self.weight, self.bias)

    def zeros(self, *shape: int) -> nn.Parameter:
        """A parameter of zeros, of that `shape`, with the layer's type and device."""
        return nn.Parameter(self.layer.up.new_zeros(shape))

    def normal(self, sigma: float, *shape: int) -> nn.Parameter:
        """A normal parameter of that `shape` and deviation `sigma`, the same on every device."""
        return nn.Parameter(sigma * torch.randn(shape, generator=self._random).to(self.layer.up))

    def as_lora(self, *shape: int) -> nn.Parameter:
        """A normal parameter of that `shape`, with the deviation that LoRA's A starts with."""
        return self.normal((3 * shape[-1]) ** -0.5, *shape)
