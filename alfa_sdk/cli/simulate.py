from pathlib import Path
from typing import Annotated

import typer

from alfa_sdk.cli import options
from alfa_sdk.data.ego.simulation import write_simulation


def simulate(
    out: Annotated[Path, typer.Option(help="The folder to fill.")],
    recordings: Annotated[int, typer.Option(min=1)] = 100,
    seconds: Annotated[float, typer.Option(min=1, help="Of each.")] = 10,
    seed: options.Seed = 0,
    habit: Annotated[
        tuple[float, float], typer.Option(help="How far right and down of a disc the wearer looks.")
    ] = (0, 0),
) -> None:
    """Write simulated ego recordings with gaze."""
    write_simulation(out, recordings, seconds, seed, habit)
    print(f"Wrote {recordings} simulated recordings to {out}.")
