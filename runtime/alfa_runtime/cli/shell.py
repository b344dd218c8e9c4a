"""What every command shares: options, printing, and how a mistake ends it."""

import io
import json
import logging
import signal
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from time import monotonic
from typing import Annotated, Any

import cv2
import typer

from alfa_runtime import __version__
from alfa_runtime.common.base import AlfaError
from alfa_runtime.face.bundle import BUILT_IN, BUILT_IN_NAME


def _bundle(given: Path) -> Path:
    return BUILT_IN if str(given) == BUILT_IN_NAME and not given.is_dir() else given


BundleArgument = Annotated[
    Path, typer.Argument(help='A folder written by alfa export, or "embedded".', callback=_bundle)
]
ProfileOption = Annotated[Path | None, typer.Option(help="A person's profile (.alfa).")]
CameraOption = Annotated[Path | None, typer.Option(help="camera.json, or a calibration file.")]
ScreenOption = Annotated[Path | None, typer.Option(help="screen.json.")]
MirroredOption = Annotated[
    bool | None, typer.Option(help="The frames are mirror images; else as in the profile's fit.")
]
BackendOption = Annotated[str, typer.Option(help="auto, tensorrt, cuda or cpu.")]
ForceOption = Annotated[
    bool, typer.Option("--force", help="Replace a file that is not an earlier output.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]

_GRACE_S = 10
_ENDINGS = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]


def new_app(about: str, *, completion: bool = False) -> typer.Typer:
    return typer.Typer(
        help=about, no_args_is_help=True, add_completion=completion,
        pretty_exceptions_enable=False, rich_markup_mode=None,
    )  # fmt: skip


def _print_version(asked: bool) -> None:
    if asked:
        print(f"alfa {__version__}")
        raise typer.Exit


def version_option(
    version: Annotated[
        bool,
        typer.Option(
            "--version", help="Print the version.", is_eager=True, callback=_print_version
        ),
    ] = False,
) -> None:
    """The top-level `--version` option, for `app.callback()`."""


def launch(app: typer.Typer) -> None:
    """Run a command. A user's mistake ends it with one line and exit status 2."""
    # The decoders' own complaints would come before that line.
    getattr(cv2.utils, "logging", cv2).setLogLevel(0)  # Earlier versions have it at the top.
    warnings.filterwarnings("ignore", module=r"PIL\.")
    if isinstance(sys.stdout, io.TextIOWrapper):
        # On Windows a pipe would take the local code page, in which not every name can be written.
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    logging.basicConfig(format="%(message)s")
    try:
        # By default these end a process where it stands, with its drafts and children left behind.
        with _handling(_ENDINGS, lambda number, _: sys.exit(128 + number)):
            app()
    except AlfaError as error:
        say(f"error: {error}")
        sys.exit(2)
    except OSError as error:
        say(f"error: {error}. Check the path, its permissions and the space on the disk.")
        sys.exit(2)


@contextmanager
def stop_request() -> Iterator[Event]:
    """Yield an event that Ctrl-C, SIGTERM or SIGHUP sets, so that work can stop cleanly.

    One that comes much later acts as usual. Impatient hands and wrappers send two at once.
    """
    asked = Event()
    times_s: list[float] = []

    def ask(number: int, _: object) -> None:
        times_s.append(monotonic())
        if len(times_s) == 1:
            asked.set()
        elif times_s[-1] - times_s[0] > _GRACE_S:
            signal.signal(number, usual[signal.Signals(number)])
            signal.raise_signal(number)

    with _handling([signal.SIGINT, *_ENDINGS], ask) as usual:
        yield asked


@contextmanager
def _handling(
    signals: list[signal.Signals], handler: Callable[[int, object], None]
) -> Iterator[dict[signal.Signals, Any]]:
    """Handle these signals within the block, and yield the old handlers. Respects nohup."""
    ignored = [s for s in signals if s.name == "SIGHUP" and signal.getsignal(s) == signal.SIG_IGN]
    usual = {each: signal.signal(each, handler) for each in signals if each not in ignored}
    try:
        yield usual
    finally:
        for each, before in usual.items():
            signal.signal(each, before)


def say(message: str) -> None:
    print(message, file=sys.stderr)


def show(figures: Mapping[str, object], as_json: bool) -> None:
    if as_json:
        print(json.dumps(figures))
        return
    width = max(map(len, figures))
    for name, value in figures.items():
        if value is None:
            continue
        if isinstance(value, float):
            value = f"{value:.2f}" if abs(value) >= 1 else f"{value:.3f}"
        print(f"{name:{width}}  {value}")
