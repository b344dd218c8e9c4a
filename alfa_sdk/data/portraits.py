"""Folders of labelled portraits on disk, rendered or real, in shards that never share a person."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import pairwise
from pathlib import Path
from typing import ClassVar, Self

import cv2
import numpy as np
from safetensors import safe_open
from safetensors.numpy import save

from alfa_runtime import Camera
from alfa_runtime.common.atomic import write_file
from alfa_runtime.common.base import AlfaError, Array, Image
from alfa_runtime.face.filter import SHUT
from alfa_sdk.data.embedded import ASSETS

PORTRAIT_PX = 416
PICTURES_A_PERSON = 5
"""Of a rendered person. They follow one another in a shard."""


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

    @property
    def lens(self) -> Camera:
        (fx, _, cx), (_, fy, cy), _ = self.camera
        height, width = self.image.shape[:2]
        return Camera(fx=fx, fy=fy, cx=cx, cy=cy, width=width, height=height)


@dataclass(frozen=True)
class RealPortrait(Portrait):
    """A photo, model-labelled by `scripts/label_faces.py`. A label that is not known is NaN."""

    lids: Array
    """(2 eyes, 2 lids, points, 2) pixels. Eyes and points run from the image's left, and the upper
    lid is first. Without them, the landmarks only say roughly where the face is."""
    irises: Array
    """(2, 2) pixels: their centres."""
    at_lens: bool
    """Whether they look into the lens, which makes `direction` exact."""
    covered: float
    """1 if something hides the eyes, and 0 if nothing does."""


def is_held_out(photo: Path) -> bool:
    """Whether a photo is in the tenth of real faces, picked by name, that training skips."""
    return zlib.crc32(photo.name.encode()) % 10 == 0


def shard_path(folder: Path, name: str) -> Path:
    return folder / f"portraits-{name}.safetensors"


def shards_in(folder: Path) -> list[Path]:
    return sorted(folder.glob("portraits-*.safetensors"))


def _label_names(kind: type[Portrait]) -> list[str]:
    return [field.name for field in fields(kind) if field.name != "image"]


def write_shard(path: Path, portraits: Sequence[Portrait]) -> None:
    jpegs = [
        cv2.imencode(".jpg", each.image, [cv2.IMWRITE_JPEG_QUALITY, 93])[1] for each in portraits
    ]
    names = _label_names(type(portraits[0]))
    tensors = {name: np.array([getattr(each, name) for each in portraits]) for name in names}
    tensors["jpeg"] = np.concatenate(jpegs)
    tensors["offsets"] = np.cumsum([0, *map(len, jpegs)])
    write_file(path, save(tensors))


class Portraits[Kind: Portrait]:
    """The portraits of some shards. Labels are in memory; pictures are read when asked for."""

    KIND: type[Kind]
    CALLED: ClassVar[str]
    CURE: ClassVar[str]

    def __init__(self, shards: Sequence[Path]) -> None:
        self._shards = [safe_open(path, "np") for path in shards]
        names = _label_names(self.KIND)
        for path, shard in zip(shards, self._shards, strict=True):
            if set(shard.keys()) != {*names, "jpeg", "offsets"}:
                raise AlfaError(f"{path} does not hold {self.CALLED}. {self.CURE} another folder")
        self.labels = {
            name: np.concatenate([shard.get_tensor(name) for shard in self._shards] or [[]])
            for name in names
        }
        """Each field of a portrait but its picture, for all of them."""
        offsets = [shard.get_tensor("offsets").tolist() for shard in self._shards]
        self._places = [
            (shard, slice(start, end))
            for shard, each in zip(self._shards, offsets, strict=True)
            for start, end in pairwise(each)
        ]

    @classmethod
    def in_folder(cls, folder: Path) -> Self:
        return cls(shards_in(folder))

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, index: int) -> Kind:
        shard, span = self._places[index]
        image = np.asarray(cv2.imdecode(shard.get_slice("jpeg")[span], cv2.IMREAD_COLOR))
        return self.KIND(image, **{name: each[index] for name, each in self.labels.items()})


class Renders(Portraits[Portrait]):
    KIND, CALLED, CURE = Portrait, "rendered faces", "Make them with: alfa render --out"

    @classmethod
    def packaged(cls) -> "Renders":
        """One picture each of a few people that the embedded model never saw."""
        return cls([ASSETS / "portraits.safetensors"])

    @classmethod
    def split(cls, folder: Path) -> tuple["Renders", "Renders"]:
        """The training and the validation set. Validation is the first shard of every fifty."""
        shards = shards_in(folder)
        if len(shards) < 2:
            raise AlfaError(
                f"{folder} holds {len(shards)} shards of {cls.CALLED}, and training needs two. "
                f"{cls.CURE} {folder}"
            )
        return cls([path for index, path in enumerate(shards) if index % 50]), cls(shards[::50])


class RealFaces(Portraits[RealPortrait]):
    KIND, CALLED = RealPortrait, "labelled real faces"
    CURE = "Label a folder of photos with the project's scripts/label_faces.py --out"

    @classmethod
    def in_folder(cls, folder: Path) -> Self:
        if not (shards := shards_in(folder)):
            raise AlfaError(f"{folder} holds no {cls.CALLED}. {cls.CURE} {folder}")
        return cls(shards)
