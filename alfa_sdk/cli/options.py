"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Preset = Annotated[str, typer.Option(help="paper, fast, edge, or toy for the simulation.")]
Encoder = Annotated[str | None, typer.Option(help="dinov2, the default, or dinov3.")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", help="Change a value of the preset: history=1.")
]
SplitFile = Annotated[Path | None, typer.Option(help="Ego: a CSV of recording,subset.")]
Seed = Annotated[int, typer.Option(min=0, help="For the random numbers.")]
ModelIn = Annotated[Path | None, typer.Option(help="A model file; else the embedded one.")]
ModelOut = Annotated[Path, typer.Option(help="The model to write (.safetensors).")]
