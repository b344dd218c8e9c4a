"""Scores a model or a bundle, of either kind, on labelled data. A bundle needs no torch."""

import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from alfa_runtime import AlfaError, Camera, FaceGaze, Profile, Screen
from alfa_runtime.bundle import kind_of
from alfa_runtime.ego.bundle import EgoBundle
from alfa_runtime.ego.pace import Paced
from alfa_runtime.ego.view import View
from alfa_sdk.data.ego.discover import recordings_in
from alfa_sdk.data.ego.splits import TRAIN, read_split, subset_of
from alfa_sdk.data.photos import Photo
from alfa_sdk.ego.evaluate import evaluate
from alfa_sdk.face.evaluate import Ray, bundle_rays, labelled_photos, model_rays, score

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Choices:
    profile: Profile | None
    camera: Path | None
    screen: Path | None
    split: Path | None
    subset: str | None
    every_frame: bool


def score_on(model: Path | None, data: Path, choices: Choices) -> Mapping[str, object]:
    """With no `model`, the embedded one."""
    profile, camera = choices.profile, Camera.load(choices.camera) if choices.camera else None
    if model and model.is_dir():
        if kind_of(model) == "ego":
            bundle = EgoBundle(model, "auto")
            bundle.announce()
            return _ego(bundle.paced(profile), bundle.manifest.view, data, choices)
        tracker = FaceGaze(model, camera=camera)
        if profile:
            tracker.use_profile(profile)
        return _face(partial(bundle_rays, tracker), data, choices)

    from alfa_sdk.ego.model import EgoModel, paced
    from alfa_sdk.models import load_model

    opened = load_model(model)
    if isinstance(opened, EgoModel):
        return _ego(paced(opened.personalised(profile)), opened.config.view, data, choices)
    return _face(partial(model_rays, opened, profile, camera=camera), data, choices)


def _face(
    rays: Callable[[list[Photo]], Iterable[Ray]], data: Path, choices: Choices
) -> Mapping[str, object]:
    if choices.split or choices.subset:
        raise AlfaError("--split and --subset are for ego recordings. Leave them out.")
    if choices.screen is None:
        raise AlfaError("targets are points on a screen. Give it with --screen.")
    photos = labelled_photos(data)
    result = score(rays(photos), photos, Screen.load(choices.screen))
    if choices.camera is None:
        _log.warning("No --camera was given, so a usual field of view was assumed.")
    return asdict(result)


def _ego(stream: Paced, view: View, data: Path, choices: Choices) -> Mapping[str, object]:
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
