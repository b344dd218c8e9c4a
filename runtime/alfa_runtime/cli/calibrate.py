"""`calibrate`."""

import webbrowser
from pathlib import Path
from threading import Thread
from typing import Annotated

import typer

from alfa_runtime.calibrate.saving import Files
from alfa_runtime.cli import shell
from alfa_runtime.common.base import needs
from alfa_runtime.face.bundle import BUILT_IN

OutOption = Annotated[Path, typer.Option(help="The profile to write.")]
BundleOption = Annotated[Path | None, typer.Option(help="A face bundle; else the built-in one.")]
DotsOption = Annotated[int, typer.Option(help="How many to fit: 5, 9 or 13.")]
PortOption = Annotated[
    int | None, typer.Option(min=1024, max=65535, help="On 127.0.0.1; else any free one.")
]
BrowserOption = Annotated[bool, typer.Option(help="Open the page in the default browser.")]


def calibrate(
    out: OutOption = Path("me.alfa"),
    bundle: BundleOption = None,
    camera: shell.CameraOption = None,
    screen: shell.ScreenOption = None,
    dots: DotsOption = 5,
    port: PortOption = None,
    browser: BrowserOption = True,
    force: shell.ForceOption = False,
) -> None:
    """Fit a profile with dots in the browser, then try a live pointer."""
    files = Files(out, bundle, None, camera, screen, force, ("python", "-m", "alfa_runtime"))
    serve_page(files, bundle, dots, port, browser)


def serve_page(
    files: Files, bundle: Path | None, dots: int, port: int | None, browser: bool
) -> None:
    files.check()
    with needs("flask screeninfo", "the calibration page"):
        from alfa_runtime.calibrate import server

    def announce(url: str) -> None:
        shell.say(f"Calibrate at {url}\nCtrl-C stops without saving.")
        if browser:
            # Some browsers do not return until they are closed.
            Thread(target=webbrowser.open, args=[url], daemon=True).start()

    if (message := server.calibrate(files, bundle or BUILT_IN, dots, port or 0, announce)) is None:
        shell.say("Stopped. Nothing was saved.")
        raise typer.Exit(130)
    print(message)
