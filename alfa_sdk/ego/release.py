"""Imports a checkpoint of the authors' release, with the quirks that its weights expect."""

from pathlib import Path
from typing import Any

import yaml
from torch import Tensor

from alfa_runtime.errors import AlfaError
from alfa_sdk.checkpoints import renamed
from alfa_sdk.ego.config import MAP_CELLS, EgoConfig, EncoderConfig
from alfa_sdk.ego.model import new_network
from alfa_sdk.ego.network import EgoNet
from alfa_sdk.ego.pretrained import encoder_state

_HEAD_WIDTH = 64
_RENAMED = (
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


def import_release(
    weights: dict[str, Tensor], checkpoint: Any, path: Path, final_norm: bool = True
) -> EgoNet:
    try:
        config = _config(yaml.safe_load(checkpoint["cfg"]), weights, path, final_norm)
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
    state = renamed(weights, _RENAMED)
    state |= {
        f"encoder.{n}": tensor for n, tensor in encoder_state(encoder, config.encoder).items()
    }
    for name, tensor in list(state.items()):
        attention, joined, part = name.partition("in_proj_")
        if joined:
            query, key_value = tensor.tensor_split([config.encoder.width])
            state |= {f"{attention}query.{part}": query, f"{attention}key_value.{part}": key_value}
    return state
