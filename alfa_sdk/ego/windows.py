"""Where a map points, and the square around that place. There is no branch on data here."""

import torch
from torch import Tensor


def centre(weights: Tensor, span: int) -> Tensor:
    """(..., cells, cells) to (..., 2): the weighted mean of x and y, with cell i at i / span."""
    places = torch.arange(weights.shape[-1], device=weights.device) / span
    # An empty map points at its middle. The exporter would drop so small a term from a sum.
    sums = torch.stack([weights.sum(-2), weights.sum(-1)], -2).clamp(min=1e-20)
    return (sums * places).sum(-1) / sums.sum(-1)


def pixel_window(images: Tensor, centres: Tensor, scale: float) -> Tensor:
    """A square of whole pixels around (batch, 2) centres, enlarged to the size of the images."""
    size = images.shape[-1]
    side = round(scale * size)
    inside = (torch.arange(size, device=images.device) + 0.5) * side / size - 0.5
    corner = (centres * (size - 1)).round() - side // 2
    across, down = _weights(corner[..., None] + inside.clamp(0, side - 1))
    return down[:, None] @ images @ across[:, None].mT


def token_window(tokens: Tensor, centres: Tensor, scale: float) -> Tensor:
    """The same of (batch, patches, width) tokens, but free to fall between patches."""
    grid = round(tokens.shape[1] ** 0.5)
    inside = (torch.arange(grid, device=tokens.device) + 0.5 - grid / 2) * scale
    across, down = _weights(centres[..., None] * grid - 0.5 + inside)
    both = down[:, :, None, :, None] * across[:, None, :, None]
    return both.flatten(3).flatten(1, 2) @ tokens


def marked(centres: Tensor, scale: float, grid: int) -> Tensor:
    """(batch, patches, 1): how much of each patch the square covers."""
    patches = torch.arange(grid, device=centres.device) + 0.5
    cover = (scale * grid / 2 + 0.5 - (patches - grid * centres[..., None]).abs()).clamp(0, 1)
    return (cover[:, 1, :, None] * cover[:, 0, None]).flatten(1)[..., None]


def _weights(places: Tensor) -> tuple[Tensor, ...]:
    """For (batch, 2, n) columns and rows, two (batch, n, n) bilinear maps. An edge is a mirror."""
    last = places.shape[-1] - 1
    mirrored = last - (last - places.abs()).abs()
    apart = mirrored[..., None] - torch.arange(last + 1, device=places.device)
    return (1 - apart.abs()).relu().unbind(1)
