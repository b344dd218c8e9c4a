"""Training the landmark network on rendered portraits and real faces."""

from copy import deepcopy
from functools import partial
from pathlib import Path

import onnx
import torch
from google.protobuf.message import DecodeError
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from alfa_export.trace import trace
from alfa_runtime.common.atomic import write_file
from alfa_runtime.common.base import AlfaError
from alfa_runtime.common.files import read_file
from alfa_runtime.common.overwrite import NETWORK_PRODUCER
from alfa_runtime.geometry.head import CROP_PX, MEAN_FACE_MM
from alfa_sdk.adapter import factor
from alfa_sdk.data.augment.examples import Example, landmark_example, no_face_example
from alfa_sdk.face.network import LandmarkNet
from alfa_sdk.face.train.base import TrainingFaces, all_batches, initialised, random_batch
from alfa_sdk.face.train.scenes import Scenes
from alfa_sdk.training.loop import Stage, checkpoints_for, train_stage
from alfa_sdk.training.settings import TrainingSettings

_LANDMARK_RANK = 48
_FLAG_WEIGHTS = 3, 3, 6
_NO_FACE_SHARE = 0.15


def train_landmarks(
    faces: TrainingFaces, out: Path, settings: TrainingSettings, earlier: Path | None
) -> float:
    """Train, from an `earlier` graph's weights if one is given, and export.

    Returns the eye corners' error on unseen rendered people, in pixels of the crop.
    """
    network = factor(initialised(LandmarkNet, settings), _LANDMARK_RANK, _wide_convolutions)
    if earlier:
        _load_graph(network.fold_norms(), earlier)
    scenes = Scenes(faces)

    def example(rng: Generator) -> Example:
        if rng.random() < _NO_FACE_SHARE:
            return no_face_example(scenes.background(rng), rng)
        return landmark_example(faces.random(rng), rng)

    batch = partial(random_batch, example, settings)
    stage = Stage("landmarks", settings.steps, settings.learning_rate)
    with checkpoints_for(out, f"{settings} on {faces}, from {earlier}") as checkpoints:
        train_stage(network, stage, batch, _landmark_loss, checkpoints)
        crop = torch.zeros(1, CROP_PX, CROP_PX, 3, dtype=torch.uint8)
        graph = trace(deepcopy(network).fold_norms(), {"crop": crop}, ["landmarks", "flags"])
        graph.producer_name = NETWORK_PRODUCER
        write_file(out, graph.SerializeToString())
    batches = all_batches(faces.validation, landmark_example)
    residuals = [(network(x)[0].detach() - y)[:, :4] for x, y, *_ in batches]
    return float(torch.cat(residuals).norm(dim=2).mean())


def _wide_convolutions(name: str, layer: nn.Module) -> bool:
    return name.startswith(("layer2", "layer3")) and "conv" in name


def _load_graph(network: LandmarkNet, path: Path) -> None:
    """Load a landmark graph's weights: by name, except two that ONNX holds transposed."""
    refusal = AlfaError(f"{path} is no landmark graph. Give one from alfa train landmarks.")
    try:
        stored = onnx.load_from_string(read_file(path)).graph.initializer
    except DecodeError as error:
        raise refusal from error
    weights = {each.name: torch.tensor(onnx.numpy_helper.to_array(each)) for each in stored}
    by_shape = {each.shape[::-1]: each for each in weights.values()}
    for name in ("votes.weight", "cover.weight"):
        if (transposed := by_shape.get(network.get_parameter(name).shape)) is not None:
            weights[name] = transposed.T
    missing = network.load_state_dict(weights, strict=False).missing_keys
    if not all(name.startswith("cover.") for name in missing):
        raise refusal


def _landmark_loss(
    network: LandmarkNet, crops: Tensor, points: Tensor, weight: Tensor, flags: Tensor
) -> Tensor:
    found, logits = network(crops)
    weights = points.new_ones(len(MEAN_FACE_MM))
    weights[:4], weights[-3:] = 2.5, 0.4  # The eyes matter most; chin and ears are vague.
    residuals = (found - points).abs().sum(2) * weights * weight
    counted = flags.isfinite() * flags.new_tensor(_FLAG_WEIGHTS)
    wrong = functional.binary_cross_entropy_with_logits(logits, flags.nan_to_num(), counted)
    return residuals.mean() + 2 * wrong
