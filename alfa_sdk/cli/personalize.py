"""`demo`, `calibrate` and `personalize`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from alfa_export.precision import Plan
from alfa_runtime.calibrate.saving import Files
from alfa_runtime.cli import calibrate as page
from alfa_runtime.cli import shell
from alfa_runtime.common.base import AlfaError
from alfa_runtime.common.overwrite import check_replaceable
from alfa_runtime.common.progress import busy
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
    out: page.OutOption = Path("me.alfa"),
    bundle: page.BundleOption = None,
    model: Annotated[Path | None, typer.Option(help="A model file, to export first.")] = None,
    camera: shell.CameraOption = None,
    screen: shell.ScreenOption = None,
    dots: page.DotsOption = 5,
    port: page.PortOption = None,
    browser: page.BrowserOption = True,
    force: shell.ForceOption = False,
) -> None:
    """Fit a profile with dots in the browser, then try a live pointer."""
    if bundle and model:
        raise AlfaError("--bundle and --model each name a network. Give only one of them.")
    files = Files(out, bundle, model, camera, screen, force)
    files.check()
    with TemporaryDirectory(prefix="alfa-") as scratch:
        if model:
            from alfa_sdk.face.model import FaceModel

            face = FaceModel.load(model, "To fit a wearer, use alfa personalize.")
            with busy("Exporting the model; this can take half a minute"):
                face.export(bundle := Path(scratch, "bundle"), None, Plan.of("onnx", "fp32"), None)
        page.serve_page(files, bundle, dots, port, browser)


def personalize(
    photos: Annotated[
        list[Path], typer.Argument(help="A folder, a video or photos; for ego, a recording.")
    ],
    out: Annotated[Path, typer.Option(help="The profile to write, such as me.alfa.")],
    model: options.ModelIn = None,
    targets: Annotated[Path | None, typer.Option(help="A CSV of file,x,y: the dots.")] = None,
    at_camera: Annotated[
        bool, typer.Option("--at-camera", help="Every photo looks into the lens.")
    ] = False,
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
        targets=targets, at_camera=at_camera, camera=camera, screen=screen, mirrored=mirrored,
        method=method,
    )  # fmt: skip
    if not profile.report.kept:
        raise AlfaError(
            f"the fit was rolled back: {profile.report.reason}. Nothing was saved. Fit again, or "
            "export with no profile."
        )
    profile.save(out, force=force)
    print(profile.report)
