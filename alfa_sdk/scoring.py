"""Scores a model or a bundle, of either kind, on labelled data. A bundle needs no torch."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from alfa_runtime import AlfaError, Camera, FaceGaze, Profile, Screen, Setup
from alfa_runtime.arrays import Array
from alfa_runtime.backends.network import first_outputs
from alfa_runtime.bundle import kind_of, read_manifest
from alfa_runtime.ego.bundle import EgoBundle
from alfa_runtime.ego.pace import Paced
from alfa_runtime.ego.view import View
from alfa_runtime.face.bundle import FaceBundle
from alfa_runtime.face.normalise import Normalisation
from alfa_runtime.manifest import FaceManifest
from alfa_sdk.data.ego.discover import recordings_in
from alfa_sdk.data.ego.splits import TRAIN, read_split, subset_of
from alfa_sdk.data.faces import subjects_in
from alfa_sdk.data.faces.folder import equipment, labelled_folders, labelled_photos
from alfa_sdk.data.photos import Photo
from alfa_sdk.ego.evaluate import evaluate
from alfa_sdk.face.evaluate import Ray, bundle_rays, model_rays, pooled, score, score_subjects


@dataclass(frozen=True)
class Choices:
    profile: Profile | None
    camera: Path | None
    screen: Path | None
    split: Path | None
    subset: str | None
    every_frame: bool
    mirrored: bool | None = None


def score_on(model: Path | None, data: Path, choices: Choices) -> Mapping[str, object]:
    """With no `model`, the embedded one."""
    profile = choices.profile
    fitted = profile.setup if profile else None
    if model and model.is_dir():
        if kind_of(model) == "ego":
            bundle = EgoBundle(model, "auto")
            bundle.announce()
            return _ego(bundle.paced(profile), bundle.manifest.view, data, choices)
        if folders := _face_folders(data, choices):
            fitted = fitted if profile else read_manifest(model, FaceManifest).setup
            rays = partial(_streamed, FaceGaze(model, profile=profile))
            return _on_screens(rays, folders, fitted, choices)
        networks = FaceBundle(model, "auto")
        answer = partial(first_outputs, networks.gaze(profile)[0])
        return _on_data_set(answer, networks.manifest.normalisation, data, choices)

    from alfa_sdk.devices import best_device
    from alfa_sdk.ego.model import EgoModel, paced
    from alfa_sdk.face.model import answers
    from alfa_sdk.models import load_model

    opened = load_model(model, profile)
    if isinstance(opened, EgoModel):
        return _ego(paced(opened.personalised(profile)), opened.config.view, data, choices)
    if folders := _face_folders(data, choices):
        return _on_screens(partial(model_rays, opened, profile), folders, fitted, choices)
    answer = partial(answers, opened.personalised(profile).to(best_device()))
    return _on_data_set(answer, opened.config.normalisation, data, choices)


def _face_folders(data: Path, choices: Choices) -> list[Path]:
    if choices.split or choices.subset:
        raise AlfaError("--split and --subset are for ego recordings. Leave them out.")
    return list(labelled_folders(data).values())


def _refuse_mirrored(choices: Choices) -> None:
    if choices.mirrored:
        raise AlfaError("--mirrored is for photos with a targets.csv. Leave it out.")


def _geometry(choices: Choices) -> tuple[Camera | None, Screen | None]:
    camera, screen = choices.camera, choices.screen
    return Camera.load(camera) if camera else None, Screen.load(screen) if screen else None


def _streamed(
    tracker: FaceGaze, photos: list[Photo], camera: Camera | None, mirrored: bool
) -> Iterable[Ray]:
    tracker.camera, tracker.mirrored = camera, mirrored
    return bundle_rays(tracker, photos)


def _on_screens(
    rays: Callable[[list[Photo], Camera | None, bool], Iterable[Ray]],
    folders: list[Path],
    fitted: Setup | None,
    choices: Choices,
) -> Mapping[str, object]:
    mirrored = bool(fitted and fitted.mirrored) if choices.mirrored is None else choices.mirrored
    scores = []
    for folder in folders:
        photos = labelled_photos(folder)
        camera, screen = equipment(folder, *_geometry(choices), fitted)
        if fitted:
            fitted.check(camera, screen, mirrored)
        scores.append(score(rays(photos, camera, mirrored), photos, screen))
    return asdict(pooled(scores))


def _on_data_set(
    answer: Callable[[Array], Array], view: Normalisation, data: Path, choices: Choices
) -> Mapping[str, object]:
    _refuse_mirrored(choices)
    return asdict(score_subjects(answer, subjects_in(data, view, *_geometry(choices))))


def _ego(stream: Paced, view: View, data: Path, choices: Choices) -> Mapping[str, object]:
    _refuse_mirrored(choices)
    recordings, training = recordings_in(data), []
    if choices.split:
        split = read_split(choices.split, recordings, data)
        recordings, training = subset_of(split, choices.subset or "test"), split.get(TRAIN, [])
    elif choices.subset:
        raise AlfaError("a subset is a part of a split. Give --split too.")
    figures = evaluate(
        stream,
        view,
        recordings,
        prior_from=training,
        every_frame=choices.every_frame,
        progress=True,
    )
    return {**figures, "dataset_prior_from": TRAIN if training else "the scored recordings"}
