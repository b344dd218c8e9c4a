"""Opens a model file of either kind."""

from alfa_runtime.files import PathLike
from alfa_runtime.manifest import Kind
from alfa_runtime.profile import Profile
from alfa_runtime.records import Record
from alfa_runtime.tensor_file import read_tensors
from alfa_sdk.ego.model import EgoModel
from alfa_sdk.face.embedded import embedded_model
from alfa_sdk.face.model import FaceModel


class _Header(Record):
    kind: Kind


def load_model(
    path: PathLike | None = None, profile: Profile | None = None
) -> FaceModel | EgoModel:
    """With no path, the face model that ships in the package, or the earlier one that
    `profile` was fitted on."""
    cure = "Make one with alfa train or alfa import, or leave it out to use the embedded model."
    if path and read_tensors(path, "model", _Header, cure, header_only=True)[0].kind == "ego":
        return EgoModel.load(path)
    return FaceModel.load(embedded_model(profile) if path is None else path)
