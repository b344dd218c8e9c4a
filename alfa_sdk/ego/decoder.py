"""The transformer decoder, and the head that turns its queries into a map."""

from torch import Tensor, nn
from torch.nn import functional

from alfa_sdk.ego.attention import Attention
from alfa_sdk.ego.config import MAP_CELLS, EgoConfig


class DecoderLayer(nn.Module):
    """Post-norm, with no mask: the step is causal because it is fed nothing of the future."""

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
