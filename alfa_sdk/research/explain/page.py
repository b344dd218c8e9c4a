"""One photo and one profile as a page of HTML that needs nothing else."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from jinja2 import Environment, PackageLoader, StrictUndefined
from torch import Tensor, nn

from alfa_runtime.common.base import AlfaError, Array, Image
from alfa_runtime.face.fit.faces import faces_of, only_face
from alfa_runtime.formats.profile import CORRECTION, Profile, mixing_name
from alfa_runtime.geometry.angles import error_deg, to_angles
from alfa_runtime.geometry.camera import ASSUMED_FIELD_DEG, Camera
from alfa_runtime.sources.labelled import Photo
from alfa_sdk.adapter.factored import Factored, layers_of
from alfa_sdk.data.embedded import embedded_model
from alfa_sdk.data.patches import shared_finder
from alfa_sdk.face.weights import FaceWeights, predict
from alfa_sdk.research.explain import pictures

PAPER_LAYERS = "conv1", "layer3.0.conv1", "layer3.0.conv2"
_BEFORE, _AFTER = (255, 255, 255), (40, 200, 255)

TOP = 10


def explanation(
    photo: Path,
    profile: Profile,
    model: Path | None = None,
    camera: Camera | None = None,
    layers: Sequence[str] = PAPER_LAYERS,
) -> str:
    if CORRECTION not in profile.tensors:
        raise AlfaError(
            f"{profile.name} is an ego profile, and these pictures are of a face. Give a face "
            "model's profile."
        )
    base = FaceWeights.load(model or embedded_model(profile))
    person, view = base.person(profile), base.config.normalisation
    finder = shared_finder(base.config.landmarks)
    patch = only_face(
        *next(faces_of([Photo(str(photo), photo)], view, camera, finder=finder))
    ).patch
    inside = layer_activations(base.network, person, patch.image)
    if unknown := [name for name in layers if name not in inside]:
        raise AlfaError(f"there is no layer {unknown[0]}. Pick from {', '.join(inside)}.")
    for name, weights in profile.attention.items():
        if name not in inside or weights.shape[1:] != (len(inside[name].slices),):
            raise AlfaError(
                f"{profile.name} is damaged: its attention is not its model's. Fit it again."
            )

    fitted = base.personalised(profile)
    networks = base.network, fitted.network, fitted
    angles = np.concatenate([predict(network, patch.image[None]) for network in networks])
    templates = Environment(
        loader=PackageLoader("alfa_sdk.research.explain", "assets"), autoescape=True,
        undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True,
    )  # fmt: skip
    return templates.get_template("page.html").render(
        photo=photo.name,
        profile=Path(profile.name).name,
        model=model.name if model else "the embedded model",
        report=profile.report,
        assumed_deg=None if camera else ASSUMED_FIELD_DEG,
        gaze=np.degrees(to_angles(patch.direction_of(angles))),
        moved=error_deg(angles, angles[0]),
        arrows=pictures.with_gaze(patch.image, angles[::2], [_BEFORE, _AFTER]),
        patch=patch.image,
        inside=inside,
        shown=list(dict.fromkeys(layers)),
        attention={name: Attention(weights) for name, weights in profile.attention.items()},
        pictures=pictures,
        fine=_fine,
    )


def _fine(share: float) -> str:
    """A percentage to two figures, however small."""
    return np.format_float_positional(100 * share, 2, fractional=False, trim="-") + "%"


@dataclass(frozen=True)
class LayerActivations:
    """What one factored layer makes of a face, and what a profile changes there.

    Maps are (rows, columns): at each place, the length of a vector across the channels.
    """

    filters: Array
    """V_base: (d, inputs, kernel, kernel)."""
    slices: Array
    """(d, rows, columns): of U_d[:, s] V_base[s] x."""
    output: Array
    """Of W x."""
    update: Array
    """Of dW x = U_d M V_base x."""

    @property
    def change(self) -> float:
        """The size of the update's activation, as a share of the layer's own."""
        return float(np.linalg.norm(self.update) / (np.linalg.norm(self.output) or 1))


@dataclass(frozen=True)
class Attention:
    weights: Array
    """(heads, d). Each row sums to one."""

    @property
    def excess(self) -> Array:
        """How far each weight is above uniform, as a share of the uniform weight."""
        return self.weights.astype(np.float64) * self.weights.shape[1] - 1

    @property
    def top(self) -> Array:
        """(heads, TOP) slices, the most attended first."""
        return np.argsort(-self.weights, axis=1, kind="stable")[:, :TOP]

    @property
    def top_share(self) -> Array:
        return np.take_along_axis(self.weights, self.top, 1).sum(1)

    @property
    def from_uniform(self) -> Array:
        """For each head, the share of its weight that must move to make it uniform."""
        return np.abs(self.excess).mean(1) / 2


@torch.no_grad()
def layer_activations(
    network: nn.Module, person: Mapping[str, Array], patch: Image
) -> dict[str, LayerActivations]:
    """Each layer's activations on the base model's input, so that updates are seen alone."""
    found: dict[str, LayerActivations] = {}

    def hook(name: str, layer: Factored, inputs: tuple[Tensor], outputs: Tensor) -> None:
        features = layer.base(inputs[0])[0]  # (d, rows, columns)
        mixing = torch.from_numpy(person[mixing_name(name)])
        plain = outputs[0] if layer.bias is None else outputs[0] - layer.bias[:, None, None]
        found[name] = LayerActivations(
            filters=layer.base.weight.detach().numpy(),
            slices=(layer.up.norm(dim=0)[:, None, None] * features.abs()).numpy(),
            output=plain.norm(dim=0).numpy(),
            update=torch.tensordot(layer.up @ mixing, features, 1).norm(dim=0).numpy(),
        )

    network = deepcopy(network)
    for name, layer in layers_of(network, Factored).items():
        layer.register_forward_hook(partial(hook, name))
    network(torch.from_numpy(patch[None]))
    return found
