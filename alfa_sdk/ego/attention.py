"""Multi-head attention, for the encoder and the decoder."""

from collections.abc import Callable

from torch import Tensor, nn
from torch.nn import functional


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
