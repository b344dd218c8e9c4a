"""The scene encoder: a vision transformer of the DINOv2 or the DINOv3 kind."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from alfa_sdk.ego.config import EgoConfig
from alfa_sdk.training.pretrained import IMAGENET_DEVIATION, IMAGENET_MEAN


class Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)
        self.out = nn.Linear(width, width)

    def forward(
        self, tokens: Tensor, memory: Tensor, turn: Callable[[Tensor], Tensor] | None = None
    ) -> Tensor:
        """(batch, n, width) tokens look at (batch, m, width) memory. `turn` is a rotary code."""
        query, key, value = (
            each.unflatten(2, (self.heads, -1)).transpose(1, 2)
            for each in (self.query(tokens), *self.key_value(memory).chunk(2, dim=2))
        )
        if turn:
            query, key = turn(query), turn(key)
        mixed = functional.scaled_dot_product_attention(query, key, value)
        return self.out(mixed.transpose(1, 2).flatten(2))


_ROTARY_BASE = 100


class Block(nn.Module):
    """A pre-norm block. DINO's layer scales are folded into `attention.out` and `down`."""

    def __init__(self, width: int, heads: int, eps: float) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(width, eps), nn.LayerNorm(width, eps)
        self.attention = Attention(width, heads)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, tokens: Tensor, rotary: nn.Module | None) -> Tensor:
        normed = self.norm1(tokens)
        tokens = tokens + self.attention(normed, normed, rotary)
        return tokens + self.down(functional.gelu(self.up(self.norm2(tokens))))


class Rotary(nn.Module):
    """Rotary position encoding, by row and column, for the patch tokens only."""

    cos: Tensor
    sin: Tensor

    def __init__(self, size: int, grid: int, leading: int) -> None:
        super().__init__()
        centres = (2 * torch.arange(grid) + 1) / grid - 1
        frequencies = _ROTARY_BASE ** -torch.arange(0, 1, 4 / size)
        angles = 2 * torch.pi * torch.cartesian_prod(centres, centres)[..., None] * frequencies
        angles = functional.pad(angles.flatten(1), (0, 0, leading, 0))  # (tokens, size / 2)
        self.register_buffer("cos", angles.cos().tile(2), persistent=False)
        self.register_buffer("sin", torch.cat([-angles.sin(), angles.sin()], 1), persistent=False)

    def forward(self, heads: Tensor) -> Tensor:
        return heads * self.cos + torch.cat(heads.chunk(2, -1)[::-1], -1) * self.sin


class Encoder(nn.Module):
    gain: Tensor
    offset: Tensor

    def __init__(self, config: EgoConfig) -> None:
        super().__init__()
        shape = config.encoder
        width, leading, self.patches = shape.width, 1 + shape.registers, shape.grid**2
        self.taps, self.final_norm = shape.taps, config.final_norm
        self.first = 1 if config.registers_as_patches else leading

        gain, offset = (1 / 255**2 / 0.225, -2 / 255) if config.normalised_twice else (1 / 255, 0)
        mean, deviation = (torch.tensor(each[::-1]) for each in (IMAGENET_MEAN, IMAGENET_DEVIATION))
        self.register_buffer("gain", (gain / deviation)[:, None, None], persistent=False)
        self.register_buffer(
            "offset", ((offset - mean) / deviation)[:, None, None], persistent=False
        )

        self.embed = nn.Conv2d(3, width, shape.patch_px, shape.patch_px)
        self.leading = nn.Parameter(0.02 * torch.randn(1, leading, width))
        turns = shape.family == "dinov3"
        self.rotary = Rotary(width // shape.heads, shape.grid, leading) if turns else None
        self.positions = None if turns else nn.Parameter(0.02 * torch.randn(self.patches, width))
        eps = 1e-5 if turns else 1e-6
        self.blocks = nn.ModuleList(Block(width, shape.heads, eps) for _ in range(shape.depth))
        self.norm = nn.LayerNorm(width, eps)

    def forward(self, pixels: Tensor) -> list[Tensor]:
        """(batch, 3, size, size) BGR from 0 to 255, to (batch, patches, width) for each tap."""
        tokens = self.embed(pixels * self.gain + self.offset).flatten(2).transpose(1, 2)
        if self.positions is not None:
            tokens = tokens + self.positions
        states = [torch.cat([self.leading.expand(len(tokens), -1, -1), tokens], 1)]
        for block in self.blocks:
            states.append(block(states[-1], self.rotary))
        if self.final_norm:
            states[-1] = self.norm(states[-1])
        return [states[tap][:, self.first : self.first + self.patches] for tap in self.taps]
