"""Training examples from portraits, cut out by the runtime's own code.

With a generator an example is jittered, degraded and mirrored at random; without, it is exact.
"""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from alfa_runtime.common.base import Array, Image
from alfa_runtime.geometry.angles import unit
from alfa_runtime.geometry.head import (
    CROP_PX,
    MEAN_FACE_MM,
    MIRRORED,
    Crop,
    head_pose,
    transform_points,
)
from alfa_runtime.geometry.normalise import Normalisation
from alfa_sdk.data.augment.covers import HIDDEN, SHOWING, covered, reflection
from alfa_sdk.data.augment.degrade import degrade
from alfa_sdk.data.augment.redirect import LidTravel, redirect_gaze
from alfa_sdk.data.portraits import Portrait, RealPortrait, Renders
from alfa_sdk.data.render.textures import clutter

Example = tuple[Array, ...]

_REFLECTING_SHARE = 0.08


def gaze_example(
    view: Normalisation, portrait: Portrait, rng: Generator | None, mirrored: bool | None = None
) -> Example:
    """A patch, its (pitch, yaw), and how far a blink has gone."""
    camera = portrait.lens
    pose = head_pose(portrait.landmarks, camera)
    if rng:
        origin = (pose.origin + rng.normal(0, (1.6, 1.6, 0))) * np.exp(rng.normal(0, 0.045))
        pose = replace(pose, origin=origin, eye_line=pose.eye_line + rng.normal(0, 0.025, 3))
    picture = portrait.image
    if rng and rng.random() < _REFLECTING_SHARE:
        picture, _ = covered(
            picture, portrait.landmarks[:4], rng, reflection, rng.uniform(0.1, 0.6)
        )
    patch = view.patch(picture, camera, pose)
    image, angles = patch.image, patch.angles_of(portrait.direction)
    if rng:
        # A photo has been through a lens and a sensor already.
        image = degrade(image, rng, coarsest=2.2 if isinstance(portrait, RealPortrait) else 3)
        if rng.random() < 0.5 if mirrored is None else mirrored:
            image, angles = cv2.flip(image, 1), angles * (1, -1)
    return image, angles.astype(np.float32), np.clip([portrait.closure], 0, 1).astype(np.float32)


def rendered_patches(view: Normalisation, numbers: range, *generators: Generator | None) -> Array:
    """Patches of the packaged portraits: for each, one with each generator."""
    renders = Renders.packaged()
    return np.stack(
        [gaze_example(view, renders[n], each)[0] for n in numbers for each in generators]
    )


def landmark_example(portrait: Portrait, rng: Generator | None) -> Example:
    """A crop, its (landmarks, 2) pixels and their weight, and three flags, NaN where unknown: a
    face is there; its eyes are shut; they are covered."""
    crop, present, hidden, weight = Crop.around(portrait.landmarks), True, 0.0, 1.0
    if isinstance(portrait, RealPortrait):
        hidden, weight = portrait.covered, 1 if np.isfinite(portrait.lids).all() else 0.2
        if rng and portrait.closure == 0 and rng.random() < 0.15:
            closure = min(rng.uniform(0, 1.6), 1)
            portrait = redirect_gaze(portrait, np.zeros(3), LidTravel.random(rng), rng, closure)
    if rng:
        present = rng.random() > 0.13
        crop = _near(crop, rng) if present else _beside(crop, portrait.landmarks, rng)
    image = crop.cut(portrait.image)
    points = transform_points(portrait.landmarks, np.linalg.inv(crop.to_frame))
    shut = np.nan if np.isnan(portrait.closure) else float(portrait.blinking)
    if rng:
        if not present and rng.random() < 0.25:
            image = clutter(rng, (CROP_PX, CROP_PX))
        elif rng.random() < 0.5:
            # What lies beyond the picture's edge is no smear of that edge.
            outside = ~_inside(crop, portrait.image)
            image[outside] = clutter(rng, (CROP_PX, CROP_PX))[outside]
        if rng.random() < 0.45:
            image, opacity = covered(image, points[:4], rng)
            if opacity > SHOWING:
                hidden, shut = 1 if opacity > HIDDEN else np.nan, np.nan
        image = degrade(image, rng, coarsest=2.2, lines=0)
        if rng.random() < 0.5:
            image, points = cv2.flip(image, 1), (points * (-1, 1) + (CROP_PX - 1, 0))[MIRRORED]
    flags = [1, shut, hidden] if present else [0, np.nan, np.nan]
    return image, *(np.array(each, np.float32) for each in (points, [weight * present], flags))


def no_face_example(background: Image, rng: Generator) -> Example:
    """As `landmark_example`, for a piece of a room that the detector has taken for a face."""
    side = len(background) * rng.uniform(0.15, 0.9)
    crop = Crop(rng.uniform(side / 2, len(background) - side / 2, 2), side, rng.normal(0, 0.3))
    labels = 0 * MEAN_FACE_MM[:, :2], [0], [0, np.nan, np.nan]
    image = degrade(crop.cut(background), rng, coarsest=1.5, lines=1.5)
    return image, *(np.array(each, np.float32) for each in labels)


def _near(crop: Crop, rng: Generator) -> Crop:
    """Jitter a crop: slightly, as in tracking, or more, as after the detector."""
    loose = 1 if rng.random() < 0.35 else 0.3
    shift, zoom, roll = rng.normal(0, 0.07 * loose, 2), *rng.normal(0, (0.16 * loose, 0.3 * loose))
    return Crop(crop.centre + shift * crop.side, crop.side * np.exp(zoom), crop.roll + roll)


def _beside(crop: Crop, landmarks: Array, rng: Generator) -> Crop:
    """A crop that is not a face: a part of one, such as a mouth, or something next to it."""
    roll = crop.roll + rng.normal(0, 0.8)
    if rng.random() < 0.5:
        part = landmarks[rng.choice(len(landmarks), 2)].mean(0) + rng.normal(0, 0.05 * crop.side, 2)
        return Crop(part, crop.side * rng.uniform(0.15, 0.48), roll)
    shift = unit(rng.normal(size=2)) * rng.uniform(0.5, 0.8)
    return Crop(crop.centre + shift * crop.side, crop.side * rng.uniform(0.3, 1), roll)


def _inside(crop: Crop, image: Image) -> Array:
    ones = np.ones(image.shape[:2], np.uint8)
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_NEAREST
    return cv2.warpAffine(ones, crop.to_frame[:2], (CROP_PX, CROP_PX), flags=flags) > 0
