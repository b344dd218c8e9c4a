from pathlib import Path
from typing import Annotated

import typer

from alfa_runtime.cli import shell
from alfa_runtime.errors import AlfaError
from alfa_runtime.replacing import check_replaceable


def personalize(
    photos: Annotated[
        list[Path], typer.Argument(help="A folder, a video or photos; for ego, a recording.")
    ],
    out: Annotated[Path, typer.Option(help="The profile to write, such as me.alfa.")],
    model: Annotated[Path | None, typer.Option(help="A model file; else the embedded one.")] = None,
    targets: Annotated[Path | None, typer.Option(help="A CSV of file,x,y: the dots.")] = None,
    camera: shell.CameraOption = None,
    screen: shell.ScreenOption = None,
    mirrored: Annotated[
        bool, typer.Option("--mirrored", help="The photos are mirror images.")
    ] = False,
    method: Annotated[
        str | None,
        typer.Option(
            help="alfa, no-attention, direct or ridge; else ridge with dots, alfa without."
        ),
    ] = None,
    force: shell.ForceOption = False,
) -> None:
    """Fit a profile to one person. Labels are used only with --targets."""
    check_replaceable(out, "profile", force)
    from alfa_sdk.personalizer import Personalizer

    profile = Personalizer(model, progress=True).fit(
        photos if len(photos) > 1 else photos[0],
        targets=targets, camera=camera, screen=screen, mirrored=mirrored, method=method,
    )  # fmt: skip
    if not profile.report.kept:
        raise AlfaError(
            f"the fit was rolled back: {profile.report.reason}. Nothing was saved. Fit again, or "
            "export with no profile."
        )
    profile.save(out, force=force)
    print(profile.report)
