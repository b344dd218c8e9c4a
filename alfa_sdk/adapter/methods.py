"""The methods by name, and what is done alike to a whole model with any of them."""

from collections.abc import Collection, Mapping

import torch
from torch import Tensor, nn

from alfa_sdk.adapter.alfa import Alfa, Direct, Mixer, NoAttention
from alfa_sdk.adapter.base import Adapter, AdapterConfig
from alfa_sdk.adapter.factored import Dense, Factored, factor, layers_of, why_not_factored
from alfa_sdk.adapter.from_peft import Dora, Lora
from alfa_sdk.adapter.rivals import FLora, MeLora, MiLora, MosLora, Spectral

METHODS: dict[str, type[Adapter]] = {
    "lora": Lora,
    "milora": MiLora,
    "dora": Dora,
    "moslora": MosLora,
    "melora": MeLora,
    "spectral": Spectral,
    "flora": FLora,
    "alfa": Alfa,
    "no-attention": NoAttention,
    "direct": Direct,
}

_BatchNorm = nn.BatchNorm1d | nn.BatchNorm2d | nn.BatchNorm3d | nn.SyncBatchNorm

LANGUAGE = AdapterConfig(heads=8, rank=64, sigma=0.02)
"""The paper's heads and rank for language models."""


def adapt[Model: nn.Module](
    model: Model,
    targets: Collection[str],
    method: str | type[Adapter] = "alfa",
    config: AdapterConfig = LANGUAGE,
    *,
    svd_rank: int = 128,
    seed: int = 0,
) -> Model:
    """The paper's language-model mode, in place: freeze `model`, keep its full weights, and adapt
    the Linear and Conv2d layers whose names are, or end in, one of `targets`."""
    ends = [f".{target}" for target in ([targets] if isinstance(targets, str) else targets)]
    names = [f".{name}" for name, layer in model.named_modules() if isinstance(layer, Dense)]
    for end in ends:
        if not any(name.endswith(end) for name in names):
            known = ", ".join(sorted({name.rpartition(".")[2] for name in names})) or "none"
            raise ValueError(f"no Linear or Conv2d is called {end[1:]}. This model has: {known}.")
    for name, layer in model.named_modules():
        has_weight = isinstance(getattr(layer, "weight", None), Tensor)
        if has_weight and f".{name}".endswith(tuple(ends)) and (cause := why_not_factored(layer)):
            raise ValueError(f"{name} cannot be adapted: {cause}. Leave it out of the targets.")
    kind = _kind(method)
    factor(model, svd_rank, lambda name, _: f".{name}".endswith(tuple(ends)), keep_rest=True)
    return inject(model, kind, config, seed=seed)


def inject[Model: nn.Module](
    model: Model,
    method: str | type[Adapter] = "alfa",
    config: AdapterConfig | None = None,
    *,
    seed: int = 0,
) -> Model:
    """Freeze `model` and put an adapter on each of its factored layers, in place."""
    layers, kind = layers_of(model, Factored), _kind(method)
    if not layers or layers_of(model, Adapter):
        raise ValueError("adapters need factored layers that have none: call factor(), or merge().")
    model.requires_grad_(False)
    _track_statistics(model, False)
    random = torch.Generator().manual_seed(seed)
    for name, layer in layers.items():
        model.set_submodule(name, kind(layer, config or AdapterConfig(), random))
    return model


def _track_statistics(model: nn.Module, track: bool) -> None:
    """A batch norm's statistics would change in training, and `tuned` does not hold them."""
    for norm in model.modules():
        if isinstance(norm, _BatchNorm) and norm.running_mean is not None:
            norm.track_running_stats = track


def _kind(method: str | type[Adapter]) -> type[Adapter]:
    if isinstance(method, str) and method not in METHODS:
        raise ValueError(f"there is no method called {method}. Use {', '.join(METHODS)}.")
    return METHODS[method] if isinstance(method, str) else method


def tuned(model: nn.Module) -> dict[str, nn.Parameter]:
    """The parameters to train, and to save."""
    return {name: each for name, each in model.named_parameters() if each.requires_grad}


@torch.no_grad()
def load_tuned[Model: nn.Module](model: Model, saved: Mapping[str, Tensor]) -> Model:
    """Put back what `tuned` gave, into a model that has the same adapters."""
    own = tuned(model)
    if {n: each.shape for n, each in own.items()} != {n: each.shape for n, each in saved.items()}:
        raise ValueError("those tensors are of other adapters. Use the same method and config.")
    for name, parameter in own.items():
        parameter.copy_(saved[name])
    return model


@torch.no_grad()
def mixings(model: nn.Module) -> dict[str, Tensor]:
    """All that Alfa or one of its controls has learned: each layer's M."""
    return {name: adapter.mixing().clone() for name, adapter in layers_of(model, Mixer).items()}


@torch.no_grad()
def merge[Model: nn.Module](model: Model) -> Model:
    """Fold the adapters into their layers, in place. A layer that kept its full weight is an
    ordinary Linear or Conv2d again, and so is one whose method cannot keep the factors."""
    for name, adapter in layers_of(model, Adapter).items():
        layer = adapter.merged()
        whole = layer.dense() if isinstance(layer, Factored) and layer.rest else layer
        model.set_submodule(name, whole.train(adapter.training))
    _track_statistics(model, True)
    return model


def deployed_count(model: nn.Module) -> int:
    """Parameters at their fewest: an adapter that cannot keep the factors stays beside them."""
    adapters = layers_of(model, Adapter).values()
    inside = {each for adapter in adapters for each in adapter.parameters()}
    kept = {each for each in model.parameters() if each not in inside}
    for adapter in adapters:
        kept |= {*adapter.layer.parameters()}
        kept |= set() if adapter.keeps_factors else {*tuned(adapter).values()}
    return sum(each.numel() for each in kept)
