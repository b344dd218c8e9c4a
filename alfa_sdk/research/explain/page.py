"""One photo and one profile as a page of HTML that needs nothing else."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from alfa_runtime.common.base import AlfaError
from alfa_runtime.formats.profile import CORRECTION, Profile
from alfa_runtime.geometry.angles import error_deg, to_angles
from alfa_runtime.geometry.camera import ASSUMED_FIELD_DEG, Camera
from alfa_sdk.data.embedded import embedded_model
from alfa_sdk.data.patches import faces_of, only_face, shared_finder
from alfa_sdk.data.photos import Photo
from alfa_sdk.face.weights import FaceWeights, predict
from alfa_sdk.research.explain import pictures
from alfa_sdk.research.explain.activations import Attention, layer_activations

PAPER_LAYERS = "conv1", "layer3.0.conv1", "layer3.0.conv2"
_BEFORE, _AFTER = (255, 255, 255), (40, 200, 255)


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
