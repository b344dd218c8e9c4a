"""Alfa: attention over a layer's own rank slices, in the Gram form.

The paper's attention touches V_base only through G = V_base V_baseᵀ, which is (d, d) and fixed. The
whole update is then one (d, d) matrix M, with V_adapt = (I + M) V_base. Applying it to U_d instead
means that fitting needs no gradient of the large filter.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from alfa_sdk.adapter.factored import Factored, Model, layers_of, mix


@dataclass(frozen=True)
class AlfaConfig:
    heads: int = 16
    rank: int = 8
    sigma: float = 0.2
    """The deviation of the A matrices at the start. The B matrices start at zero."""


class Alfa(nn.Module):
    """A factored layer with its adapter. It changes nothing until it is trained."""

    gram: Tensor

    def __init__(
        self, layer: Factored, config: AlfaConfig, generator: torch.Generator | None = None
    ) -> None:
        super().__init__()
        basis = layer.basis.detach()
        (d, n), heads, rank = basis.shape, config.heads, config.rank

        def normal(*shape: int) -> nn.Parameter:
            return nn.Parameter(config.sigma * torch.randn(shape, generator=generator).to(basis))

        self.layer = layer
        self.register_buffer("gram", basis @ basis.T / n**0.5, persistent=False)
        self.query_down = normal(heads, rank, d)
        self.query_up = nn.Parameter(basis.new_zeros(heads, d, rank))
        self.out_down = normal(heads * rank, heads * d)
        self.out_up = nn.Parameter(basis.new_zeros(d, heads * rank))

    def mixing(self) -> Tensor:
        """The (d, d) matrix M for which V_adapt = (I + M) V_base."""
        logits = self.query_up @ (self.query_down @ self.gram)  # (heads, d, d)
        return self.out_up @ (self.out_down @ logits.softmax(-1).flatten(0, 1))

    def forward(self, inputs: Tensor) -> Tensor:
        up = self.layer.up
        return self.layer.project(inputs, self.layer.base(inputs), up + up @ self.mixing())


def inject(
    model: Model,
    config: AlfaConfig | None = None,
    generator: torch.Generator | None = None,
    kind: type[Alfa] = Alfa,
) -> Model:
    """Freeze `model` and put an adapter on each of its factored layers, in place."""
    layers = layers_of(model, Factored)
    if not layers or layers_of(model, Alfa):
        raise ValueError(
            "Alfa needs factored layers with no adapter yet: call factor(), or merge()."
        )
    model.requires_grad_(False)
    for name, layer in layers.items():
        model.set_submodule(name, kind(layer, config or AlfaConfig(), generator))
    return model


@torch.no_grad()
def mixings(model: nn.Module) -> dict[str, Tensor]:
    """All that the adapters have learned: each layer's M."""
    return {name: adapter.mixing() for name, adapter in layers_of(model, Alfa).items()}


def merge(model: Model) -> Model:
    """Fold the adapters into their layers, in place, leaving U_d V_adapt."""
    learned = mixings(model)
    for name, adapter in layers_of(model, Alfa).items():
        model.set_submodule(name, adapter.layer)
    return mix(model, learned)
