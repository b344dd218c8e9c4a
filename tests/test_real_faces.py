"""The product's promises, on real recordings. They are for checking, and tune nothing."""

from collections import Counter
from itertools import permutations

import numpy as np
import pytest

from alfa_runtime import FaceGaze, Screen
from alfa_runtime.geometry.angles import error_deg, to_angles
from alfa_runtime.sources import open_source
from alfa_runtime.sources.labelled import collect_photos
from alfa_sdk.data.faces.folder import labelled_photos
from alfa_sdk.face.evaluate import bundle_rays, score
from samples import REAL

pytestmark = pytest.mark.skipif(not REAL.exists(), reason="the real recordings are not here")

TABLET = REAL / "faces" / "tablet"
PHOTOS, CAMERA, SCREEN = TABLET / "calibration", TABLET / "camera.json", TABLET / "screen.json"


def measured(bundle, profile=None):
    tracker, photos = FaceGaze(bundle, camera=CAMERA), labelled_photos(TABLET / "test")
    tracker.use_profile(profile)
    rays = list(bundle_rays(tracker, photos))
    result = score(rays, photos, Screen.load(SCREEN))
    assert result.missed == 0
    return result.error_deg, to_angles(np.array([direction for _, direction in rays]))


def test_five_dots_exported_and_switched(personalizer, bundle, tmp_path):
    profile = personalizer.fit(PHOTOS, targets=PHOTOS / "targets.csv", screen=SCREEN, camera=CAMERA)
    personalizer.export(tmp_path, profile=profile)
    error, exported = measured(tmp_path)
    assert error <= 2.0
    assert error_deg(measured(bundle, profile)[1], exported).mean() <= 0.5


def test_no_labels_no_harm(personalizer, bundle):
    profile = personalizer.fit(PHOTOS, camera=CAMERA)
    assert measured(bundle, profile)[0] <= measured(bundle)[0] + 0.3


def test_a_group_is_followed(bundle):
    tracker, source = FaceGaze(bundle), open_source(REAL / "faces" / "photos" / "group.mp4")
    faces = [face for frame in source.frames for face in tracker(frame.image, frame.time_s)]
    ((longest, frames),) = Counter(face.track_id for face in faces).most_common(1)
    assert frames > 0.95 * source.length
    # She is in view throughout. She talks to a woman who stands to the camera's right, and
    # whose eyes are above it.
    hers = [face for face in faces if face.track_id == longest]
    pitch, yaw = np.median([to_angles(f.direction) - to_angles(-f.origin) for f in hers], axis=0)
    assert pitch > 0 > yaw


def test_no_mouth_in_the_group_is_taken_for_a_face(bundle):
    tracker = FaceGaze(bundle)
    for frame in open_source(REAL / "faces" / "photos" / "group.mp4").frames:
        for face, other in permutations(tracker(frame.image, frame.time_s), 2):
            mouth = other.landmarks[9:11].mean(0)
            assert np.linalg.norm(face.landmarks.mean(0) - mouth) > 0.25 * other.box[2]


def test_people_who_look_into_the_lens_with_no_fit(bundle):
    folder = REAL / "dev" / "portraits"
    rays = bundle_rays(FaceGaze(bundle, camera=folder / "camera.json"), collect_photos(folder))
    origins, directions = np.array(list(rays)).swapaxes(0, 1)
    assert error_deg(to_angles(directions), to_angles(-origins)).mean() <= 4.0
