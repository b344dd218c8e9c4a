"""Training examples from rendered portraits, cut out by the runtime's own code.

With a generator an example is jittered, degraded and mirrored at random; without, it is exact.
"""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from alfa_runtime.arrays import Array
from alfa_runtime.camera import Camera
from alfa_runtime.face.landmarks import CROP_PX, MIRRORED, Crop, moved
from alfa_runtime.face.normalise import Normalisation
from alfa_runtime.face.pose import head_pose
from alfa_sdk.data.render.textures import clutter
from alfa_sdk.data.renders import Portrait, Renders
from alfa_sdk.face.degrade import degraded

Example = tuple[Array, ...]


def gaze_example(view: Normalisation, portrait: Portrait, rng: Generator | None) -> Example:
    """A patch, its (pitch, yaw), and how far a blink has gone."""
    (fx, _, cx), (_, fy, cy), _ = portrait.camera
    height, width = portrait.image.shape[:2]
    camera = Camera(fx=fx, fy=fy, cx=cx, cy=cy, width=width, height=height)
    pose = head_pose(portrait.landmarks, camera)
    if rng:
        origin = (pose.origin + rng.normal(0, (1.6, 1.6, 0))) * np.exp(rng.normal(0, 0.045))
        pose = replace(pose, origin=origin, eye_line=pose.eye_line + rng.normal(0, 0.025, 3))
    patch = view.patch(portrait.image, camera, pose)
    image, angles = patch.image, patch.angles_of(portrait.direction)
    if rng:
        image = degraded(image, rng, coarsest=3)
        if rng.random() < 0.5:
            image, angles = cv2.flip(image, 1), angles * (1, -1)
    return image, angles.astype(np.float32), np.clip([portrait.closure], 0, 1).astype(np.float32)


def rendered_patches(view: Normalisation, numbers: range, *generators: Generator | None) -> Array:
    """Patches of the packaged portraits: for each, one with each generator."""
    renders = Renders.packaged()
    return np.stack(
        [gaze_example(view, renders[n], each)[0] for n in numbers for each in generators]
    )


def landmark_example(portrait: Portrait, rng: Generator | None) -> Example:
    """A crop, its (landmarks, 2) pixels, and two flags: a face is there; its eyes are shut."""
    crop, image, present = Crop.around(portrait.landmarks), portrait.image, True
    if rng:
        # A crop from the last frame is close; one from the detector's box is not.
        loose = 1 if rng.random() < 0.5 else 0.35
        shift, zoom = rng.normal(0, 0.07 * loose, 2), rng.normal(0, 0.16 * loose)
        roll = rng.normal(0, 0.3 * loose)
        present = rng.random() > 0.1
        if not present and rng.random() < 0.4:
            image = clutter(rng, image.shape[1::-1])
        elif not present:
            shift *= rng.uniform(0.5, 0.9) / np.linalg.norm(shift)
            zoom -= rng.uniform(0, 0.9)
            roll *= 5
        crop = Crop(crop.centre + shift * crop.side, crop.side * np.exp(zoom), crop.roll + roll)
    image, points = crop.cut(image), moved(portrait.landmarks, np.linalg.inv(crop.to_frame))
    if rng:
        if rng.random() < 0.25:
            # A hand, a cup or the frame's edge.
            left, top = (rng.uniform(-0.4, 0.9, 2) * CROP_PX).astype(int)
            right, bottom = (left, top) + (rng.uniform(0.4, 0.6, 2) * CROP_PX).astype(int)
            hidden = np.s_[max(top, 0) : max(bottom, 0), max(left, 0) : max(right, 0)]
            image[hidden] = clutter(rng, (CROP_PX, CROP_PX))[hidden]
        image = degraded(image, rng, coarsest=2.2)
        if rng.random() < 0.5:
            image, points = cv2.flip(image, 1), (points * (-1, 1) + (CROP_PX - 1, 0))[MIRRORED]
    return image, points.astype(np.float32), np.array([present, portrait.blinking], np.float32)
