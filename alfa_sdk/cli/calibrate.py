import webbrowser
from contextlib import closing, suppress
from pathlib import Path
from threading import Thread
from typing import Annotated

import typer

from alfa_runtime.cli import shell
from alfa_sdk.calibrate.background import exporting
from alfa_sdk.calibrate.saving import Files


def calibrate(
    out: Annotated[Path, typer.Option(help="The profile to write.")] = Path("me.alfa"),
    model: Annotated[Path | None, typer.Option(help="A model file; else the embedded one.")] = None,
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
    from alfa_sdk.calibrate.server import Server
    from alfa_sdk.calibrate.session import Session
    from alfa_sdk.personalizer import Personalizer

    personalizer = Personalizer(model)
    with exporting(model) as exported, closing(Session(files, personalizer, exported)) as session:
        server = Server(session, port or 0)
        with suppress(KeyboardInterrupt):
            shell.say(f"Calibrate at {server.url}\nCtrl-C stops without saving.")
            if browser:
                # Some browsers do not return until they are closed.
                Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
            server.serve()
    if session.closing is None:
        shell.say("Stopped. Nothing was saved.")
        raise typer.Exit(130)
    print(session.closing)
