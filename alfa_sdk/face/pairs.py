"""The gaze network's training examples: two patches of one person, rendered or real.

Part of any miss is the person's own offset, which no picture shows and a fit removes. It cancels
in the difference between two of their pictures, which so teaches the rest with less noise.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.random import Generator

from alfa_runtime.angles import to_angles, to_direction, unit
from alfa_runtime.face.normalise import Normalisation
from alfa_runtime.face.pose import head_pose
from alfa_sdk.data.renders import PICTURES_A_PERSON, Portrait, RealPortrait
from alfa_sdk.face.batches import Faces
from alfa_sdk.face.degrade import twins
from alfa_sdk.face.examples import Example, gaze_example
from alfa_sdk.face.redirect import LidTravel, redirected

_SHARES = 0.33, 0.15, 0.08
_WEIGHTS = 1, 0.5, 0
_REACHES = 1, 0.4, 0.7
"""For three kinds of real face: their share of the pairs, the weight of their labels, and how far
their eyes are turned. The first look into the lens, the second have a teacher's gaze, and the third
have none, and teach only the change that a warp makes."""
_UNTOUCHED_SHARE, _TWIN_SHARE = 0.45, 0.12
_CHANGE_WEIGHT, _TWIN_WEIGHT = 2.2, 2.5
_MOST_TURN = np.radians([(-42, -34), (24, 34)])
"""Of the eyes in the head: the least and the most (pitch, yaw) that a warp may give."""


def random_pair(view: Normalisation, faces: Faces, rng: Generator) -> Example:
    """Two patches, their angles and closures, and the weights of a miss and of its change."""
    two, weight = _two_of_one_person(faces, rng)
    # Both are mirrored or neither, since a person's offset is mirrored with them.
    mirrored = rng.random() < 0.5
    examples = [gaze_example(view, face, rng, mirrored) for face in two]
    patches, angles, closures = map(np.stack, zip(*examples, strict=True))
    if rng.random() < _TWIN_SHARE:
        weights = np.array([weight, _TWIN_WEIGHT], np.float32)
        return twins(patches[0], rng), angles[[0, 0]], closures[[0, 0]], weights
    return patches, angles, closures, np.array([weight, _CHANGE_WEIGHT], np.float32)


def _two_of_one_person(faces: Faces, rng: Generator) -> tuple[list[Portrait], float]:
    kind = int(np.searchsorted(np.cumsum(_SHARES), rng.random()))
    if faces.real and kind < len(_SHARES):
        labels = faces.real.labels
        kinds = np.where(np.isnan(labels["direction"][:, 0]), 2, ~labels["at_lens"])
        if len(pool := np.flatnonzero((kinds == kind) & (labels["closure"] == 0))):
            face, travel = faces.real[int(rng.choice(pool))], LidTravel.random(rng)
            if np.isnan(face.direction[0]):
                face = replace(face, direction=-unit(head_pose(face.landmarks, face.lens).origin))
            moved = partial(_looking_elsewhere, face, _REACHES[kind], travel, rng)
            return [face if rng.random() < _UNTOUCHED_SHARE else moved(), moved()], _WEIGHTS[kind]
    renders = faces.renders
    start = rng.integers(len(renders)) // PICTURES_A_PERSON * PICTURES_A_PERSON
    numbers = start + rng.choice(PICTURES_A_PERSON, 2, replace=False)
    return [renders[int(n % len(renders))] for n in numbers], 1


def _looking_elsewhere(
    face: RealPortrait, reach: float, travel: LidTravel, rng: Generator
) -> RealPortrait:
    """Mostly down, as at a screen; a warp cannot show the white under an iris that looks up."""
    change = rng.triangular((-34, -28), (-3, 0), (16, 28)) * reach
    before = to_angles(face.direction)
    head = to_angles(-head_pose(face.landmarks, face.lens).rotation[:, 2])
    low, high = head + _MOST_TURN
    after = np.clip(before + np.radians(change), np.minimum(low, before), np.maximum(high, before))
    closure = min(rng.uniform(0.1, 1.3), 1) if rng.random() < 0.1 else 0
    return redirected(face, to_direction(after) - face.direction, travel, rng, closure)
