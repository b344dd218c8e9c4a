"""The detector's training examples: faces, and pieces of pictures that are none, on clutter."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

from alfa_runtime.common.base import Array, Image
from alfa_runtime.geometry.head import Crop
from alfa_runtime.geometry.warp import warp
from alfa_sdk.data.augment.covers import covered
from alfa_sdk.data.augment.degrade import degrade
from alfa_sdk.data.augment.examples import Example
from alfa_sdk.data.render.textures import clutter
from alfa_sdk.face.train.base import TrainingFaces

CELL_PX, USUAL_SIDE_PX = 16, 40

_SCENE_PX = 128
_SIDES_PX = 19, 110
"""Of the faces to find. The graph finds larger ones in a smaller copy of the frame."""
_TOO_LARGE_PX = 150, 500
"""Of faces whose parts must not be taken for faces."""
_KEPT_FACES, _KEPT_BACKGROUNDS = 20_000, 8_000


class Scenes:
    """Makes the detector's training scenes. Decoding is slow, so small copies are cached."""

    def __init__(self, faces: TrainingFaces) -> None:
        self._faces, self._small = faces, cache(self._small_face)
        self._background = cache(self._new_background)

    def __call__(self, rng: Generator) -> Example:
        """A picture, and its (rows, columns, 5) cells as `DetectorNet` should give them."""
        scene, placed = self.background(rng), list[Crop]()
        if rng.random() < 0.25:
            face = self._faces.random(rng)
            whole = Crop.around(face.landmarks)
            piece = replace(whole, centre=whole.centre + rng.normal(0, 0.25 * whole.side, 2))
            middle, side = rng.uniform(0, _SCENE_PX, 2), rng.uniform(*_TOO_LARGE_PX)
            _paste(scene, face.image, piece, Crop(middle, side, rng.normal(0, 0.3)), rng)
        if rng.random() < 0.4:
            # A face upside down has all the right colours and parts, and is none.
            image, landmarks = self._random_face(rng)
            side, roll = np.exp(rng.uniform(*np.log(_SIDES_PX))), np.pi + rng.uniform(-1.3, 1.3)
            _paste(
                scene,
                image,
                Crop.around(landmarks),
                Crop(rng.uniform(0, _SCENE_PX, 2), side, roll),
                rng,
            )
        for _ in range(rng.integers(3)):
            _paste_piece(scene, *self._random_face(rng), rng)
        for _ in range(rng.integers(7)):
            side = np.exp(rng.uniform(*np.log(_SIDES_PX)))
            centre = rng.uniform(0.2 * side, _SCENE_PX - 0.2 * side, 2)
            if all(abs(centre - each.centre).max() > (side + each.side) / 2 for each in placed):
                image, landmarks = self._random_face(rng)
                if rng.random() < 0.08:
                    image, _ = covered(image, landmarks[:4], rng)
                placed.append(
                    Crop(centre, side, rng.normal(0, 0.15 if rng.random() < 0.7 else 0.45))
                )
                _paste(scene, image, Crop.around(landmarks), placed[-1], rng)

        cells = _cells(placed)
        if rng.random() < 0.2:
            scene = cv2.convertScaleAbs(scene, alpha=rng.uniform(0.2, 0.8), beta=rng.uniform(0, 30))
        scene = degrade(scene, rng, coarsest=1.4, blurred=0)
        if rng.random() < 0.5:
            scene, cells = cv2.flip(scene, 1), cells[:, ::-1] * np.array([1, -1, 1, 1, -1], "f4")
        return scene, cells

    def background(self, rng: Generator) -> Image:
        """A picture with no face in it."""
        kept = self._background(int(rng.integers(_KEPT_BACKGROUNDS)))
        return np.rot90(kept, int(rng.integers(4))).copy()

    def _random_face(self, rng: Generator) -> tuple[Image, Array]:
        return self._small(int(rng.integers(_KEPT_FACES)))

    def _small_face(self, number: int) -> tuple[Image, Array]:
        face = self._faces.random(np.random.default_rng(number))
        zoom = _SIDES_PX[1] / Crop.around(face.landmarks).side
        image = cv2.resize(face.image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        return image, (face.landmarks + 0.5) * zoom - 0.5

    def _new_background(self, number: int) -> Image:
        """Make a background with real pictures' fine detail, which drawn clutter lacks."""
        rng = np.random.default_rng(number)
        side = int(rng.integers(1, 3)) * _SCENE_PX
        scene = cv2.resize(
            clutter(rng, (side, side)), (_SCENE_PX, _SCENE_PX), interpolation=cv2.INTER_AREA
        )
        if rng.random() < 0.3:
            scene[:] = cv2.blur(scene, (65, 65))
        for _ in range(rng.integers(60)):
            image, landmarks = self._random_face(rng)
            if rng.random() < 0.3:
                image = 255 - image
            _paste_piece(scene, image, landmarks, rng)
        for _ in range(rng.integers(8)):
            word = "".join(map(chr, rng.integers(33, 127, rng.integers(1, 9))))
            place = rng.integers(-10, _SCENE_PX, 2).tolist()
            colour = (rng.uniform(0, 230) + rng.uniform(0, 25, 3)).tolist()
            cv2.putText(scene, word, place, 0, 0.2 + rng.random() ** 3, colour, 1, cv2.LINE_AA)
        return cv2.addWeighted(
            scene, gain := rng.uniform(0.8, 1.8), scene, 0, float((1 - gain) * scene.mean())
        )


def _paste_piece(scene: Image, image: Image, landmarks: Array, rng: Generator) -> None:
    """Paste a patch of real texture with a face's soft edge, so that the edge is no clue."""
    size = np.array(image.shape[1::-1])
    width, height = (
        (Crop.around(landmarks).side * rng.uniform(0.2, 0.5, 2)).clip(2, size).astype(int)
    )
    left, top = ((size - (width, height)) * rng.beta(0.4, 0.4, 2)).astype(int)
    part = image[top : top + height, left : left + width]
    place = Crop(
        rng.uniform(0, _SCENE_PX, 2),
        rng.uniform(0.3, 1.2) * min(width, height),
        rng.uniform(0, 2 * np.pi),
    )
    _paste(scene, part, Crop(np.array([width, height]) / 2, min(width, height)), place, rng)


def _paste(scene: Image, image: Image, source: Crop, place: Crop, rng: Generator) -> None:
    """In place: the `source` square of `image` lands on `place`, and fades out around it."""
    box = (place.centre + place.side * np.array([[-1.1], [1.1]])).clip(0, _SCENE_PX).astype(int)
    (left, top), (right, bottom) = box.tolist()
    place, size = replace(place, centre=place.centre - box[0]), (right - left, bottom - top)
    to_scene = place.to_frame @ np.linalg.inv(source.to_frame)
    opacity = cv2.warpAffine(np.ones(image.shape[:2], np.float32), to_scene[:2], size)
    if rng.random() < 0.8:
        wide, tall = place.side * rng.uniform((0.42, 0.55), (0.8, 1))
        x, y = (np.arange(n) - middle for n, middle in zip(size, place.centre, strict=True))
        reach = np.hypot(x / wide, y[:, None] / tall + 0.07)
        opacity *= ((1 - reach) / rng.uniform(0.03, 0.25)).clip(0, 1)
    warped = warp(image, to_scene, size, min(source.side / place.side, 3))
    scene[top:bottom, left:right] = cv2.blendLinear(
        warped, scene[top:bottom, left:right], opacity, 1 - opacity
    )


def _cells(faces: list[Crop]) -> Array:
    """A face belongs to the cells near its centre. Those a little further are not judged."""
    steps = np.arange(_SCENE_PX // CELL_PX) * CELL_PX + (CELL_PX - 1) / 2
    centres = np.stack(np.meshgrid(steps, steps), 2)
    cells = np.zeros((*centres.shape[:2], 5), np.float32)
    for face in faces:
        offsets = face.centre - centres
        apart = abs(offsets).max(2)
        cells[(apart < max(0.4 * face.side, 0.8 * CELL_PX)) & (cells[..., 0] != 1), 0] = np.nan
        own = apart <= max(0.2 * face.side, 0.55 * CELL_PX)
        cells[own] = 1, 0, 0, np.log(face.side / USUAL_SIDE_PX), face.roll
        cells[own, 1:3] = offsets[own] / face.side
    return cells
