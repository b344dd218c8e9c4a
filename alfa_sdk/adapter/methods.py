"""The methods by name, and what is done alike to a whole model with any of them."""

from collections.abc import Collection, Mapping

import torch
from torch import Tensor, nn

from alfa_sdk.adapter.alfa import Alfa, Direct, Mixer, NoAttention
from alfa_sdk.adapter.base import Adapter, AdapterConfig
from alfa_sdk.adapter.factored import Dense, Factored, factor, layers_of, why_not_factored
from alfa_sdk.adapter.rivals import Dora, FLora, Lora, MeLora, MiLora, MosLora, Spectral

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
"""Every adapter, by the name that `adapt`, `inject` and `alfa compare` take."""

_BatchNorm = nn.BatchNorm1d | nn.BatchNorm2d | nn.BatchNorm3d | nn.SyncBatchNorm

LANGUAGE = AdapterConfig(heads=8, rank=64, sigma=0.02)
"""The paper's heads and rank for language models."""


def adapt[Module: nn.Module](
    model: Module,
    targets: Collection[str],
    method: str | type[Adapter] = "alfa",
    config: AdapterConfig = LANGUAGE,
    *,
    svd_rank: int = 128,
    seed: int = 0,
) -> Module:
    """Freeze a model and put an adapter on some layers, in place, and return it.

    Each layer keeps its full weight, as in the paper's language models, so no output changes yet.

    Args:
        model: Any module.
        targets: Picks the Linear and Conv2d layers whose names are, or end in, one of these.
        method: A name in `METHODS`, or a subclass of `Adapter`.
        config: The size of each adapter.
        svd_rank: How many of a layer's leading rank slices its adapter works on.
        seed: For the adapters' initial weights.

    Raises:
        ValueError: A target names no layer, or one that is not a single matrix; or the method is
            unknown, or needs a package that is missing.
    """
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


def inject[Module: nn.Module](
    model: Module,
    method: str | type[Adapter] = "alfa",
    config: AdapterConfig | None = None,
    *,
    seed: int = 0,
) -> Module:
    """Freeze a model and put an adapter on each factored layer, in place, and return it.

    Args:
        model: A module that has been through `factor`.
        method: A name in `METHODS`, or a subclass of `Adapter`.
        config: The size of each adapter. Defaults to the paper's for gaze.
        seed: For the adapters' initial weights.

    Raises:
        ValueError: The model has no factored layer, or has adapters already; or the method is
            unknown, or needs a package that is missing.
    """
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
    """The parameters of `model` to train and to save, by name."""
    return {name: each for name, each in model.named_parameters() if each.requires_grad}


@torch.no_grad()
def load_tuned[Module: nn.Module](model: Module, saved: Mapping[str, Tensor]) -> Module:
    """Load adapters' parameters, in place, and return the model.

    Args:
        model: A module with the same adapters as the one that was saved.
        saved: The tensors that `tuned` gave.

    Raises:
        ValueError: The tensors are of another method or size.
    """
    own = tuned(model)
    if {n: each.shape for n, each in own.items()} != {n: each.shape for n, each in saved.items()}:
        raise ValueError("those tensors are of other adapters. Use the same method and config.")
    for name, parameter in own.items():
        parameter.copy_(saved[name])
    return model


@torch.no_grad()
def mixings(model: nn.Module) -> dict[str, Tensor]:
    """The (d, d) matrix M of each layer of `model`: all that Alfa or a control has learned."""
    return {name: adapter.mixing().clone() for name, adapter in layers_of(model, Mixer).items()}


@torch.no_grad()
def merge[Module: nn.Module](model: Module) -> Module:
    """Fold the adapters of `model` into their layers, in place, and return it.

    A layer that kept its full weight is an ordinary Linear or Conv2d again, and so is one whose
    method cannot keep the factors.
    """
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
