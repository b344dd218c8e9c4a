"""Prepares the face networks for the exporter."""

from copy import deepcopy
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from alfa_export.face import FaceParts, export_face
from alfa_export.person import Slot
from alfa_export.trace import trace
from alfa_runtime.arrays import Array
from alfa_runtime.face.landmarks import CROP_PX
from alfa_runtime.face.normalise import Normalisation
from alfa_runtime.files import write_file
from alfa_runtime.manifest import Manifest, Precision
from alfa_runtime.profile import CORRECTION, Profile, mixing_name
from alfa_sdk.adapter import Factored, multiply_out
from alfa_sdk.adapter.factored import layers_of
from alfa_sdk.data.photos import Photos
from alfa_sdk.data.renders import Renders
from alfa_sdk.face.examples import gaze_example
from alfa_sdk.face.model import ASSETS, Corrected, FaceModel, answers
from alfa_sdk.face.networks import LandmarkNet
from alfa_sdk.face.patches import patches_in

_PROBES = 16


def sample_patches(view: Normalisation) -> tuple[Array, Array]:
    """Rendered patches to calibrate on, clean and degraded; and other people's, to probe with."""
    renders, rng = Renders([ASSETS / "portraits.safetensors"]), np.random.default_rng(0)

    def patches(numbers: range, *generators: np.random.Generator | None) -> Array:
        examples = (gaze_example(view, renders[n], each) for n in numbers for each in generators)
        return np.stack([example[0] for example in examples if example])

    samples = patches(range(_PROBES, len(renders)), None, *[rng] * 5)
    probes = patches(range(_PROBES), None)
    return samples, np.concatenate([probes, probes[:, :, ::-1]])


def export_model(
    model: FaceModel,
    folder: Path,
    profile: Profile | None,
    wanted: list[Precision],
    calibration: Photos | None,
) -> Manifest:
    person = model.person(profile)
    samples, probes = sample_patches(model.config.normalisation)
    if calibration is not None:
        samples = np.concatenate([patches_in(calibration, model.config.normalisation), samples])
    expected = answers(model.personalised(profile), probes)
    module, slots = _deployed(model, person, samples)
    parts = FaceParts(
        module, slots, person, model.config.normalisation, model.hash,
        model.config.licence, samples, probes, expected,
    )  # fmt: skip
    return export_face(parts, folder, wanted)


def export_landmarks(network: LandmarkNet, path: Path) -> None:
    crop = torch.zeros(1, CROP_PX, CROP_PX, 3, dtype=torch.uint8)
    graph = trace(deepcopy(network).fold_norms(), {"crop": crop}, ["landmarks", "flags"])
    write_file(path, graph.SerializeToString())


@torch.no_grad()
def _deployed(
    model: FaceModel, person: dict[str, Array], patches: Array
) -> tuple[Corrected, list[Slot]]:
    """The person's network in its fastest form, and the weights that depend on them.

    The person goes on the small side of each layer, and a layer whose factors save nothing is
    multiplied out. In the others, the d channels between the factors are scaled to one range: like
    singular values they differ manyfold, and int8 gives them all the same step.
    """
    network = deepcopy(model.network)
    layers = layers_of(network, Factored)
    for name, layer in layers.items():
        layer.up.add_(layer.up @ torch.from_numpy(person[mixing_name(name)]))
    ranges = _ranges(network, patches)

    slots = []
    for name, base in layers_of(model.network, Factored).items():
        weight, right = f"network.{name}.weight", base.basis
        if base.is_smaller:
            layer, scale = layers[name], ranges[layers[name].base].clamp(min=1e-4)
            layer.base.weight /= scale[:, None, None, None]
            outer = nn.Conv2d(layer.rank, len(layer.up), 1)
            outer.weight, outer.bias = nn.Parameter((layer.up * scale)[..., None, None]), layer.bias
            network.set_submodule(name, nn.Sequential(layer.base, outer))
            weight, right = f"network.{name}.1.weight", scale.diag()
        slots.append(Slot(weight, mixing_name(name), base.up.numpy(), right.numpy()))
    return Corrected(multiply_out(network), torch.from_numpy(person[CORRECTION])), slots


def _ranges(network: nn.Module, patches: Array) -> dict[nn.Module, Tensor]:
    """The largest size that each channel of each V_base reaches."""
    ranges: dict[nn.Module, Tensor] = {}

    def note(base: nn.Module, inputs: object, output: Tensor) -> None:
        largest = output.abs().amax((0, 2, 3))
        ranges[base] = largest.maximum(ranges.get(base, largest))

    hooks = [
        layer.base.register_forward_hook(note) for layer in layers_of(network, Factored).values()
    ]
    answers(network, patches)
    for hook in hooks:
        hook.remove()
    return ranges
