"""`import`, `compress` and `new`: the commands that make a model file, other than `train`."""

from pathlib import Path
from typing import Annotated

import typer

from alfa_runtime.cli import shell
from alfa_runtime.cli.shell import ForceOption, new_app
from alfa_runtime.common.overwrite import check_replaceable
from alfa_sdk.cli import options
from alfa_sdk.kinds import model_class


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
    check_replaceable(out, "model", force, source=checkpoint)
    from alfa_sdk.models.checkpoints import open_checkpoint

    opened = open_checkpoint(checkpoint, format)
    print(f"Wrote {out}, {model_class(opened.kind).import_checkpoint(opened, out, final_norm)}.")


def compress(
    model: Annotated[Path, typer.Argument(help="A face model, as alfa import writes it.")],
    faces: Annotated[Path, typer.Option(help="Photos of faces, or a folder from alfa render.")],
    out: options.ModelOut,
    rank: Annotated[int, typer.Option(min=1, help="The rank to cut each layer to.")] = 64,
    steps: Annotated[int, typer.Option(min=1, help="Each shows 16 faces.")] = 4000,
    force: shell.ForceOption = False,
) -> None:
    """Factor a dense model, and distil it without labels. Run it again to resume."""
    check_replaceable(out, "model", force, source=model)
    from alfa_sdk.face.train.compress import compress

    result = compress(model, faces, out, rank, steps)
    print(
        f"Wrote {out}. On {result.unseen} faces that it never saw, it is "
        f"{result.recovered_deg:.2f} deg from {model}; before distillation, "
        f"{result.truncated_deg:.2f} deg."
    )


app = new_app("Make an untrained model, for timing.")


@app.command()
def ego(
    out: options.ModelOut,
    preset: options.Preset = "paper",
    encoder: options.Encoder = None,
    settings: options.Settings = None,
    seed: options.Seed = 0,
    force: ForceOption = False,
) -> None:
    """Write an ego model with random weights."""
    check_replaceable(out, "model", force)
    from alfa_sdk.ego.config import configured
    from alfa_sdk.ego.weights import write_untrained

    count = write_untrained(out, configured(preset, encoder, settings or ()), seed)
    print(f"Wrote {out}: {count:,} parameters. It is untrained, so its outputs mean nothing.")
