from pathlib import Path
from typing import Annotated

import typer

from alfa_runtime.errors import AlfaError
from alfa_sdk.cli import options


def import_(
    checkpoint: Annotated[Path, typer.Argument(help="A checkpoint of the ARGaze release.")],
    out: options.ModelOut,
    format: Annotated[str, typer.Option(help="argaze.")] = "argaze",
    final_norm: Annotated[
        bool, typer.Option(help="Whether its last hidden state was normed in training.")
    ] = True,
) -> None:
    """Take a published checkpoint."""
    if format != "argaze":
        raise AlfaError(f"there is no format called {format}. Use argaze.")
    from alfa_sdk.ego.model import save_model
    from alfa_sdk.ego.release import import_release

    save_model(out, import_release(checkpoint, final_norm))
    print(f"Wrote {out}, an ego model.")
