from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from alfa_runtime import AlfaError, Camera, FaceGaze, Profile, Screen
from alfa_runtime.cli import shell
from alfa_sdk.face.evaluate import bundle_rays, labelled_photos, model_rays, score


def evaluate(
    model: Annotated[str, typer.Argument(help='A bundle, a model file, or "embedded".')],
    data: Annotated[Path, typer.Argument(help="A folder of photos with a targets.csv.")],
    profile: shell.ProfileOption = None,
    camera: shell.CameraOption = None,
    screen: shell.ScreenOption = None,
    as_json: shell.JsonOption = False,
) -> None:
    """Measure the error on labelled photos, in degrees and in millimetres on the screen."""
    if screen is None:
        raise AlfaError("targets are points on a screen. Give it with --screen.")
    photos, display = labelled_photos(data), Screen.load(screen)
    lens = Camera.load(camera) if camera else None
    person = Profile.load(profile) if profile else None
    if Path(model).is_dir():
        tracker = FaceGaze(model, camera=lens)
        if person:
            tracker.use_profile(person)
        rays = bundle_rays(tracker, photos)
    else:
        from alfa_sdk.face.model import FaceModel

        rays = model_rays(
            FaceModel.load(None if model == "embedded" else model), person, photos, lens
        )
    result = score(rays, photos, display)
    if lens is None:
        shell.say("No --camera was given, so a usual field of view was assumed.")
    shell.show(asdict(result), as_json)
