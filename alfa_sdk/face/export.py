"""Prepares the face networks for the exporter."""

from copy import deepcopy
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from alfa_export.casts import largest_channels
from alfa_export.face import FaceParts, export_face
from alfa_export.forms import ForCpu, ForGpu, Form
from alfa_export.person import Slot
from alfa_export.precision import Plan
from alfa_export.quantise import quantise_static
from alfa_runtime.arrays import Array
from alfa_runtime.face.normalise import Normalisation
from alfa_runtime.manifest import Manifest
from alfa_runtime.profile import CORRECTION, Profile, mixing_name
from alfa_sdk.adapter import Factored, multiply_out
from alfa_sdk.adapter.factored import layers_of
from alfa_sdk.adapter.given import with_given_mixings
from alfa_sdk.data.photos import Photos
from alfa_sdk.data.renders import Renders
from alfa_sdk.face.embedded import landmark_graph
from alfa_sdk.face.examples import landmark_example, rendered_patches
from alfa_sdk.face.model import Corrected, FaceModel, answers
from alfa_sdk.face.patches import patches_in
from alfa_sdk.face.resnet import ResNet

_PROBES = 16
_DEGRADED_PIXELS = 120_000


class _Deployed(Corrected):
    def forward(self, patches: Tensor) -> tuple[Tensor, ...]:  # type: ignore[override]
        angles, *lids = self.network.with_lids(patches)
        return self.corrected(angles), *(logit.sigmoid() for logit in lids)


def _outputs(model: FaceModel) -> list[str]:
    return ["angles", "closure"] if model.config.shape.lids else ["angles"]


def sample_patches(view: Normalisation) -> tuple[Array, Array]:
    """Rendered patches to calibrate on, clean and degraded; and other people's, to probe with."""
    # A large patch holds more values to calibrate on, and takes longer.
    degraded = [np.random.default_rng(0)] * min(5, _DEGRADED_PIXELS // (view.width * view.height))
    samples = rendered_patches(view, range(_PROBES, len(Renders.packaged())), None, *degraded)
    probes = rendered_patches(view, range(_PROBES), None)
    return samples, np.concatenate([probes, probes[:, :, ::-1]])


def export_model(
    model: FaceModel, folder: Path, profile: Profile | None, plan: Plan, calibration: Photos | None
) -> Manifest:
    person, view = model.person(profile), model.config.normalisation
    samples, probes = sample_patches(view)
    if calibration is not None:
        samples = np.concatenate([patches_in(calibration, view), samples])
    form = (_for_gpu if plan.for_gpu else _for_cpu)(model, person, samples)
    expected = answers(model.personalised(profile), probes)
    licence = model.config.licence
    landmarks = landmark_graph(model.config.landmarks)
    setup = profile.setup if profile else None
    parts = FaceParts(
        form, person, view, model.hash, licence, probes, expected, landmarks, _crops(), setup
    )
    return export_face(parts, folder, plan.precisions)


def _crops() -> Array:
    renders, rng = Renders.packaged(), np.random.default_rng(0)
    portraits = (renders[number] for number in range(len(renders)))
    return np.array([[landmark_example(each, how)[0] for how in (None, rng)] for each in portraits])


def half_layers(network: ResNet) -> list[list[str]]:
    """The convolutions take fp16. The pixels' statistics and the head do not."""
    return [["conv1", *network.stages]]


def _for_gpu(model: FaceModel, person: dict[str, Array], patches: Array) -> Form:
    """Only the large filters take int8, and not the first or the last."""
    network, large = (
        with_given_mixings(deepcopy(model.network)),
        ".rest" if model.config.dense else ".base",
    )
    filters = [name for name, _ in network.named_modules() if name.endswith(large)]
    return ForGpu(
        module=_Deployed(network, torch.zeros(2, 3)),
        own_inputs={"patch": patches[0]},
        outputs=_outputs(model),
        person={n if n == CORRECTION else f"network.{n}": each for n, each in person.items()},
        half=[[f"network.{name}" for name in run] for run in half_layers(network)],
        integer=[f"network.{name}" for name in filters[1:-1]],
        calibrate=lambda module: answers(module.get_submodule("network"), patches),
    )


@torch.no_grad()
def _for_cpu(model: FaceModel, person: dict[str, Array], patches: Array) -> Form:
    """The person's network in its fastest form, and the weights that depend on them.

    The person goes on the small side of each layer, and a layer whose factors save nothing is
    multiplied out. In the others, the d channels between the factors are scaled to one range: like
    singular values they differ manyfold, and int8 gives them all the same step.
    """
    network = deepcopy(model.network)
    layers = layers_of(network, Factored)
    for name, layer in layers.items():
        layer.up.add_(layer.up @ torch.from_numpy(person[mixing_name(name)]))
    bases = [layer.base for layer in layers.values()]
    ranges = largest_channels(bases, partial(answers, network, patches), of_input=False)

    slots = []
    for name, base in layers_of(model.network, Factored).items():
        weight, right = f"network.{name}.weight", base.basis
        whole = None if base.rest is None else base.dense().weight.flatten(1).numpy()
        if base.is_smaller:
            layer, scale = layers[name], ranges[layers[name].base].clamp(min=1e-4)
            layer.base.weight /= scale[:, None, None, None]
            outer = nn.Conv2d(layer.rank, len(layer.up), 1)
            outer.weight, outer.bias = nn.Parameter((layer.up * scale)[..., None, None]), layer.bias
            network.set_submodule(name, nn.Sequential(layer.base, outer))
            weight, right = f"network.{name}.1.weight", scale.diag()
        slots.append(Slot(weight, mixing_name(name), base.up.numpy(), right.numpy(), whole))
    module = _Deployed(multiply_out(network), torch.from_numpy(person[CORRECTION]))
    # The whole last block, whose activations grow with the angle.
    quantise = partial(quantise_static, samples=patches, exact=4)
    return ForCpu(module, {"patch": patches[0]}, _outputs(model), person, slots, quantise)
