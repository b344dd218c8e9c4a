"""What face and ego bundles share: reading their files, checking them and loading graphs."""

import hashlib
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Generic, TypeVar

import cv2
import numpy as np

from alfa_runtime.backends import Backend, choose_backend, open_runner
from alfa_runtime.backends.runner import PERSON, Graph, Runner
from alfa_runtime.common.atomic import backup_path
from alfa_runtime.common.base import AlfaError, Array, PathLike
from alfa_runtime.common.files import MOST_SETTINGS_MB, read_file
from alfa_runtime.formats.container import verify_checksum
from alfa_runtime.formats.manifest import MANIFEST, Kind, Manifest, Parity
from alfa_runtime.formats.profile import Profile

Described = TypeVar("Described", bound=Manifest)
Loaded = TypeVar("Loaded")

_CURE = "Export the bundle again."
_LOCATION = b"\x08location"
"""The key under which ONNX names a tensor's data file, as protobuf spells it."""

_log = logging.getLogger(__name__)


def person_bytes(tensors: Iterable[Array]) -> bytes:
    return b"".join(tensor.astype("<f4").tobytes() for tensor in tensors)


def split_tensors(flat: Array, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Array]:
    """Tensors that lie end to end, by name."""
    pieces = np.split(flat, np.cumsum([np.prod(shape) for shape in shapes.values()])[:-1])
    return {name: piece.reshape(shapes[name]) for name, piece in zip(shapes, pieces, strict=True)}


def read_manifest(folder: PathLike, described: type[Described]) -> Described:
    path = Path(folder, MANIFEST)
    if not path.is_file():
        if (old := backup_path(Path(folder))).is_dir():
            raise AlfaError(f"an export to {folder} was cut short. The last bundle is in {old}.")
        raise AlfaError(
            f"{folder} is not a bundle: it has no {MANIFEST}. Make one with alfa export."
        )
    fields, intact = verify_checksum(read_file(path, MOST_SETTINGS_MB), {})
    manifest = described.parse(fields, path, _CURE)
    if not intact:
        raise AlfaError(f"{path} is damaged or altered: its checksum is wrong. {_CURE}")
    return manifest


def _data_entry(name: str) -> bytes:
    return b"%b\x12%c%b" % (_LOCATION, len(name.encode()), name.encode())


class Bundle(ABC, Generic[Described]):
    """An exported folder, and the backend that runs its graphs."""

    KIND: Kind
    MANIFEST_TYPE: type[Described]

    def __init__(self, folder: PathLike, backend: str = "cpu") -> None:
        if (found := read_manifest(folder, Manifest).kind) != self.KIND:
            opener = f"{found.title()}Gaze"
            raise AlfaError(f"{folder} holds the {found} model. Open it with {opener}.")
        self.folder = Path(folder)
        self.manifest = read_manifest(folder, self.MANIFEST_TYPE)
        self._asked, self.backend = backend, choose_backend(backend, self.graph_for(backend))
        self._loaded: dict[tuple[str, Backend], Runner] = {}

    @abstractmethod
    def gaze_runner(self) -> Runner:
        """The gaze graph, as it was exported."""

    @abstractmethod
    def check_backend(self) -> None:
        """Raise AlfaError unless every graph gives the right outputs on `self.backend`."""

    def start(self, load: Callable[[], Loaded]) -> Loaded:
        """Call `load`, which opens the networks on `self.backend`.

        A GPU backend may fail only now, on a driver or a card that it does not support. With
        "auto", the next backend then takes its place.
        """
        failed: dict[Backend, str] = {}
        while self.backend != "cpu":
            try:
                return load()
            except Exception as error:  # These libraries' errors have no base class but this.
                failed[self.backend] = reason = " ".join(str(error).split())
            if self._asked == "auto":
                _log.warning("The %s backend did not start: %s", self.backend, reason)
            self.close()
            self.backend = choose_backend(self._asked, self.graph_for(self._asked), failed)
        return load()

    def graph_for(self, backend: str) -> Graph:
        return self.manifest.gaze

    def network(self, graph: Graph, backend: Backend, profile: Profile | None) -> Runner:
        """A runner of a gaze graph, with the exported person or with `profile`.

        A graph that takes the person as an input is loaded once. Any other is loaded again, and
        multiplies the person into its weights as it loads.
        """
        person, key = self._person(profile), (graph.file, backend)
        if not graph.takes_person:
            return self.load(graph, backend, {self.manifest.person.file: person})
        if key not in self._loaded:
            self._loaded[key] = self.load(graph, backend, {})
        self._loaded[key].write(PERSON, np.frombuffer(person, "<f4"))
        return self._loaded[key]

    def load(self, graph: Graph, backend: Backend, external: Mapping[str, bytes]) -> Runner:
        return open_runner(backend, self.folder, graph, self.read_graph(graph, external), external)

    def read_graph(self, graph: Graph, external: Mapping[str, bytes]) -> bytes:
        content = self.read(graph.file)
        # A runtime would look for any other data file on the disk, from the working directory.
        named = sum(content.count(_data_entry(name)) for name in external)
        if content.count(_LOCATION) != named:
            raise AlfaError(
                f"{self.folder / graph.file} names a data file that is not the bundle's. {_CURE}"
            )
        return content

    def probes(self) -> Array:
        """(n, height, width, 3) rendered pictures."""
        png = np.frombuffer(self.read(self.manifest.probes), np.uint8)
        sheet = cv2.imdecode(png, cv2.IMREAD_COLOR)
        return np.asarray(sheet).reshape(-1, *self.manifest.gaze.inputs[0].shape[1:])

    def require(self, parity: Parity, graph: Graph) -> None:
        """Raise AlfaError if this backend failed a graph's parity check."""
        if not parity.passed:
            raise AlfaError(
                f"on {self.backend}, {self.folder / graph.file} is {parity.words(parity.mean)}"
                f" from what it should. Export in fp32, or use another backend."
            )

    def read(self, name: str) -> bytes:
        """A file's content. It may be a link to anywhere, so its checksum is always checked."""
        if not (path := self.folder / name).is_file():
            raise AlfaError(f"{path} is missing. {_CURE}")
        content = read_file(path)
        if hashlib.sha256(content).hexdigest() != self.manifest.sha256.get(name):
            raise AlfaError(f"{path} is cut off or altered. {_CURE}")
        return content

    def close(self) -> None:
        self._loaded.clear()

    def _person(self, profile: Profile | None) -> bytes:
        if profile is None:
            return self.read(self.manifest.person.file)
        shapes = {tensor.name: tensor.shape for tensor in self.manifest.person.tensors}
        tensors = profile.tensors_for(self.manifest.model_hash, shapes, self.manifest.settings)
        return person_bytes(tensors.values())
