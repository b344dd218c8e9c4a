import cv2
import numpy as np
import pytest

from alfa_runtime import AlfaError, Camera, Screen
from alfa_runtime.face.fit.augment import jitter
from alfa_runtime.geometry.angles import error_deg, head_angles, to_angles, to_direction, unit
from alfa_runtime.geometry.head import CROP_PX, MEAN_FACE_MM, Crop, head_pose, transform_points
from alfa_runtime.geometry.normalise import Normalisation
from alfa_sdk.data.render.scene import head_rotation

PINHOLE = Camera(fx=700, fy=700, cx=330, cy=235, width=640, height=480)
BARREL = PINHOLE.model_copy(update={"distortion": (-0.25, 0.08, 0.002, -0.001, 0)})
FISHEYE = PINHOLE.model_copy(update={"distortion": (-0.04, 0.03, -0.02, 0.005), "fisheye": True})
LENSES = PINHOLE, BARREL, FISHEYE, PINHOLE.model_copy(update={"fisheye": True})
LAPTOP = Screen(
    width_mm=300, height_mm=200, width_px=1500, height_px=1000, camera_x_mm=150, camera_y_mm=-10
)


def projected(points, camera):
    project, still = cv2.fisheye.projectPoints if camera.fisheye else cv2.projectPoints, np.zeros(3)
    pixels = project(
        np.array(points, float)[:, None], still, still, camera.matrix, camera.coefficients
    )
    return pixels[0][:, 0]


def random_head(seed):
    rng = np.random.default_rng(seed)
    rotation = cv2.Rodrigues(rng.uniform(-0.5, 0.5, 3))[0]
    return rotation, rng.uniform((-130, -90, 450), (130, 40, 800))


def test_positive_pitch_is_up_and_positive_yaw_is_image_left():
    directions = to_direction(np.radians([(0, 0), (90, 0), (0, 90)]))
    np.testing.assert_allclose(directions, [(0, 0, -1), (0, -1, 0), (-1, 0, 0)], atol=1e-12)


def test_angles_survive_a_round_trip():
    angles = np.random.default_rng(0).uniform(-1.5, 1.5, (200, 2))
    np.testing.assert_allclose(to_angles(3 * to_direction(angles)), angles)


def test_error_is_exact_for_tiny_and_large_angles():
    errors = error_deg(np.radians([(1e-4, 0), (0, 170)]), np.zeros((2, 2)))
    np.testing.assert_allclose(errors, (1e-4, 170))


def test_the_users_right_is_the_images_left():
    eyes = np.array([0, 110, 500])
    assert LAPTOP.hit(eyes, to_direction(np.zeros(2))) == pytest.approx((0.5, 0.5))
    x, y = LAPTOP.hit(eyes, to_direction(np.array([0.1, 0.1])))
    assert x > 0.5 > y
    assert LAPTOP.hit(eyes, np.array([0, 0, 1])) is None


@pytest.mark.parametrize("seed", range(5))
def test_a_ray_to_a_dot_hits_it(seed):
    _, origin = random_head(seed)
    dot = np.random.default_rng(seed).uniform(-0.2, 1.2, 2)
    assert LAPTOP.hit(origin, unit(LAPTOP.to_camera(dot) - origin)) == pytest.approx(dot)


@pytest.mark.parametrize("camera", LENSES)
@pytest.mark.parametrize("seed", range(5))
def test_head_pose_is_recovered(camera, seed):
    rotation, origin = random_head(seed)
    pose = head_pose(projected(MEAN_FACE_MM @ rotation.T + origin, camera), camera)
    np.testing.assert_allclose(pose.origin, origin, atol=0.5)
    np.testing.assert_allclose(pose.rotation, rotation, atol=2e-3)


@pytest.mark.parametrize("camera", LENSES)
@pytest.mark.parametrize("seed", range(5))
def test_the_patch_has_the_eyes_level_and_in_their_place(camera, seed):
    rotation, origin = random_head(seed)
    view, head = Normalisation(), MEAN_FACE_MM @ rotation.T + origin
    pose = head_pose(projected(head, camera), camera)
    marks = origin + np.outer((-30, 0, 30), rotation[:, 0])
    frame = np.zeros((480, 640, 3), np.uint8)
    for colour, pixel in zip(255 * np.eye(3), projected(marks, camera), strict=True):
        cv2.circle(frame, (16 * pixel).round().astype(int).tolist(), 64, colour, -1, cv2.LINE_AA, 4)

    patch = view.patch(frame, camera, pose)
    moments = [cv2.moments(channel) for channel in cv2.split(patch.image)]
    left, middle, right = (np.array([m["m10"], m["m01"]]) / m["m00"] for m in moments)
    np.testing.assert_allclose(middle, (95.5, view.centre_row), atol=0.7)
    assert abs(left[1] - right[1]) < 1
    foreshortened = 60 * np.linalg.norm(np.cross(rotation[:, 0], unit(origin)))
    assert right[0] - left[0] == pytest.approx(foreshortened * 960 / 600, abs=1)
    np.testing.assert_allclose(patch.angles_of(-origin), 0, atol=1e-3)
    np.testing.assert_allclose(patch.direction_of(np.zeros(2)), -unit(origin), atol=1e-3)


def test_a_crop_turns_the_eyes_level():
    landmarks = transform_points(MEAN_FACE_MM[:, :2], cv2.getRotationMatrix2D((90, 300), 25, 1.7))
    inside = transform_points(landmarks, np.linalg.inv(Crop.around(landmarks).to_frame))
    assert inside[0, 1] == pytest.approx(inside[3, 1])
    np.testing.assert_allclose(inside.mean(0), (CROP_PX - 1) / 2)


def test_jitter_turns_the_label_with_the_picture():
    patch = np.zeros((96, 192, 3), np.uint8)
    patch[46:51, 20:25, 1] = patch[46:51, 168:173, 2] = 255
    leftward = np.array([[0, 0.5]] * 8)
    images, angles = jitter(np.stack([patch] * 8), leftward, np.random.default_rng(0))
    for image, direction in zip(images, to_direction(angles), strict=True):
        left, right = (np.argwhere(image[..., channel] > 100).mean(0) for channel in (1, 2))
        down, across = left - right
        assert direction[1] / direction[0] == pytest.approx(down / across, abs=0.01)


def test_a_camera_scales_but_does_not_change_shape():
    half = PINHOLE.resized(320, 240)
    assert (half.fx, half.cx) == (350, 164.75)
    with pytest.raises(AlfaError, match="another shape"):
        PINHOLE.resized(480, 640)


def test_a_heads_angles_are_those_that_turned_it():
    for angles in np.random.default_rng(0).uniform(-0.7, 0.7, (10, 3)):
        np.testing.assert_allclose(head_angles(head_rotation(*angles)), angles, atol=1e-9)
    clockwise = cv2.Rodrigues(np.array([0, 0, 0.2]))[0]
    np.testing.assert_allclose(head_angles(clockwise), (0, 0, 0.2), atol=1e-9)
