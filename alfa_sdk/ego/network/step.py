"""ARGaze's one step, which training unrolls and export traces. It never branches on data."""

import numpy as np
import torch
from torch import Tensor, nn

from alfa_runtime.ego.pace import State
from alfa_sdk.ego.config import MAP_CELLS, EgoConfig
from alfa_sdk.ego.network.decoder import DecoderLayer, Head, HistoryChannels, HistoryTokens
from alfa_sdk.ego.network.encoder import Encoder

_TEMPERATURE = 2
_HISTORY, _QUERY, _TEMPLATE = range(3)


def position_code(grid: int, width: int) -> Tensor:
    """(patches, width): sines and cosines of the row, and then of the column."""
    frequencies = 10000 ** (-2 * torch.arange(width // 4) / width)
    places = torch.cartesian_prod(torch.arange(grid), torch.arange(grid))
    angles = places[..., None] * frequencies  # (patches, 2, width / 4)
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)


class EgoNet(nn.Module):
    position: Tensor

    def __init__(self, config: EgoConfig) -> None:
        super().__init__()
        self.config = config
        shape, width = config.encoder, config.encoder.width
        self.encoder = Encoder(config).requires_grad_(shape.source is None)
        self.taps = nn.ModuleList(nn.Linear(width, width) for _ in shape.taps)
        self.fuse = nn.Sequential(nn.Linear(len(shape.taps) * width, width), nn.LayerNorm(width))
        self.register_buffer("position", position_code(shape.grid, width), persistent=False)
        self.queries = nn.Parameter(0.02 * torch.randn(1, shape.grid**2, width))
        self.types = nn.Parameter(torch.randn(3, width)) if config.type_embedding else None
        self.mark = nn.Parameter(torch.zeros(width)) if config.template_source == "mark" else None
        history = HistoryTokens if config.history_as == "tokens" else HistoryChannels
        self.history = history(config) if config.history else None
        self.layers = nn.ModuleList(DecoderLayer(config) for _ in range(config.layers))
        self.head = Head(config)

    def start(self) -> State:
        """The state before the first frame, with no batch axis. Everything is oldest first."""
        config, shape = self.config, self.config.encoder
        frames, size = config.template_frames, config.view.size_px
        state: State = {
            "history": np.zeros((max(config.history, frames), MAP_CELLS, MAP_CELLS), "f4")
        }
        if config.template_source == "pixels":
            state["previous"] = np.zeros((frames, size, size, 3), np.uint8)
        elif config.template_source == "tokens":
            state["previous"] = np.zeros((frames, shape.grid**2, shape.width), np.float32)
        if "previous" in state:
            state["seen"] = np.zeros(frames, np.float32)
        return state

    def forward(self, frame: Tensor, history: Tensor, *earlier: Tensor) -> tuple[Tensor, ...]:
        """(batch, size, size, 3) BGR and the state, to a heatmap, a point and the next state."""
        config = self.config
        tokens, memory = self._memory(frame, history, *earlier)
        queries = (self.queries + self._code(_QUERY)).expand_as(tokens)
        if config.frame_in_queries:
            queries = queries + tokens
        if self.history:
            # A probability is about one at the peak of a label, once it is scaled so.
            gain = 1 if config.history_form == "logits" else MAP_CELLS
            maps = gain * history[:, -config.history :]
            queries = self.history(maps, queries, self._code(_HISTORY))
        logits = self.head(self.decode(queries, memory))

        heatmap = _softmax(logits / _TEMPERATURE)
        # Sharpened, so that with two peaks the point is on the higher one and not between them.
        point = centre(_softmax(2 * logits), MAP_CELLS)
        news = [logits if config.history_form == "logits" else heatmap]
        if earlier:
            news += [frame if config.template_source == "pixels" else tokens]
            news += [torch.ones_like(point[:, 0])]
        state = zip((history, *earlier), news, strict=True)
        return heatmap, point, *(_pushed(old, new) for old, new in state)

    def decode(self, tokens: Tensor, memory: Tensor) -> Tensor:
        """Run the decoder. Its last layer computes only the queries, which the head reads."""
        *first, last = self.layers
        for layer in first:
            tokens = layer(tokens, tokens, memory)
        return last(tokens[:, -len(self.position) :], tokens, memory)

    def _encode(self, pixels: Tensor) -> Tensor:
        states = self.encoder(pixels)
        return self.fuse(
            torch.cat([tap(s) for tap, s in zip(self.taps, states, strict=True)], 2)
        ).float()

    def _code(self, kind: int) -> Tensor:
        return self.position if self.types is None else self.position + self.types[kind]

    def _memory(
        self,
        frame: Tensor,
        history: Tensor,
        previous: Tensor | None = None,
        seen: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """The frame's tokens; and what the decoder looks at: the templates, then the frame."""
        config = self.config
        pixels, maps = frame.float().permute(0, 3, 1, 2), history[:, -config.template_frames :]
        if config.history_form == "logits":
            centres = centre(_softmax(maps), MAP_CELLS - 1)
        else:
            centres = centre(maps * maps, MAP_CELLS)

        if previous is None or seen is None:
            tokens = self._encode(pixels)
            if self.mark is not None:
                cover = marked(centres[:, -1], config.template_scales[0], config.encoder.grid)
                tokens = tokens + cover * self.mark
            return tokens, tokens + self.position

        # Until there is an earlier frame, the middle of this one stands in for it.
        known = seen > 0
        centres = torch.where(known[..., None], centres, 0.5)
        windows = [
            (n, scale) for n in range(config.template_frames) for scale in config.template_scales
        ]
        if config.template_source == "pixels":
            earlier = previous.float().permute(0, 1, 4, 2, 3)
            earlier = torch.where(known[..., None, None, None], earlier, pixels[:, None])
            crops = [pixel_window(earlier[:, n], centres[:, n], scale) for n, scale in windows]
            *templates, tokens = self._encode(torch.cat([*crops, pixels])).split(len(pixels))
        else:
            tokens = self._encode(pixels)
            earlier = torch.where(known[..., None, None], previous, tokens[:, None])
            templates = [token_window(earlier[:, n], centres[:, n], scale) for n, scale in windows]
        coded = [template + self._code(_TEMPLATE) for template in templates]
        return tokens, torch.cat([*coded, tokens + self.position], 1)


def _pushed(older: Tensor, new: Tensor) -> Tensor:
    """Drop the oldest entry and append `new`, in float, since TensorRT can only cast uint8."""
    return torch.cat([older.float(), new.float()[:, None]], 1)[:, 1:].to(older.dtype)


def _softmax(maps: Tensor) -> Tensor:
    return maps.flatten(-2).softmax(-1).view_as(maps)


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
    """Crop a square of (batch, patches, width) tokens, interpolating between patches."""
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
