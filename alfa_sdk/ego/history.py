"""The ways in which earlier maps reach the decoder.

Each takes (batch, k, 64, 64) maps, oldest first, and (batch, patches, width) queries, and returns
the decoder's tokens, with the queries last.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from alfa_sdk.ego.config import EgoConfig

_DETAIL = 4
"""As channels, a map keeps this many cells across each patch."""


class HistoryTokens(nn.Module):
    """The paper's: a token for each patch of each map."""

    def __init__(self, config: EgoConfig) -> None:
        super().__init__()
        width, self.grid = config.encoder.width, config.encoder.grid
        self.embed = nn.Conv2d(1, width, 1)
        self.norm = nn.LayerNorm([width, self.grid, self.grid])
        self.times = (
            nn.Parameter(torch.randn(config.history, width)) if config.temporal_embedding else None
        )

    def forward(self, maps: Tensor, queries: Tensor, code: Tensor) -> Tensor:
        """`code` is the position and type of a history token."""
        small = functional.interpolate(maps, self.grid, mode="bilinear")
        features = self.norm(self.embed(small.flatten(0, 1)[:, None]))
        tokens = features.flatten(2).transpose(1, 2).unflatten(0, maps.shape[:2]) + code
        if self.times is not None:
            tokens = tokens + self.times[:, None]
        return torch.cat([tokens.flatten(1, 2), queries], 1)


class HistoryChannels(nn.Module):
    """Each query gains what the maps held at its patch, so the decoder has no more tokens."""

    def __init__(self, config: EgoConfig) -> None:
        super().__init__()
        self.cells = _DETAIL * config.encoder.grid
        self.embed = nn.Conv2d(config.history, config.encoder.width, _DETAIL, _DETAIL)

    def forward(self, maps: Tensor, queries: Tensor, code: Tensor) -> Tensor:
        features = self.embed(functional.interpolate(maps, self.cells, mode="bilinear"))
        return queries + features.flatten(2).transpose(1, 2)
