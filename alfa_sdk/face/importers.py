"""Imports a published face model, with the view of the face that its weights expect."""

import logging
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from alfa_runtime.common.base import AlfaError
from alfa_runtime.geometry.normalise import Normalisation
from alfa_sdk.adapter import factor
from alfa_sdk.data.augment.examples import rendered_patches
from alfa_sdk.data.embedded import NEWEST_LANDMARKS
from alfa_sdk.data.faces.subject import toward_nose
from alfa_sdk.face.network import BINS, GazeNet, Shape, convolutions
from alfa_sdk.face.weights import RANK, FaceConfig, predict
from alfa_sdk.models.checkpoints import Checkpoint, renamed

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Format:
    view: Normalisation
    heads: tuple[str, ...]
    """One for both angles, or the bins of pitch and of yaw."""


# A detector's box, which is never turned. It is 135 x 187 mm on rendered people.
_BOX = Normalisation(
    width=448, height=620, focal_px=1990, centre_row=309.5, aim_mm=(0, 13, 0), level=False
)
_SQUASHED_BOX = _BOX.model_copy(update={"height": 448, "squash": 0.72, "centre_row": 223.5})
FORMATS = {
    "ptgaze": _Format(toward_nose(1 / 3), ("fc",)),
    "eth-xgaze": _Format(toward_nose(1 / 2), ("gaze_fc.0",)),
    "l2cs": _Format(_SQUASHED_BOX, ("fc_pitch_gaze", "fc_yaw_gaze")),
    "mobilegaze": _Format(_BOX, ("fc_pitch", "fc_yaw")),
}
_MIRROR_FACES = 8


def import_published(checkpoint: Checkpoint) -> tuple[GazeNet, FaceConfig]:
    """Convert a checkpoint losslessly: each layer keeps what its factors leave out."""
    name, path = checkpoint.format, checkpoint.path
    form, state = FORMATS[name], renamed(checkpoint.weights, ((r"^gaze_network\.", ""),))
    binned = len(form.heads) == 2
    shape = Shape(
        blocks=tuple(
            sum(key.startswith(f"layer{stage}.") and key.endswith("conv1.weight") for key in state)
            or 1
            for stage in range(1, 5)
        ),
        bottleneck="layer1.0.conv3.weight" in state,
        imagenet_pixels=True,
        binned=binned,
        lids=False,
    )
    network = GazeNet(shape).eval()
    try:
        for part in ("weight", "bias"):
            state[f"fc.{part}"] = torch.cat([state[f"{head}.{part}"] for head in form.heads])
        state["conv1.weight"] = state["conv1.weight"].flip(1)  # RGB to BGR
        own = network.state_dict()
        network.load_state_dict(
            {key: own[key] if key.endswith("tracked") else state[key] for key in own}
        )
    except (KeyError, RuntimeError) as error:
        head = f"two heads of {BINS} bins" if binned else "a head of two angles"
        raise AlfaError(
            f"{path} is not a whole ResNet with {head}. Of {name}'s models, only those can be "
            "imported: take its ResNet that was trained on Gaze360 or ETH-XGaze."
        ) from error
    if not all(tensor.isfinite().all() for tensor in network.state_dict().values()):
        raise AlfaError(f"some of the weights in {path} are not finite. Download it again.")
    if binned and heads_are_swapped(network, form.view):
        _log.warning("The heads of %s are named the wrong way round, and were swapped.", path)
        for parameter in network.fc.parameters():
            parameter.data = parameter.data.roll(BINS, 0)
    config = FaceConfig(
        landmarks=NEWEST_LANDMARKS,
        shape=shape, rank=RANK, dense=True, normalisation=form.view,
        origin=f"imported from {path.name} ({name})",
        licence="the checkpoint's own terms, and those of its training data",
    )  # fmt: skip
    return factor(network, RANK, convolutions, keep_rest=True), config


def heads_are_swapped(network: nn.Module, view: Normalisation) -> bool:
    """Whether pitch and yaw are exchanged, as in some MobileGaze files. A mirror flips yaw."""
    patches = rendered_patches(view, range(_MIRROR_FACES), None)
    plain, mirrored = predict(network, patches), predict(network, patches[:, :, ::-1].copy())
    pitch, yaw = ((plain - plain.mean(0)) * (mirrored - mirrored.mean(0))).mean(0)
    pitch, yaw = (pitch, yaw) / (plain.std(0) * mirrored.std(0) + np.float32(1e-12))
    return bool(pitch < -0.6 and yaw > 0.6)
