"""A layer's (m, n) weight stored as U_d V_base, by truncated SVD."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn import functional

Dense = nn.Conv2d | nn.Linear


class Factored(nn.Module):
    """A Linear or Conv2d layer whose (m, n) weight is stored as U_d V_base, at rank d.

    `base` applies V_base, to make d channels, and `up` is the (m, d) matrix U_d. `rest`, if it is
    kept, is a layer that holds what the truncation left out.
    """

    def __init__(self, layer: Dense, rank: int) -> None:
        """Make zero factors in the shape of `layer`, of at most `rank`. `factor` fills them in."""
        super().__init__()
        rows, columns = layer.weight.flatten(1).shape
        self.rank = min(rank, rows, columns)
        self.base = with_weight(layer, layer.weight.new_zeros(self.rank, columns), None)
        self.up = nn.Parameter(layer.weight.new_zeros(rows, self.rank))
        self.bias = layer.bias
        self.rest: Dense | None = None

    @property
    def basis(self) -> Tensor:
        """V_base, (d, n)."""
        return self.base.weight.flatten(1)

    @property
    def is_smaller(self) -> bool:
        """Whether it holds fewer numbers, and so costs less, than it would multiplied out."""
        product = len(self.up) * self.basis.shape[1]
        return self.rest is None and self.up.numel() + self.basis.numel() < product

    def forward(self, inputs: Tensor) -> Tensor:
        """The layer's output for `inputs`."""
        return self.project(inputs, self.base(inputs), self.up)

    def project(self, inputs: Tensor, features: Tensor, up: Tensor) -> Tensor:
        """The output for `inputs`, given the `features` that `base` made and an (m, d) `up`."""
        outputs = self.widen(features, up, self.bias)
        return outputs if self.rest is None else outputs + self.rest(inputs)

    def narrow(self, inputs: Tensor, rows: Tensor) -> Tensor:
        """Apply the (r, n) matrix `rows` to `inputs`, as `base` applies V_base."""
        weight = rows.reshape(-1, *self.base.weight.shape[1:])
        return torch.func.functional_call(self.base, {"weight": weight}, inputs)

    def widen(self, features: Tensor, up: Tensor, bias: Tensor | None = None) -> Tensor:
        """Apply the (m, r) matrix `up`, and `bias`, to r channels of `features`."""
        if isinstance(self.base, nn.Linear):
            return functional.linear(features, up, bias)
        return functional.conv2d(features, up[..., None, None], bias)

    @property
    def weight(self) -> Tensor:
        """Multiplied out, in the dense layer's shape."""
        product = (self.up @ self.basis).view(-1, *self.base.weight.shape[1:])
        return product if self.rest is None else product + self.rest.weight

    def dense(self) -> Dense:
        """An ordinary layer with the same outputs."""
        return with_weight(self.base, self.weight, self.bias)

    @torch.no_grad()
    def mix(self, mixing: Tensor) -> None:
        """Set V_adapt = (I + M) V_base in place, where M is the (d, d) `mixing`."""
        self.base.weight.add_((mixing @ self.basis).view(self.base.weight.shape))


def layers_of[Layer: nn.Module](model: nn.Module, kind: type[Layer]) -> dict[str, Layer]:
    return {name: layer for name, layer in model.named_modules() if isinstance(layer, kind)}


@torch.no_grad()
def factor[Module: nn.Module](
    model: Module,
    rank: int,
    where: Callable[[str, Dense], bool] = lambda name, layer: True,
    *,
    svd: bool = True,
    keep_rest: bool = False,
) -> Module:
    """Replace layers by their truncated SVD, in place, and return the model.

    A truncated model should be trained again before it is adapted. A layer that is not one matrix,
    such as a grouped convolution, stays as it is.

    Args:
        model: Any module.
        rank: How many rank slices each layer keeps.
        where: Picks the Linear and Conv2d layers to factor, by name and layer. Defaults to all.
        svd: With False the factors are zeros, ready for `load_state_dict`.
        keep_rest: Also keep what the truncation leaves out, so that no output changes.
    """
    for name, layer in list(model.named_modules()):
        if not isinstance(layer, Dense):
            continue
        inside_factored = isinstance(model.get_submodule(name.rpartition(".")[0]), Factored)
        if inside_factored or not where(name, layer) or why_not_factored(layer):
            continue
        factored = Factored(layer, rank).train(layer.training)
        if svd:
            weight = layer.weight.flatten(1).double()
            # The triangle has the same left vectors, and for a wide filter it is far smaller.
            triangle = torch.linalg.qr(weight.T, "r").R.T
            left = torch.linalg.svd(triangle, False)[0][:, : factored.rank]
            # Libraries differ in the signs that they choose, and a saved M depends on them.
            left = left * left.gather(0, left.abs().argmax(0, keepdim=True)).sign()
            factored.up.copy_(left)
            factored.base.weight.copy_((left.T @ weight).view_as(factored.base.weight))
        if keep_rest:
            rest = layer.weight.flatten(1) - factored.up @ factored.basis
            factored.rest = with_weight(layer, rest, None)
        model.set_submodule(name, factored)
    return model


