"""The shape of an ego model. Each of the paper's ablations is one value here."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from alfa_runtime.common.base import AlfaError, Record
from alfa_runtime.geometry.warp import View

MAP_CELLS = 64

Share = Annotated[float, Field(ge=0, le=1)]
Few = Annotated[int, Field(ge=1, le=24)]


class EncoderConfig(Record):
    family: Literal["dinov2", "dinov3"]
    """DINOv2 has learned positions; DINOv3 has rotary ones, and register tokens."""
    source: str | None
    """The hub's name for its weights, which stay frozen. With None it is trained with the rest."""
    patch_px: PositiveInt
    grid: PositiveInt = 14
    width: PositiveInt = 384
    depth: Few = 12
    heads: PositiveInt = 6
    registers: NonNegativeInt = 0
    taps: tuple[int, ...] = (-3, -2, -1)
    """The layers whose outputs are used."""


class EgoConfig(Record):
    model_config = ConfigDict(extra="forbid")

    format_version: Literal[1] = 1
    kind: Literal["ego"] = "ego"
    trained: bool = False
    origin: str = "random weights"
    licence: str = "Apache-2.0"

    encoder: EncoderConfig
    layers: Few = 3
    heads: PositiveInt = 8
    feed_forward: PositiveInt = 1536
    head_channels: tuple[PositiveInt, PositiveInt] = (256, 128)
    dropout: Share = 0.1
    frame_in_queries: bool = False
    """Whether each query starts with its own patch's token added."""

    history: Annotated[int, Field(ge=0, le=24)] = 3
    history_as: Literal["tokens", "channels"] = "tokens"
    interval_s: PositiveFloat = 1 / 3
    scheduled_sampling: Share = 0.3

    template_source: Literal["pixels", "tokens", "mark", "none"] = "pixels"
    """A crop that is encoded; a crop of the earlier frame's tokens; or a mark on this frame's."""
    template_scales: Annotated[
        tuple[Annotated[Share, Field(ge=0.05)], ...], Field(min_length=1)
    ] = (0.35,)
    template_frames: Few = 1
    temporal_embedding: bool = True
    type_embedding: bool = True

    # Where the authors' release departs from the paper. The defaults are the paper's.
    registers_as_patches: bool = False
    history_form: Literal["probabilities", "logits"] = "probabilities"
    normalised_twice: bool = False
    final_norm: bool = True
    centre_crop: bool = False

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        encoder = self.encoder
        if encoder.width % self.heads or encoder.width % (4 * encoder.heads):
            raise ValueError(f"the heads do not divide the width, {encoder.width}")
        if not encoder.taps or not all(-encoder.depth <= tap < 0 for tap in encoder.taps):
            raise ValueError("taps count back from the encoder's last layer, -1")
        return self

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that change the model's output, which a profile must therefore match."""
        labels = {"format_version", "kind", "trained", "origin", "licence"}
        return self.model_dump(mode="json", exclude=labels | {"dropout", "scheduled_sampling"})

    @property
    def view(self) -> View:
        return View(size_px=self.encoder.grid * self.encoder.patch_px, centre_crop=self.centre_crop)


ENCODERS = {
    "dinov2": EncoderConfig(family="dinov2", source="facebook/dinov2-small", patch_px=14),
    "dinov3": EncoderConfig(
        family="dinov3", source="facebook/dinov3-vits16-pretrain-lvd1689m", patch_px=16, registers=4
    ),
    "toy": EncoderConfig(
        family="dinov2", source=None, patch_px=8, grid=8, width=64, depth=2, heads=2, taps=(-1,)
    ),
}

_FAST = {"template_source": "tokens", "history_as": "channels", "frame_in_queries": True}
_TOY = {"layers": 2, "heads": 2, "feed_forward": 128, "head_channels": (32, 16), "dropout": 0}
_EDGE = {"layers": 2, "heads": 6, "feed_forward": 384, "head_channels": (64, 32)}
PRESETS: dict[str, dict[str, Any]] = {
    "paper": {},
    "fast": _FAST,
    "edge": _FAST | _EDGE,
    "toy": _FAST | _TOY,
}
_EDGE_ENCODER = {"depth": 6, "grid": 12, "taps": (-2, -1)}
"""The first half of the published encoder, so that it still starts out knowing real scenes."""


def configured(preset: str, encoder: str | None = None, settings: Sequence[str] = ()) -> EgoConfig:
    """A preset, changed by settings such as "history=1" or "template_scales=[0.25,0.35]"."""
    encoder = encoder or ("toy" if preset == "toy" else "dinov2")
    for what, name, known in (("preset", preset, PRESETS), ("encoder", encoder, ENCODERS)):
        if name not in known:
            raise AlfaError(f"there is no {what} called {name}. Use {', '.join(known)}.")
    shape = ENCODERS[encoder].model_copy(update=_EDGE_ENCODER if preset == "edge" else {})
    fields: dict[str, Any] = PRESETS[preset] | {"encoder": shape}
    for setting in settings:
        name, _, value = setting.partition("=")
        fields[name] = value
        with suppress(ValueError):
            fields[name] = json.loads(value)
    return EgoConfig.parse(fields, "--set", "Write it like --set history=1.")
