"""Opens a model of either kind. This is the SDK's one choice between face and ego."""

from collections.abc import Mapping
from pathlib import Path

from alfa_runtime import Profile
from alfa_runtime.common.base import PathLike
from alfa_runtime.formats.manifest import Kind
from alfa_runtime.kinds import open_bundle
from alfa_sdk.data.embedded import embedded_model
from alfa_sdk.ego import evaluate as ego
from alfa_sdk.face import evaluate as face
from alfa_sdk.models.protocol import EvalOptions, Model

_BUNDLE_EVALUATORS = {"face": face.evaluate_bundle, "ego": ego.evaluate_bundle}
"""They are not methods of the models, because they need no torch."""


def model_class(kind: Kind) -> type[Model]:
    """The class of a model file, a checkpoint or a bundle of that kind. This imports torch."""
    from alfa_sdk.ego.model import EgoModel
    from alfa_sdk.face.model import FaceModel

    classes: dict[Kind, type[Model]] = {"face": FaceModel, "ego": EgoModel}
    return classes[kind]


def load_model(path: PathLike | None = None, profile: Profile | None = None) -> Model:
    """With no path, the embedded model: today's, or the earlier one that `profile` is for."""
    from alfa_sdk.models.weights import model_kind

    path = embedded_model(profile) if path is None else path
    return model_class(model_kind(path)).load(path)


def evaluate(model: Path | None, data: Path, options: EvalOptions) -> Mapping[str, object]:
    """Score a bundle, a model file or, with None, the embedded model."""
    if model and model.is_dir():
        return _BUNDLE_EVALUATORS[open_bundle(model).manifest.kind](model, data, options)
    return load_model(model, options.profile).evaluate(data, options)
