from pathlib import Path
from typing import Annotated

import typer

from alfa_runtime import Profile
from alfa_runtime.cli import shell
from alfa_sdk.cli import options


def evaluate(
    model: Annotated[str, typer.Argument(help='A bundle, a model file, or "embedded".')],
    data: Annotated[
        Path, typer.Argument(help="Photos with a targets.csv, a face data set, or ego recordings.")
    ],
    profile: shell.ProfileOption = None,
    camera: shell.CameraOption = None,
    screen: shell.ScreenOption = None,
    mirrored: shell.MirroredOption = None,
    split: options.SplitFile = None,
    subset: Annotated[str | None, typer.Option(help="The subset to score; else test.")] = None,
    every_frame: Annotated[
        bool, typer.Option("--every-frame", help="Ego: score every frame, not one a step.")
    ] = False,
    as_json: shell.JsonOption = False,
) -> None:
    """Measure the error: degrees and millimetres (face), or F1 beside the priors (ego)."""
    from alfa_sdk.scoring import Choices, score_on

    person = Profile.load(profile) if profile else None
    choices = Choices(person, camera, screen, split, subset, every_frame, mirrored)
    shell.show(score_on(None if model == "embedded" else Path(model), data, choices), as_json)
