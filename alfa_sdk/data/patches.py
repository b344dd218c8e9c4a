"""The face finder for a model's own landmarks, and the patches that it finds in photos."""

import threading

import numpy as np

from alfa_runtime.backends.onnx_runner import OnnxRunner
from alfa_runtime.common.base import AlfaError, Array
from alfa_runtime.common.progress import progress_bar
from alfa_runtime.face.detect import FaceFinder
from alfa_runtime.face.fit.faces import faces_of
from alfa_runtime.geometry.normalise import Normalisation
from alfa_runtime.sources.labelled import MOST_PHOTOS, Photos, collect_photos
from alfa_sdk.data.embedded import NEWEST_LANDMARKS, LandmarkVersion, landmark_graph

_of_this_thread = threading.local()


def shared_finder(landmarks: LandmarkVersion = NEWEST_LANDMARKS) -> FaceFinder:
    """This thread's face finder. Opening one is slow, and threads cannot share one."""
    finders = vars(_of_this_thread).setdefault("finders", {})
    if landmarks not in finders:
        finders[landmarks] = FaceFinder(OnnxRunner(landmark_graph(landmarks)))
    return finders[landmarks]


def patches_in(
    photos: Photos, view: Normalisation, most: int = MOST_PHOTOS, progress: bool = False
) -> Array:
    """The normalised patch of every face in the photos."""
    given = collect_photos(photos, most=most)
    faces = faces_of(given, view, None, shared_finder())
    found = progress_bar(faces, "finding faces", len(given), show=progress)
    if not (images := [face.patch.image for _, seen in found for face in seen]):
        raise AlfaError(f"no face found in {given[0].name} or the rest. Give pictures of faces.")
    return np.stack(images)
