"""A model's or a bundle's error on labelled faces. Nothing here imports torch."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from alfa_runtime import Camera, FaceGaze, Screen, Setup
from alfa_runtime.backends.runner import run_stream
from alfa_runtime.common.base import AlfaError, Array
from alfa_runtime.common.progress import progress_bar
from alfa_runtime.face.bundle import FaceBundle
from alfa_runtime.geometry.angles import error_deg, to_angles
from alfa_runtime.geometry.normalise import Normalisation
from alfa_runtime.sources.labelled import Photo
from alfa_sdk.data.faces import subjects_in
from alfa_sdk.data.faces.folder import camera_and_screen, labelled_folders, labelled_photos
from alfa_sdk.data.faces.subject import Subject, in_batches
from alfa_sdk.models.protocol import EvalOptions

Ray = tuple[Array, Array] | None
"""The origin and direction of the nearest face's gaze; None with no face, or no eyes to see."""


@dataclass(frozen=True)
class Score:
    count: int
    """Photos, with those missed."""
    missed: int
    """Photos in which no face was found, or its eyes were hidden. They are not in the means."""
    error_deg: float
    error_mm: float | None
    """On the screen, over the rays that meet its plane. None for a published data set."""
    precision_deg: float | None
    """The root mean square change of the error from one photo of a dot to the next. None if no
    dot has two in a row."""
    lost_share: float
    """`missed` over `count`."""


def evaluate_bundle(folder: Path, data: Path, options: EvalOptions) -> Mapping[str, object]:
    profile = options.profile
    if not (folders := folders_to_score(data, options)):
        bundle = FaceBundle(folder, "auto")
        predict = partial(run_stream, bundle.gaze(profile)[0])
        return score_dataset(predict, bundle.manifest.normalisation, data, options)
    tracker = FaceGaze(folder, profile=profile)

    def rays(photos: list[Photo], camera: Camera | None, mirrored: bool) -> Iterable[Ray]:
        tracker.camera, tracker.mirrored = camera, mirrored
        return bundle_rays(tracker, photos)

    setup = (profile or FaceBundle(folder).manifest).setup
    return score_folders(rays, folders, setup, options)


def folders_to_score(data: Path, options: EvalOptions) -> list[Path]:
    """The folders of photos with a `targets.csv`. There are none in a published data set."""
    if options.split or options.subset:
        raise AlfaError("--split and --subset are for ego recordings. Leave them out.")
    return list(labelled_folders(data).values())


def score_folders(
    rays: Callable[[list[Photo], Camera | None, bool], Iterable[Ray]],
    folders: list[Path],
    setup: Setup | None,
    options: EvalOptions,
) -> Mapping[str, object]:
    """Score folders. `rays` takes photos, a camera and `mirrored`; `setup` is the profile's."""
    mirrored = bool(setup and setup.mirrored) if options.mirrored is None else options.mirrored
    scores = []
    for folder in folders:
        photos = labelled_photos(folder)
        camera, screen = camera_and_screen(folder, *options.geometry(), setup)
        if setup:
            setup.check(camera, screen, mirrored)
        scores.append(score(rays(photos, camera, mirrored), photos, screen))
    return asdict(pooled(scores))


def score_dataset(
    predict: Callable[[Array], Array], view: Normalisation, data: Path, options: EvalOptions
) -> Mapping[str, object]:
    options.refuse_mirrored()
    return asdict(score_subjects(predict, subjects_in(data, view, *options.geometry())))


def bundle_rays(tracker: FaceGaze, photos: Sequence[Photo]) -> Iterator[Ray]:
    for photo in photos:
        tracker.reset()
        faces = tracker(photo.read())
        yield (faces[0].origin, faces[0].direction) if faces and faces[0].eyes_visible else None


def score(rays: Iterable[Ray], photos: Sequence[Photo], screen: Screen) -> Score:
    degrees, millimetres, steps, last = [], [], [], None
    for ray, photo in zip(progress_bar(rays, "scoring", len(photos)), photos, strict=True):
        if ray is None:
            continue
        origin, direction = ray
        target = screen.to_camera(np.array(photo.target))
        found, wanted = to_angles(np.array([direction, target - origin]))
        degrees.append(error_deg(found, wanted))
        if hit := screen.hit(*ray):
            millimetres.append(np.linalg.norm(screen.to_camera(np.array(hit)) - target))
        if last and last[0] == photo.target:
            steps.append(error_deg(found, wanted + last[1]))
        last = photo.target, found - wanted
    return _mean(len(photos), degrees, millimetres, steps)


def score_subjects(predict: Callable[[Array], Array], subjects: Sequence[Subject]) -> Score:
    """The mean error over all samples. `predict` turns n patches into (n, 2) angles."""
    count = sum(len(subject.dots) for subject in subjects)
    samples = (each.read(number) for each in subjects for number in range(len(each.dots)))
    degrees: list[float] = []
    for patches, labels in in_batches(progress_bar(samples, "scoring", count)):
        degrees.extend(error_deg(predict(patches), labels))
    return _mean(count, degrees)


def pooled(scores: Sequence[Score]) -> Score:
    """One score for several folders, each weighed by the faces that were found in it."""
    found = [each for each in scores for _ in range(each.count - each.missed)]
    millimetres = [each.error_mm for each in found if each.error_mm is not None]
    steps = [each.precision_deg for each in found if each.precision_deg is not None]
    degrees = [each.error_deg for each in found]
    return _mean(sum(each.count for each in scores), degrees, millimetres, steps)


def _mean(
    count: int, degrees: Sequence[Any], millimetres: Sequence[Any] = (), steps: Sequence[Any] = ()
) -> Score:
    if not degrees:
        raise AlfaError(
            "no face found in any photo, or none whose eyes show. Use photos in which a face is "
            "lit and upright."
        )
    error_mm = float(np.mean(millimetres)) if millimetres else None
    precision_deg = float(np.sqrt(np.mean(np.square(steps)))) if steps else None
    missed = count - len(degrees)
    return Score(count, missed, float(np.mean(degrees)), error_mm, precision_deg, missed / count)
