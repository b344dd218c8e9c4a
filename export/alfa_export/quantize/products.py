"""Layers rewritten as plain matrix products, which is what dynamic int8 speeds up."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class Product(nn.Module):
    """A linear layer whose weight is stored as ONNX's MatMul reads it, and so keeps its name."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        """`weight` is (outputs, inputs)."""
        super().__init__()
        self.weight = nn.Parameter(weight.T.contiguous())
        self.bias = nn.Parameter(weight.new_zeros(len(weight)) if bias is None else bias)

    def forward(self, tokens: Tensor) -> Tensor:
        return tokens @ self.weight + self.bias


class _Convolution(nn.Module):
    """A square kernel over square features that are padded by one."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.side = weight.shape[-1]
        self.product = Product(weight.permute(0, 2, 3, 1).flatten(1), bias)

    def forward(self, features: Tensor) -> Tensor:
        padded = functional.pad(features.permute(0, 2, 3, 1), (0, 0, 1, 1, 1, 1))
        size, shifts = padded.shape[1] - self.side + 1, range(self.side)
        taps = torch.cat([padded[:, r : r + size, c : c + size] for r in shifts for c in shifts], 3)
        return self.product(taps.flatten(1, 2)).unflatten(1, (size, size)).permute(0, 3, 1, 2)


class _Doubling(nn.Module):
    """A transposed 4 x 4 convolution of stride 2 is four of 2 x 2, interleaved."""

    def __init__(self, layer: nn.ConvTranspose2d) -> None:
        super().__init__()
        kernels = layer.weight.unflatten(3, (2, 2)).unflatten(2, (2, 2)).flip(2, 4)
        weight = kernels.permute(3, 5, 1, 0, 2, 4).flatten(0, 2)  # (2 x 2 x outputs, inputs, 2, 2)
        self.phases = _Convolution(weight, None if layer.bias is None else layer.bias.tile(4))

    def forward(self, features: Tensor) -> Tensor:
        phases = self.phases(features).permute(0, 2, 3, 1).unflatten(3, (2, -1)).transpose(2, 3)
        batch, size = len(phases), 2 * phases.shape[1]
        return phases.reshape(batch, size, size, -1)[:, 1:-1, 1:-1].permute(0, 3, 1, 2)


@torch.no_grad()
def as_products(model: nn.Module) -> None:
    """Rewrite, in place, every layer that has such a form."""
    for name, layer in list(model.named_modules()):
        if isinstance(layer, nn.Linear):
            model.set_submodule(name, Product(layer.weight, layer.bias))
        elif isinstance(layer, nn.Conv2d) and _shape(layer) == (3, 1, 1):
            model.set_submodule(name, _Convolution(layer.weight, layer.bias))
        elif isinstance(layer, nn.ConvTranspose2d) and _shape(layer) == (4, 2, 1):
            model.set_submodule(name, _Doubling(layer))


def _shape(layer: nn.Conv2d | nn.ConvTranspose2d) -> tuple[int | str, ...]:
    return layer.kernel_size[0], layer.stride[0], layer.padding[0]
