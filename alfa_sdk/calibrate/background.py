"""Exports the live pointer's bundle while the user does the dots."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from alfa_runtime.common.base import AlfaError

Exported = Callable[[], Path | None]
"""Gives the bundle's folder, or None while it is not ready."""


@contextmanager
def exporting(model: Path | None) -> Iterator[Exported]:
    """The bundle holds nothing of the user, and is gone after the block.

    It takes a process of its own: torch's tracer changes global state under a fit in another
    thread, and a thread could not be stopped at Ctrl-C.
    """
    with TemporaryDirectory(prefix="alfa-") as scratch:
        bundle, log = Path(scratch, "bundle"), Path(scratch, "log")
        command = [sys.executable, "-P", "-m", "alfa_sdk", "export", "--precision", "fp32"]
        command += ["--out", str(bundle), *([str(model.resolve())] if model else [])]
        with log.open("wb") as output:
            process = subprocess.Popen(command, stdout=output, stderr=output)

        def exported() -> Path | None:
            if process.poll() is None:
                return None
            if process.returncode:
                said = log.read_text(errors="replace").strip().rpartition("\n")[2]
                raise AlfaError(
                    f"the export for the pointer failed ({said or process.returncode}). "
                    "Save the profile, then run alfa export."
                )
            return bundle

        try:
            yield exported
        finally:
            process.kill()
            process.wait()
