"""Files of each format version, as they were saved. They must open, whole, in every release.

The models are as small as their formats allow, and know nothing of gaze. The face bundle's
landmark graph is a stand-in, which answers with the mean face. `embedded.alfa` is the demo's
person on that release's embedded model, and `embedded.txt` is what that release made of it.
"""

from pathlib import Path

import numpy as np
import pytest

from alfa_runtime import AlfaError, EgoGaze, FaceGaze, Profile
from alfa_runtime.face.bundle import FaceBundle
from alfa_runtime.geometry.angles import error_deg
from alfa_runtime.sources import photos_in, read_photo
from alfa_sdk.ego.weights import paced_runner
from alfa_sdk.face.weights import predict
from alfa_sdk.kinds import load_model
from samples import CAMERA, TEST

VERSIONS = sorted((Path(__file__).parent / "formats").iterdir())


def picture(height, width):
    return (np.arange(height * width * 3).reshape(height, width, 3) * 7 % 251).astype(np.uint8)


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_a_face_model_and_its_profile(folder):
    network = load_model(folder / "face.safetensors").personalised(
        Profile.load(folder / "face.alfa")
    )
    expected = np.loadtxt(folder / "face.txt")
    np.testing.assert_allclose(predict(network, picture(96, 192)[None])[0], expected, atol=1e-4)


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_an_ego_model_its_profile_and_its_bundle(folder):
    profile, frame = Profile.load(folder / "ego.alfa"), picture(16, 16)
    eager = paced_runner(load_model(folder / "ego.safetensors").personalised(profile))
    exported = EgoGaze(folder / "ego-bundle")
    exported.use_profile(profile)
    for expected in np.loadtxt(folder / "ego.txt"):
        gaze = exported(frame)
        np.testing.assert_allclose(
            [eager(frame, None)[1], (gaze.x, gaze.y)], [expected] * 2, atol=1e-3
        )


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_a_face_bundle_answers_as_its_model_for_either_person(folder):
    bundle, patch = FaceBundle(folder / "face-bundle"), picture(96, 192)
    plain = predict(load_model(folder / "face.safetensors").network, patch[None])[0]
    personal = np.loadtxt(folder / "face.txt")
    assert abs(plain - personal).max() > 0.02
    for profile, expected in (None, plain), (Profile.load(folder / "face.alfa"), personal):
        np.testing.assert_allclose(bundle.gaze(profile)[0](patch)[0], expected, atol=5e-3)


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_a_face_bundle_streams_and_switches_profile(folder, face):
    tracker, yaws = FaceGaze(folder / "face-bundle"), []
    for profile in None, folder / "face.alfa", None:
        tracker.use_profile(profile)
        tracker.reset()
        yaws += [found.yaw for found in tracker(face)]
    assert yaws[0] == yaws[2] != yaws[1]


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_a_profile_of_an_earlier_embedded_model(folder, personalizer, bundle, tmp_path):
    personalizer.export(tmp_path, profile=folder / "embedded.alfa")
    tracker, found = FaceGaze(tmp_path, camera=CAMERA), []
    for path in photos_in(TEST):
        tracker.reset()
        found += [(face.pitch, face.yaw) for face in tracker(read_photo(path))]
    assert error_deg(np.array(found), np.loadtxt(folder / "embedded.txt")).mean() < 1
    with pytest.raises(AlfaError, match="alfa export --profile"):
        FaceGaze(bundle).use_profile(folder / "embedded.alfa")
