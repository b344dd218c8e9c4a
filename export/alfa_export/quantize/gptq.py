"""Rounds weights to int8 so that each error is made up for by the weights not yet rounded.

This is GPTQ (Frantar et al., 2022). Plain rounding leaves a DINOv2 model further from fp32.
"""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor, nn

from alfa_export.hooks import forward_hooks
from alfa_export.quantize.cpu import WEIGHT_LIMIT
from alfa_export.quantize.products import Product
from alfa_runtime.common.base import Array

_DAMPING = 0.05
_BLOCK = 64


@torch.no_grad()
def gptq_weights(layers: Mapping[str, nn.Module], run: Callable[[], object]) -> dict[str, Array]:
    """The int8 graph's tensors for these layers, fitted to the inputs that they see in `run`."""
    grams: dict[nn.Module, Tensor] = {}

    def hook(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        rows = inputs[0].flatten(0, -2)
        grams[layer] = grams.get(layer, 0) + rows.T @ rows

    with forward_hooks(layers.values(), hook):
        run()
    tensors = {}
    for name, layer in layers.items():
        assert isinstance(layer, Product)
        scale = layer.weight.abs().amax(0).clamp(min=1e-6) / WEIGHT_LIMIT
        tensors[f"{name}.weight_scale"] = scale.numpy()
        tensors[f"{name}.weight_quantized"] = _round(layer.weight / scale, grams[layer]).numpy()
    return tensors


def _round(units: Tensor, gram: Tensor) -> Tensor:
    """`units` is (inputs, outputs), and `gram` is the (inputs, inputs) sum of x xᵀ."""
    damped = gram.double() + torch.eye(len(gram)) * (_DAMPING * gram.diag().mean() + 1e-9)
    spread = torch.linalg.cholesky(
        torch.cholesky_inverse(torch.linalg.cholesky(damped)), upper=True
    ).float()
    spread /= spread.diagonal()[:, None].clone()
    # Rows beyond a block take its errors in one product, which is far quicker than one by one.
    for first in range(0, len(units), _BLOCK):
        end, block = first + _BLOCK, units[first : first + _BLOCK]
        near, errors = spread[first:end, first:end], torch.empty_like(block)
        for row in range(len(block)):
            whole = block[row].round().clamp(-WEIGHT_LIMIT, WEIGHT_LIMIT)
            errors[row] = whole - block[row]
            block[row + 1 :].addr_(near[row, row + 1 :], errors[row])
            block[row] = whole
        units[end:].addmm_(spread[first:end, end:].T, errors)
    return units.to(torch.int8)
