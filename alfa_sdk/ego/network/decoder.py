"""The transformer decoder, its head, and the two ways in which earlier heatmaps reach it."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from alfa_sdk.ego.config import MAP_CELLS, EgoConfig
from alfa_sdk.ego.network.encoder import Attention


class DecoderLayer(nn.Module):
    """A post-norm decoder layer. It needs no mask, since it is never given future frames."""

    def __init__(self, config: EgoConfig) -> None:
        super().__init__()
        width = config.encoder.width
        self.own, self.cross = Attention(width, config.heads), Attention(width, config.heads)
        self.up = nn.Linear(width, config.feed_forward)
        self.down = nn.Linear(config.feed_forward, width)
        self.norm1, self.norm2, self.norm3 = (nn.LayerNorm(width) for _ in range(3))
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, tokens: Tensor, context: Tensor, memory: Tensor) -> Tensor:
        """`tokens` are those of `context` whose outputs are wanted."""
        tokens = self.norm1(tokens + self.dropout(self.own(tokens, context)))
        tokens = self.norm2(tokens + self.dropout(self.cross(tokens, memory)))
        inner = self.dropout(functional.gelu(self.up(tokens)))
        return self.norm3(tokens + self.dropout(self.down(inner)))


class Head(nn.Module):
    def __init__(self, config: EgoConfig) -> None:
        super().__init__()
        self.grid = config.encoder.grid
        wide, narrow = config.head_channels
        self.stages = nn.Sequential(
            *(
                nn.Sequential(
                    nn.Conv2d(inputs, outputs, 3, padding=1),
                    nn.ReLU(),
                    nn.Dropout2d(config.dropout),
                    nn.ConvTranspose2d(outputs, outputs, 4, 2, 1),
                    nn.ReLU(),
                )
                for inputs, outputs in ((config.encoder.width, wide), (wide, narrow))
            )
        )
        self.out = nn.Conv2d(narrow, 1, 1)

    def forward(self, queries: Tensor) -> Tensor:
        """(batch, patches, width) to (batch, 64, 64) logits."""
        features = self.stages(queries.transpose(1, 2).unflatten(2, (self.grid, self.grid)))
        # The paper resizes first. The two commute, and this way one channel is resized.
        return functional.interpolate(self.out(features).float(), MAP_CELLS, mode="bilinear")[:, 0]


_DETAIL = 4
"""As channels, a map keeps this many cells across each patch."""


class HistoryTokens(nn.Module):
    """History as in the paper: a token for each patch of each earlier heatmap."""

    def __init__(self, config: EgoConfig) -> None:
        super().__init__()
        width, self.grid = config.encoder.width, config.encoder.grid
        self.embed = nn.Conv2d(1, width, 1)
        self.norm = nn.LayerNorm([width, self.grid, self.grid])
        self.times = (
            nn.Parameter(torch.randn(config.history, width)) if config.temporal_embedding else None
        )

    def forward(self, maps: Tensor, queries: Tensor, code: Tensor) -> Tensor:
        """The decoder's tokens, with the queries last.

        `maps` are (batch, k, 64, 64), oldest first, and `queries` are (batch, patches, width).
        `code` is the position and type of a history token.
        """
        small = functional.interpolate(maps, self.grid, mode="bilinear")
        features = self.norm(self.embed(small.flatten(0, 1)[:, None]))
        tokens = features.flatten(2).transpose(1, 2).unflatten(0, maps.shape[:2]) + code
        if self.times is not None:
            tokens = tokens + self.times[:, None]
        return torch.cat([tokens.flatten(1, 2), queries], 1)


class HistoryChannels(nn.Module):
    """History added to each query at its own patch, so the decoder gets no more tokens."""

    def __init__(self, config: EgoConfig) -> None:
        super().__init__()
        self.cells = _DETAIL * config.encoder.grid
        self.embed = nn.Conv2d(config.history, config.encoder.width, _DETAIL, _DETAIL)

    def forward(self, maps: Tensor, queries: Tensor, code: Tensor) -> Tensor:
        features = self.embed(functional.interpolate(maps, self.cells, mode="bilinear"))
        return queries + features.flatten(2).transpose(1, 2)
