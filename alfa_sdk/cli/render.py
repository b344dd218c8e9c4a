from pathlib import Path
from typing import Annotated

import typer

from alfa_runtime.errors import AlfaError


def render(
    out: Annotated[Path, typer.Option(help="The folder to fill.")],
    people: Annotated[
        int | None, typer.Option(min=1, help="Else 9,000 to train on, or the benchmark's 15.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    benchmark: Annotated[
        bool, typer.Option("--benchmark", help="People at screens, to test on.")
    ] = False,
    turning: Annotated[
        bool, typer.Option("--turning", help="A benchmark with glasses, and heads that turn.")
    ] = False,
) -> None:
    """Render labelled faces to train on. Run it again to resume."""
    try:
        from alfa_sdk.data.render.benchmark import PEOPLE, write_benchmark
        from alfa_sdk.data.render.dataset import render_dataset
    except ModuleNotFoundError as error:
        raise AlfaError(f"rendering needs {error.name}. Run: pip install '.[render]'") from error

    if benchmark or turning:
        if any(out.glob("*")):
            raise AlfaError(f"{out} is in use. Give a new or empty folder.")
        write_benchmark(out, seed, people := people or PEOPLE, turning)
    else:
        render_dataset(out, people := people or 9000, seed)
    print(f"{out} holds the pictures of {people} people.")
