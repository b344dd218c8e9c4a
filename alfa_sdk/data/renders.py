"""A folder of rendered portraits on disk, in shards that never share a person."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import cv2
import numpy as np
from safetensors import safe_open
from safetensors.numpy import save

from alfa_runtime.arrays import Array, Image
from alfa_runtime.errors import AlfaError
from alfa_runtime.face.steady import SHUT
from alfa_runtime.files import write_file

ASSETS = Path(str(files("alfa_sdk") / "assets"))
PORTRAIT_PX = 416
_LABELS = ("camera", "landmarks", "direction", "closure")


@dataclass(frozen=True)
class Portrait:
    image: Image
    camera: Array
    """(3, 3) intrinsics."""
    landmarks: Array
    """(landmarks, 2) pixels."""
    direction: Array
    """The gaze, in the camera's axes."""
    closure: float
    """How far a blink has gone, from 0 to 1."""

    @property
    def blinking(self) -> bool:
        return self.closure > SHUT


def shard_path(folder: Path, name: str) -> Path:
    return folder / f"portraits-{name}.safetensors"


def _shards(folder: Path) -> list[Path]:
    return sorted(folder.glob("portraits-*.safetensors"))


def write_shard(path: Path, portraits: Sequence[Portrait]) -> None:
    jpegs = [
        cv2.imencode(".jpg", each.image, [cv2.IMWRITE_JPEG_QUALITY, 93])[1] for each in portraits
    ]
    tensors = {name: np.array([getattr(each, name) for each in portraits]) for name in _LABELS}
    tensors["jpeg"] = np.concatenate(jpegs)
    tensors["offsets"] = np.cumsum([0, *map(len, jpegs)])
    write_file(path, save(tensors))


class Renders:
    """The portraits of some shards. Labels are in memory; pictures are read when asked for."""

    def __init__(self, shards: Sequence[Path]) -> None:
        self._shards = [safe_open(path, "np") for path in shards]
        self._labels = [
            {name: shard.get_tensor(name) for name in (*_LABELS, "offsets")}
            for shard in self._shards
        ]
        self._places = [
            (shard, row)
            for shard, labels in enumerate(self._labels)
            for row in range(len(labels["camera"]))
        ]

    @classmethod
    def packaged(cls) -> "Renders":
        """One picture each of a few people that the embedded model never saw."""
        return cls([ASSETS / "portraits.safetensors"])

    @classmethod
    def in_folder(cls, folder: Path) -> "Renders":
        return cls(_shards(folder))

    @classmethod
    def split(cls, folder: Path) -> tuple["Renders", "Renders"]:
        """The training and the validation set. Validation is the first shard of every fifty."""
        shards = _shards(folder)
        if len(shards) < 2:
            raise AlfaError(
                f"{folder} holds {len(shards)} shards of rendered faces, and training needs two. "
                f"Make them with: alfa render --out {folder}"
            )
        return cls([path for index, path in enumerate(shards) if index % 50]), cls(shards[::50])

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, index: int) -> Portrait:
        shard, row = self._places[index]
        labels = self._labels[shard]
        start, end = labels["offsets"][row : row + 2].tolist()
        image = cv2.imdecode(self._shards[shard].get_slice("jpeg")[start:end], cv2.IMREAD_COLOR)
        return Portrait(np.asarray(image), **{name: labels[name][row] for name in _LABELS})
