from pathlib import Path
from typing import Annotated

import typer

from alfa_runtime.cli import shell
from alfa_runtime.errors import AlfaError
from alfa_runtime.replacing import check_replaceable
from alfa_sdk.cli import options


def import_(
    checkpoint: Annotated[Path, typer.Argument(help="A published model's weights.")],
    out: options.ModelOut,
    format: Annotated[
        str | None,
        typer.Option(help="argaze, ptgaze, eth-xgaze, l2cs or mobilegaze; else whichever it is."),
    ] = None,
    final_norm: Annotated[
        bool, typer.Option(help="ARGaze: whether its last hidden state was normed in training.")
    ] = True,
    force: shell.ForceOption = False,
) -> None:
    """Take a published checkpoint."""
    if out.resolve() == checkpoint.resolve():
        raise AlfaError(f"{checkpoint} would be lost. Give --out another name.")
    check_replaceable(out, "model", force)
    from alfa_sdk.checkpoints import open_checkpoint
    from alfa_sdk.ego import model as ego
    from alfa_sdk.ego.release import import_release
    from alfa_sdk.face import model as face
    from alfa_sdk.face.published import import_published

    name, weights, content = open_checkpoint(checkpoint, format)
    if name == "argaze":
        ego.save_model(out, import_release(weights, content, checkpoint, final_norm))
        print(f"Wrote {out}, an ego model.")
    else:
        face.save_model(out, *import_published(name, weights, checkpoint))
        print(f"Wrote {out}, a dense face model from {name}. alfa compress makes it small.")
