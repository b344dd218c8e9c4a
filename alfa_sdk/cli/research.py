"""`compare` and `explain`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from alfa_runtime import Camera, Profile, Screen
from alfa_runtime.cli import shell
from alfa_runtime.common.atomic import write_file
from alfa_runtime.common.base import AlfaError
from alfa_runtime.common.overwrite import check_replaceable, signature
from alfa_sdk.cli import options


def compare(
    data: Annotated[
        Path, typer.Argument(help="A labelled folder, people's folders or a data set.")
    ],
    model: options.ModelIn = None,
    methods: Annotated[str | None, typer.Option(help="Such as none,lora,alfa; else all.")] = None,
    labelled: Annotated[bool, typer.Option("--labelled", help="Fit on the labels.")] = False,
    loss: Annotated[str | None, typer.Option(help="Without labels: paper, or held.")] = None,
    sweep: Annotated[
        list[str] | None,
        typer.Option(help="Such as heads=1,4,16; also rank, svd-rank, photos and model."),
    ] = None,
    photos: Annotated[int, typer.Option(help="How many of each person fit.")] = 5,
    frontal: Annotated[bool, typer.Option("--frontal", help="Fit on frontal photos.")] = False,
    people: Annotated[str | None, typer.Option(help="Such as p00,p03; else everyone.")] = None,
    seeds: Annotated[int, typer.Option(min=1, max=100, help="Repeats of each fit.")] = 3,
    steps: Annotated[int, typer.Option(help="Optimiser steps in each fit.")] = 20,
    learning_rate: Annotated[
        float | None, typer.Option(help="One for all methods; else each has its own.")
    ] = None,
    camera: shell.CameraOption = None,
    screen: shell.ScreenOption = None,
    keep: Annotated[Path | None, typer.Option(help="A folder to keep each result in.")] = None,
    as_json: shell.JsonOption = False,
) -> None:
    """Alfa against its rivals, as in the paper's tables. Run it again to resume."""
    if loss not in (None, "paper", "held") or (labelled and loss):
        raise AlfaError("--loss is paper or held, and is for fits without --labelled.")
    from alfa_sdk.research.compare import run, trials

    given = dict(model=model, photos=photos, steps=steps, learning_rate=learning_rate)
    loss = "labels" if labelled else loss or "paper"
    base = trials.Trial().changed({**given, "loss": loss}, "an option")
    settings = trials.trials_for(base, methods, sweep or ())
    results = run.compare(
        data, list(settings), seeds=seeds, frontal=frontal, people=people, keep=keep,
        camera=Camera.load(camera) if camera else None,
        screen=Screen.load(screen) if screen else None,
    )  # fmt: skip
    rows = run.rows_of(results, settings)
    print(json.dumps(rows) if as_json else run.as_text(rows))


def explain(
    photo: Annotated[Path, typer.Argument(help="A photo of the profile's person.")],
    profile: Annotated[Path, typer.Option(help="Their profile (.alfa).")],
    out: Annotated[Path, typer.Option(help="The page to write (.html).")],
    model: options.ModelIn = None,
    camera: shell.CameraOption = None,
    layer: Annotated[
        list[str] | None, typer.Option(help="A layer to show; else conv1 and layer3's first block.")
    ] = None,
    force: shell.ForceOption = False,
) -> None:
    """Draw what a profile changes: the rank slices, the attention and the update, over a face."""
    check_replaceable(out, "page", force, source=photo)
    person, lens = Profile.load(profile), Camera.load(camera) if camera else None

    from alfa_sdk.research.explain.page import PAPER_LAYERS, explanation

    page = explanation(photo, person, model, lens, layer or PAPER_LAYERS)
    write_file(out, page.encode(errors="replace") + signature("page", out))
    print(f"Wrote {out}. It holds pictures of the face in {photo.name}.")
