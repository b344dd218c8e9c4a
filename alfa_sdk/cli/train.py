"""`train`, and the commands that make its data: `render` and `simulate`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from alfa_runtime.cli.shell import ForceOption, new_app, say, show
from alfa_runtime.common.base import AlfaError, needs
from alfa_runtime.common.overwrite import check_replaceable
from alfa_sdk.cli import options
from alfa_sdk.cli.options import Seed
from alfa_sdk.data.ego.simulation import write_simulation
from alfa_sdk.training.settings import TrainingSettings

app = new_app("Train a network. Run the same command again to resume.")

Data = Annotated[Path, typer.Argument(help="A folder written by alfa render.")]
Real = Annotated[Path | None, typer.Option(help="Real faces, from scripts/label_faces.py.")]
GraphOut = Annotated[Path, typer.Option(help="The graph to write (.onnx).")]
Steps = Annotated[int, typer.Option(min=6, help="Steps of the optimiser, in all.")]
Batch = Annotated[int, typer.Option(min=2, help="Examples a step.")]
Rate = Annotated[float, typer.Option(min=0, help="The highest rate of the schedule.")]
ImageNet = Annotated[bool, typer.Option(help="Start from ImageNet weights, which are downloaded.")]


@app.command()
def face(
    data: Annotated[Path, typer.Argument(help="A folder written by alfa render, or a data set.")],
    out: options.ModelOut,
    real: Real = None,
    steps: Annotated[int | None, typer.Option(min=6, help="In all; else 7200 on renders.")] = None,
    epochs: Annotated[
        int | None, typer.Option(min=0, help="Data set: dense ones; else 50.")
    ] = None,
    factored_epochs: Annotated[int | None, typer.Option(min=0, help="Data set: else 25.")] = None,
    hold_out: Annotated[
        str | None, typer.Option(help="Data set: people to score on (A,B or none); else 1 in 20.")
    ] = None,
    batch: Annotated[
        int | None, typer.Option(min=2, help="Faces a step; else 120, or on renders 24 pairs.")
    ] = None,
    learning_rate: Annotated[
        float | None, typer.Option(min=0, help="Else 1e-4, or on renders 6e-4.")
    ] = None,
    start: Annotated[Path | None, typer.Option(help="A model to train further.")] = None,
    rank: Annotated[int, typer.Option(min=1, help="The rank of the truncated SVD.")] = 64,
    imagenet: ImageNet = True,
    seed: Seed = 0,
    force: ForceOption = False,
) -> None:
    """Train the gaze network: dense, factored, then again."""
    check_replaceable(out, "model", force)
    from alfa_sdk.face.train import train_face

    settings = TrainingSettings.given(
        steps=steps, epochs=epochs, factored_epochs=factored_epochs, batch=batch,
        learning_rate=learning_rate, imagenet=imagenet, seed=seed,
    )  # fmt: skip
    report = partial(print, flush=True)
    train_face(data, out, settings, report, real=real, start=start, rank=rank, hold_out=hold_out)


@app.command()
def landmarks(
    data: Data,
    out: GraphOut,
    real: Real = None,
    start: Annotated[Path | None, typer.Option(help="A graph to train further.")] = None,
    steps: Steps = 4500,
    batch: Batch = 48,
    learning_rate: Rate = 1.5e-3,
    imagenet: ImageNet = True,
    seed: Seed = 0,
    force: ForceOption = False,
) -> None:
    """Train the runtime's landmark network."""
    check_replaceable(out, "network", force)
    from alfa_sdk.face.train.base import TrainingFaces
    from alfa_sdk.face.train.landmarks import train_landmarks

    settings = TrainingSettings.given(
        steps=steps, batch=batch, learning_rate=learning_rate, imagenet=imagenet and not start,
        seed=seed,
    )  # fmt: skip
    error = train_landmarks(TrainingFaces.open(data, real), out, settings, start)
    print(f"Wrote {out}. On rendered people that it never saw, eye corners are {error:.2f} px off.")


@app.command()
def detector(
    data: Data,
    out: GraphOut,
    real: Real = None,
    steps: Steps = 9000,
    batch: Batch = 32,
    learning_rate: Rate = 5e-3,
    seed: Seed = 0,
    force: ForceOption = False,
) -> None:
    """Train the runtime's face detector."""
    check_replaceable(out, "network", force)
    from alfa_sdk.face.train.base import TrainingFaces
    from alfa_sdk.face.train.detector import train_detector

    given = TrainingSettings.given(steps=steps, batch=batch, learning_rate=learning_rate, seed=seed)
    share = train_detector(TrainingFaces.open(data, real), out, given)
    print(f"Wrote {out}. It finds {share:.1%} of the rendered faces that it never saw.")


@app.command()
def ego(
    data: Annotated[Path, typer.Argument(help="A folder of recordings with gaze.")],
    out: options.ModelOut,
    preset: options.Preset = "paper",
    encoder: options.Encoder = None,
    settings: options.Settings = None,
    split: options.SplitFile = None,
    teacher: Annotated[Path | None, typer.Option(help="A larger ego model to distil.")] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Else 25 epochs.")] = None,
    batch: Annotated[int, typer.Option(min=1, help="Clips a step, in each process.")] = 16,
    learning_rate: Rate = 1e-4,
    seed: Seed = 0,
    force: ForceOption = False,
) -> None:
    """Train ARGaze. For several processes, start it with torchrun."""
    check_replaceable(out, "model", force, source=teacher)
    from alfa_sdk.ego.config import configured
    from alfa_sdk.ego.train import train_on_folder

    config = configured(preset, encoder, settings or ())
    given = TrainingSettings.given(steps=steps, batch=batch, learning_rate=learning_rate, seed=seed)
    if scores := train_on_folder(data, out, config, given, say, split=split, teacher=teacher):
        show(scores, as_json=False)


def render(
    out: Annotated[Path, typer.Option(help="The folder to fill.")],
    people: Annotated[
        int | None, typer.Option(min=1, help="Else 9,000 to train on, or the benchmark's 15.")
    ] = None,
    seed: Seed = 0,
    benchmark: Annotated[
        bool, typer.Option("--benchmark", help="People at screens, to test on.")
    ] = False,
    turning: Annotated[
        bool, typer.Option("--turning", help="A benchmark with glasses, and heads that turn.")
    ] = False,
) -> None:
    """Render labelled faces to train on. Run it again to resume."""
    with needs("anny==0.6.2 moderngl", "rendering"):
        from alfa_sdk.data.render.benchmark import PEOPLE, write_benchmark
        from alfa_sdk.data.render.portraits import render_dataset

    if benchmark or turning:
        if any(out.glob("*")):
            raise AlfaError(f"{out} is in use. Give a new or empty folder.")
        write_benchmark(out, seed, people := people or PEOPLE, turning)
    else:
        render_dataset(out, people := people or 9000, seed)
    print(f"{out} holds the pictures of {people} people.")


def simulate(
    out: Annotated[Path, typer.Option(help="The folder to fill.")],
    recordings: Annotated[int, typer.Option(min=1, help="How many to write.")] = 100,
    seconds: Annotated[float, typer.Option(min=1, help="The length of each.")] = 10,
    seed: options.Seed = 0,
    habit: Annotated[
        tuple[float, float], typer.Option(help="How far right and down of a disc the wearer looks.")
    ] = (0, 0),
) -> None:
    """Write simulated ego recordings with gaze."""
    write_simulation(out, recordings, seconds, seed, habit)
    print(f"Wrote {recordings} simulated recordings to {out}.")
