"""An exported folder, read and checked."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Generic, TypeVar

from alfa_runtime.arrays import Array
from alfa_runtime.errors import AlfaError
from alfa_runtime.files import PathLike, read_file
from alfa_runtime.manifest import MANIFEST, Kind, Manifest
from alfa_runtime.profile import Profile

Described = TypeVar("Described", bound=Manifest)

_OPENERS = {"face": "FaceGaze", "ego": "EgoGaze"}


def person_bytes(tensors: Iterable[Array]) -> bytes:
    return b"".join(tensor.astype("<f4").tobytes() for tensor in tensors)


def kind_of(folder: PathLike) -> Kind:
    return read_manifest(folder, Manifest).kind


def read_manifest(folder: PathLike, described: type[Described]) -> Described:
    path = Path(folder, MANIFEST)
    if not path.is_file():
        raise AlfaError(
            f"{folder} is not a bundle: it has no {MANIFEST}. Make one with alfa export."
        )
    return described.parse(read_file(path), path, "Export the bundle again.")


class Bundle(Generic[Described]):
    def __init__(self, folder: PathLike, kind: Kind, described: type[Described]) -> None:
        if (found := kind_of(folder)) != kind:
            raise AlfaError(f"{folder} holds the {found} model. Open it with {_OPENERS[found]}.")
        self.folder = Path(folder)
        self.manifest = read_manifest(folder, described)

    def person(self, profile: Profile | None) -> dict[str, bytes]:
        """The gaze graph's external data, as exported or for another person."""
        person = self.manifest.person
        if profile is None:
            return {person.file: self.read(person.file)}
        shapes = {tensor.name: tensor.shape for tensor in person.tensors}
        tensors = profile.tensors_for(self.manifest.model_hash, shapes)
        return {person.file: person_bytes(tensors.values())}

    def read(self, name: str) -> bytes:
        content = read_file(self.folder / name)
        if hashlib.sha256(content).hexdigest() != self.manifest.sha256.get(name):
            raise AlfaError(f"{self.folder / name} is cut off or altered. Export the bundle again.")
        return content
