from pathlib import Path
from typing import Annotated

import typer

from alfa_runtime.cli import shell
from alfa_runtime.errors import AlfaError
from alfa_runtime.replacing import check_replaceable
from alfa_sdk.cli import options


def compress(
    model: Annotated[Path, typer.Argument(help="A face model, as alfa import writes it.")],
    faces: Annotated[Path, typer.Option(help="Photos of faces, or a folder from alfa render.")],
    out: options.ModelOut,
    rank: Annotated[int, typer.Option(min=1)] = 64,
    steps: Annotated[int, typer.Option(min=1, help="Each shows 16 faces.")] = 4000,
    force: shell.ForceOption = False,
) -> None:
    """Factor a dense model, and recover its answers without labels. Run it again to resume."""
    if out.resolve() == model.resolve():
        raise AlfaError(f"the dense model {model} would be lost. Give --out another name.")
    check_replaceable(out, "model", force)
    from alfa_sdk.face.compress import compress

    result = compress(model, faces, out, rank, steps)
    print(
        f"Wrote {out}. On {result.unseen} faces that it never saw, it is "
        f"{result.recovered_deg:.2f} deg from {model}; before distillation, "
        f"{result.truncated_deg:.2f} deg."
    )