@torch.no_grad()
def why_not_factored(layer: nn.Module) -> str | None:
    """None if the layer's output is the product of its weight and its input, as factors need."""
    if not isinstance(layer, Dense):
        return f"it is a {type(layer).__name__}"
    if getattr(layer, "groups", 1) > 1:
        return "it is a grouped or depthwise convolution"
    if type(layer) in (nn.Linear, nn.Conv2d) and isinstance(layer.weight, nn.Parameter):
        return None
    # A subclass may only pad in its own way, or it may standardise its weight. A trial tells.
    random, sides = torch.Generator().manual_seed(0), []
    if isinstance(layer, nn.Conv2d):
        sides = [
            size * step + 2 for size, step in zip(layer.kernel_size, layer.dilation, strict=True)
        ]
    inputs = torch.randn(2, layer.weight.shape[1], *sides, generator=random).to(layer.weight)
    with suppress(AttributeError, KeyError, RuntimeError, TypeError):
        trial = Factored(layer, 1)
        trial.up[0], trial.basis[0] = 1, layer.weight[0].flatten() / 2
        trial.rest = with_weight(layer, layer.weight.flatten(1) - trial.up @ trial.basis, None)
        expected = layer(inputs)
        if (trial(inputs) - expected).norm() <= 0.01 * expected.norm():
            return None
    return f"it is a {type(layer).__name__} that does more than multiply by its weight"


def multiply_out[Module: nn.Module](model: Module, *, all_layers: bool = True) -> Module:
    """Make factored layers ordinary again, in place, and return the model.

    Args:
        model: A factored module with no adapters.
        all_layers: With False, only layers that are no smaller as factors.
    """
    for name, layer in layers_of(model, Factored).items():
        if all_layers or not layer.is_smaller:
            model.set_submodule(name, layer.dense())
    return model


def mix[Module: nn.Module](model: Module, mixings: Mapping[str, Tensor]) -> Module:
    """Merge Alfa's result into a model, in place, and return it.

    Args:
        model: A factored module with no adapters.
        mixings: The (d, d) matrix M of each layer, by name, as `mixings` returns them.

    Raises:
        KeyError: A name is not that of a factored layer.
    """
    layers = layers_of(model, Factored)
    for name, mixing in mixings.items():
        layers[name].mix(mixing)
    return model


def with_weight(layer: Dense, weight: Tensor, bias: Tensor | None) -> Dense:
    """A layer that strides and pads like `layer`, with another (rows, n) weight."""
    copy = deepcopy(layer)
    copy.weight = nn.Parameter(weight.detach().reshape(-1, *layer.weight.shape[1:]))
    copy.bias = bias  # type: ignore[assignment]
    if isinstance(copy, nn.Linear):
        copy.out_features = len(weight)
    else:
        copy.out_channels = len(weight)
    return copy


class BufferedMixing(nn.Module):
    """A factored layer whose M is a buffer, for a graph that receives it with each call."""

    mixing: Tensor

    def __init__(self, layer: Factored) -> None:
        super().__init__()
        self.layer = layer
        self.register_buffer("mixing", layer.up.new_zeros(layer.rank, layer.rank))

    def forward(self, inputs: Tensor) -> Tensor:
        layer, features = self.layer, self.layer.base(inputs)
        up = layer.up + layer.up @ self.mixing.to(features.dtype)
        if isinstance(layer.base, nn.Linear):
            return layer.project(inputs, features, up)
        # A product, because runtimes tune a convolution only for weights that are constant.
        outputs = nn.functional.linear(features.movedim(1, 3), up, layer.bias).movedim(3, 1)
        return outputs if layer.rest is None else outputs + layer.rest(inputs)


def with_mixing_buffers[Module: nn.Module](model: Module) -> Module:
    """In place. Each layer's M is then the buffer `<layer>.mixing`."""
    for name, layer in layers_of(model, Factored).items():
        model.set_submodule(name, BufferedMixing(layer))
    return model
