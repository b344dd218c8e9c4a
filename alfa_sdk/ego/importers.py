"""Published weights under our names: DINOv2, DINOv3, and the ARGaze authors' checkpoint."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
import yaml
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from alfa_runtime.common.base import AlfaError
from alfa_sdk.ego.config import MAP_CELLS, EgoConfig, EncoderConfig
from alfa_sdk.ego.network.step import EgoNet
from alfa_sdk.ego.weights import new_network
from alfa_sdk.models.checkpoints import Checkpoint, renamed
from alfa_sdk.training.pretrained import hub_weights

# Both families, as `transformers` 4 and 5 name them, to one set of names.
_DINO_NAMES = (
    (r"^(encoder\.|model\.)?layer\.", "blocks."),
    (r"^embeddings\.patch_embeddings(\.projection)?", "embed"),
    (r"^layernorm", "norm"),
    (r"attention\.(attention\.query|q_proj)", "attention.query"),
    (r"attention\.(attention\.key|k_proj)", "key"),
    (r"attention\.(attention\.value|v_proj)", "value"),
    (r"attention\.(output\.dense|o_proj)", "attention.out"),
    (r"mlp\.(fc1|up_proj)", "up"),
    (r"mlp\.(fc2|down_proj)", "down"),
)

_HEAD_WIDTH = 64
_RELEASE_NAMES = (
    (r"^query_tokens", "queries"),
    (r"^token_type_embed\.weight", "types"),
    (r"^temporal_pos_embed\.weight", "history.times"),
    (r"^hm_to_tokens\.0", "history.embed"),
    (r"^hm_to_tokens\.1", "history.norm"),
    (r"^multiscale_proj", "taps"),
    (r"^feature_proj", "fuse"),
    (r"^decoder_layers", "layers"),
    (r"self_attn", "own"),
    (r"cross_attn", "cross"),
    (r"out_proj", "out"),
    (r"ffn\.0", "up"),
    (r"ffn\.3", "down"),
    (r"^pixel_decoder_conv1", "head.stages.0"),
    (r"^pixel_decoder_conv2", "head.stages.1"),
    (r"^pixel_final_proj", "head.out"),
)
_REQUIRED = {
    "MODEL_NAME": "DINOv3_ARHeatmapGazeTemplate",
    "HEATMAP_SIZE": MAP_CELLS,
    "USE_MULTISCALE_FEATURES": True,
    "USE_TEMPLATE_TOKENS": True,
    "USE_ORIGINAL_TEMPLATE_TOKENS": False,
    "USE_FULL_FRAME_TEMPLATE": False,
    "TEMPLATE_USE_GAZE_CENTER": True,
    "TEMPLATE_HISTORY_LENGTH": 1,
    "USE_ROI_PROMPT": False,
    "USE_ROI_INSTEAD_OF_TEMPLATE": False,
}
"""The release's other values of these compute things that this model does in another way."""


def downloaded_encoder(shape: EncoderConfig) -> dict[str, Tensor]:
    assert shape.source
    return encoder_state(load_file(hub_weights(shape.source)), shape)


def encoder_state(weights: Mapping[str, Tensor], shape: EncoderConfig) -> dict[str, Tensor]:
    state = renamed(weights, _DINO_NAMES)
    state.pop("embeddings.mask_token", None)
    state["embed.weight"] = state["embed.weight"].flip(1)  # RGB to BGR
    for name in [name for name in state if name.startswith("blocks.")]:
        if int(name.split(".")[1]) >= shape.depth:
            del state[name]
    leading = state.pop("embeddings.cls_token")
    if shape.family == "dinov3":
        state["leading"] = torch.cat([leading, state.pop("embeddings.register_tokens")], 1)
    else:
        positions = state.pop("embeddings.position_embeddings")
        side = round((positions.shape[1] - 1) ** 0.5)
        square = positions[:, 1:].unflatten(1, (side, side)).permute(0, 3, 1, 2)
        resized = functional.interpolate(square, shape.grid, mode="bicubic")
        state["leading"], state["positions"] = leading + positions[:, :1], resized[0].flatten(1).T

    for block in (f"blocks.{index}." for index in range(shape.depth)):
        state.setdefault(f"{block}key.bias", torch.zeros(shape.width))
        for part in ("weight", "bias"):
            halves = [state.pop(f"{block}{half}.{part}") for half in ("key", "value")]
            state[f"{block}attention.key_value.{part}"] = torch.cat(halves)
        for number, layer in ((1, "attention.out"), (2, "down")):
            scale = state.pop(f"{block}layer_scale{number}.lambda1")
            state[f"{block}{layer}.weight"] = state[f"{block}{layer}.weight"] * scale[:, None]
            state[f"{block}{layer}.bias"] = state[f"{block}{layer}.bias"] * scale
    return state


