"""The labels that training makes for itself must be true of the pictures that it makes."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from alfa_runtime.geometry.angles import to_angles, to_direction
from alfa_runtime.geometry.head import head_pose
from alfa_sdk.data.augment.covers import HIDDEN, covered
from alfa_sdk.data.augment.redirect import LidTravel, redirect_gaze
from alfa_sdk.data.portraits import Renders
from alfa_sdk.face.train.base import TrainingFaces
from alfa_sdk.face.train.gaze import random_pair
from alfa_sdk.face.weights import predict

TRAVEL = LidTravel(upper=1, lower=0.5, corners=0.1)


def irises_in(image):
    """The pixels of `labelled_face`'s irises, which are pure blue."""
    return np.argwhere(cv2.inRange(image, (200, 0, 0), (255, 90, 90)))[:, ::-1]


def between_irises(face):
    pixels = irises_in(face.image)
    left = pixels[:, 0] < face.irises[:, 0].mean()
    return (pixels[left].mean(0) + pixels[~left].mean(0)) / 2


@pytest.mark.parametrize("change_deg", [(0, 20), (0, -20), (-12, 0), (8, 10)])
def test_a_redirected_iris_moves_as_far_as_that_turn_of_the_eye(labelled_face, change_deg):
    face, rng = labelled_face, np.random.default_rng(0)
    wanted = to_direction(to_angles(face.direction) + np.radians(change_deg))
    turned = redirect_gaze(face, wanted - face.direction, TRAVEL, rng)
    np.testing.assert_allclose(turned.direction, wanted)
    pixels_a_mm = face.camera[0, 0] / head_pose(face.landmarks, face.lens).origin[2]
    moved_mm = (between_irises(turned) - between_irises(face)) / pixels_a_mm
    np.testing.assert_allclose(moved_mm, (10.5, 8.7) * (wanted - face.direction)[:2], atol=0.6)


def test_a_blink_hides_the_iris_and_leaves_the_rest_of_the_face(labelled_face):
    face = labelled_face
    shut = redirect_gaze(face, np.zeros(3), TRAVEL, np.random.default_rng(0), closure=1)
    assert shut.blinking
    assert len(irises_in(shut.image)) < 0.05 * len(irises_in(face.image))
    nose = int(face.landmarks[6, 1])
    np.testing.assert_array_equal(shut.image[nose:], face.image[nose:])


def test_a_face_with_no_gaze_gets_none_by_being_redirected(labelled_face):
    face = replace(labelled_face, direction=np.full(3, np.nan))
    turned = redirect_gaze(face, np.array([0.1, 0, 0]), TRAVEL, np.random.default_rng(0))
    assert np.isnan(turned.direction).all()


def test_a_cover_is_called_hiding_only_if_it_hides_an_eye(face):
    corners, rng = (
        np.array([(270, 240), (300, 240), (340, 240), (370, 240.0)]),
        np.random.default_rng(0),
    )
    stripes, called = np.zeros_like(face), []
    stripes[::2] = 200
    for _ in range(40):
        image, opacity = covered(stripes, corners, rng)
        eyes = (image[232:248, x - 14 : x + 15].astype(float) for x in (285, 355))
        contrast = min((eye[::2] - eye[1::2]).mean() / 200 for eye in eyes)
        assert opacity == pytest.approx(1 - contrast, abs=0.15)
        called.append(opacity > HIDDEN)
    assert 0.25 < np.mean(called) < 0.75


def test_pairs_keep_their_labels_through_every_change(personalizer):
    model, rng = personalizer.model, np.random.default_rng(0)
    faces = TrainingFaces(Renders.packaged(), Renders.packaged(), None)
    pairs = (random_pair(model.config.normalisation, faces, rng) for _ in range(30))
    patches, angles, _, _ = map(np.concatenate, zip(*pairs, strict=True))
    assert np.degrees(angles.std(0)).min() > 10
    found = predict(model.network, patches)
    for axis in range(2):
        assert np.corrcoef(found[:, axis], angles[:, axis])[0, 1] > 0.8
