"""`demo`, `calibrate` and `personalize`."""

import webbrowser
from pathlib import Path
from threading import Thread
from typing import Annotated

import typer

from alfa_runtime.calibrate.saving import Files
from alfa_runtime.cli import shell
from alfa_runtime.common.base import AlfaError
from alfa_runtime.common.overwrite import check_replaceable
from alfa_sdk.cli import options
from alfa_sdk.personalizer import Personalizer


def demo(
    out: Annotated[Path, typer.Option(help="Where the results go.")] = Path("alfa-demo"),
    force: shell.ForceOption = False,
) -> None:
    """Fit, export and stream a sample that ships in the package."""
    from alfa_sdk.demo import run_demo

    result = run_demo(out, shell.say, force)
    print(f"Error on {result.after.count} unseen photos of a rendered person:")
    for when, score in (("before", result.before), ("after", result.after)):
        print(f"  {when:6} the fit  {score.error_deg:.1f} deg  {score.error_mm:.0f} mm")
    print(f"Picture: {result.picture}")


def calibrate(
    out: Annotated[Path, typer.Option(help="The profile to write.")] = Path("me.alfa"),
    model: options.ModelIn = None,
    camera: shell.CameraOption = None,
    screen: shell.ScreenOption = None,
    port: Annotated[
        int | None, typer.Option(min=1024, max=65535, help="On 127.0.0.1; else any free one.")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the page in the default browser.")] = True,
    force: shell.ForceOption = False,
) -> None:
    """Fit a profile with dots in the browser, then try a live pointer."""
    files = Files(out, model, camera, screen, force)
    files.check()
    from alfa_runtime.calibrate.server import calibrate

    def announce(url: str) -> None:
        shell.say(f"Calibrate at {url}\nCtrl-C stops without saving.")
        if browser:
            # Some browsers do not return until they are closed.
            Thread(target=webbrowser.open, args=[url], daemon=True).start()

    if (message := calibrate(files, port or 0, announce)) is None:
        shell.say("Stopped. Nothing was saved.")
        raise typer.Exit(130)
    print(message)


def personalize(
    photos: Annotated[
        list[Path], typer.Argument(help="A folder, a video or photos; for ego, a recording.")
    ],
    out: Annotated[Path, typer.Option(help="The profile to write, such as me.alfa.")],
    model: options.ModelIn = None,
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