def import_release(checkpoint: Checkpoint, final_norm: bool) -> EgoNet:
    weights, path = checkpoint.weights, checkpoint.path
    try:
        config = _config(yaml.safe_load(checkpoint.content["cfg"]), weights, path, final_norm)
        network = new_network(config)
        state = _state(weights, config)
        network.load_state_dict({name: state[name] for name in network.state_dict()})
    except (AttributeError, LookupError, RuntimeError, TypeError, yaml.YAMLError) as error:
        raise AlfaError(
            f"{path} is not a whole ARGaze checkpoint, with model_state and cfg. Download it again."
        ) from error
    return network


def _config(
    cfg: dict[str, Any], weights: dict[str, Tensor], path: Path, final_norm: bool
) -> EgoConfig:
    model, data = cfg["MODEL"], cfg["DATA"]
    for name, value in _REQUIRED.items():
        if model.get(name, value) != value:
            raise AlfaError(f"{path} has {name}: {model[name]}. Only {value} can be imported.")
    if {*data.get("MEAN", [0.45])} != {0.45} or {*data.get("STD", [0.225])} != {0.225}:
        raise AlfaError(f"{path} has its own MEAN or STD. Only 0.45 and 0.225 can be imported.")
    width, _, patch_px, _ = weights["encoder.embeddings.patch_embeddings.weight"].shape
    encoder = dict(
        family="dinov3",
        source=model.get("DINOV3_MODEL_NAME", "DINOv3"),
        patch_px=patch_px,
        width=width,
        depth=sum(name.endswith("layer_scale1.lambda1") for name in weights),
        heads=width // _HEAD_WIDTH,
        registers=weights["encoder.embeddings.register_tokens"].shape[1],
        taps=model.get("MULTISCALE_LAYERS", EncoderConfig.model_fields["taps"].default),
    )
    scales = model.get("TEMPLATE_SCALES", 0.25)
    fields = dict(
        trained=True,
        origin=f"imported from {path.name}",
        licence="the checkpoint's own terms, and the DINOv3 licence",
        encoder=encoder,
        layers=model.get("NUM_DECODER_LAYERS", 3),
        heads=model.get("NUM_ATTENTION_HEADS", 8),
        feed_forward=len(weights["decoder_layers.0.ffn.0.weight"]),
        history=model.get("HISTORY_LENGTH", 3),
        interval_s=data.get("SAMPLING_RATE", 8) / data.get("TARGET_FPS", 24),
        template_scales=scales if isinstance(scales, list) else [scales],
        temporal_embedding=model.get("USE_TEMPORAL_EMBED", True),
        type_embedding=model.get("USE_TOKEN_TYPE_EMBED", True),
        registers_as_patches=True,
        history_form="logits",
        normalised_twice=True,
        final_norm=final_norm,
        centre_crop=True,
    )
    return EgoConfig.parse(fields, path, "It is a variant that cannot be imported.")


def _state(weights: dict[str, Tensor], config: EgoConfig) -> dict[str, Tensor]:
    encoder = {
        n.removeprefix("encoder."): t for n, t in weights.items() if n.startswith("encoder.")
    }
    state = renamed(weights, _RELEASE_NAMES)
    state |= {
        f"encoder.{n}": tensor for n, tensor in encoder_state(encoder, config.encoder).items()
    }
    for name, tensor in list(state.items()):
        attention, joined, part = name.partition("in_proj_")
        if joined:
            query, key_value = tensor.tensor_split([config.encoder.width])
            state |= {f"{attention}query.{part}": query, f"{attention}key_value.{part}": key_value}
    return state
