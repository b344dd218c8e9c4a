"""What every training of a face network starts from."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from safetensors.torch import load_file
from torch import nn

from alfa_runtime.errors import AlfaError
from alfa_sdk.face.resnet import ResNet
from alfa_sdk.hub import hub_weights
from alfa_sdk.processes import Processes

IMAGENET = "timm/resnet18.tv_in1k"


@dataclass(frozen=True)
class Recipe:
    steps: int
    batch: int
    learning_rate: float
    imagenet: bool
    """Whether to start from ImageNet weights, which are downloaded."""
    seed: int

    def words(self, faces: str, rank: int) -> str:
        return (
            f"{self.steps} steps of {self.batch} from {faces}, at rank {rank}, rate "
            f"{self.learning_rate}, seed {self.seed}"
        )


def require_one_process() -> None:
    if Processes.find().count > 1:
        raise AlfaError("the face networks train in one process. Run this without torchrun.")


def started[Network: ResNet](kind: Callable[[], Network], recipe: Recipe) -> Network:
    torch.manual_seed(recipe.seed)
    network = kind()
    if recipe.imagenet:
        weights = load_file(hub_weights(IMAGENET))
        weights["conv1.weight"] = weights["conv1.weight"].flip(1)  # RGB to BGR
        del weights["fc.weight"], weights["fc.bias"]
        network.load_state_dict(weights, strict=False)
    for layer in network.children():
        if isinstance(layer, nn.Linear):
            nn.init.normal_(layer.weight, std=0.002)
            nn.init.zeros_(layer.bias)
    return network
