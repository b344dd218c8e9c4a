from pathlib import Path
from typing import Annotated

import typer

from alfa_runtime.errors import AlfaError


def render(
    out: Annotated[Path, typer.Option(help="The folder to fill.")],
    people: Annotated[int, typer.Option(min=1, help="Each is drawn five times.")] = 8000,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Render labelled faces to train on. Run it again to resume."""
    try:
        from alfa_sdk.data.render.dataset import render_dataset
    except ModuleNotFoundError as error:
        raise AlfaError(f"rendering needs {error.name}. Run: pip install '.[render]'") from error

    render_dataset(out, people, seed)
    print(f"{out} holds the portraits of {people} people.")
