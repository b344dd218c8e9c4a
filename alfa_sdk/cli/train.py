from pathlib import Path
from typing import Annotated, Any

import typer

from alfa_runtime.cli.shell import ForceOption, new_app, say, show
from alfa_runtime.errors import AlfaError
from alfa_runtime.replacing import check_replaceable
from alfa_sdk.cli import options
from alfa_sdk.cli.options import Seed

app = new_app("Train a network. Run the same command again to resume.")

Data = Annotated[Path, typer.Argument(help="A folder written by alfa render.")]
Real = Annotated[Path | None, typer.Option(help="Real faces, from scripts/label_faces.py.")]
Graph = Annotated[Path, typer.Option(help="The graph to write (.onnx).")]
Steps = Annotated[int, typer.Option(min=6, help="Steps of the optimiser, in all.")]
Batch = Annotated[int, typer.Option(min=2)]
Rate = Annotated[float, typer.Option(min=0)]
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
        int | None,
        typer.Option(min=2, help="Faces a step; else 120, or on renders 24 pairs."),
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
    from alfa_sdk.data.faces.discover import stored_in
    from alfa_sdk.face.batches import Faces
    from alfa_sdk.face.pretrain import Schedule, error_on, held_out, pretrain
    from alfa_sdk.face.recipe import Recipe
    from alfa_sdk.face.train import train_gaze

    if people := stored_in(data, "train"):
        if real:
            raise AlfaError(f"--real goes with renders, and {data} is a data set. Leave it out.")
        chosen = dict(steps=steps, epochs=epochs, factored_epochs=factored_epochs, batch=batch)
        given: dict[str, Any] = {**chosen, "learning_rate": learning_rate}
        given = {name: value for name, value in given.items() if value is not None}
        training, held = held_out(people, hold_out)
        pretrain(training, out, Schedule(**given, imagenet=imagenet, seed=seed), rank, start)
        print(f"Wrote {out}, trained on {len(training)} of {len(people)} people.", flush=True)
        if held:
            print(
                f"Its error on the {len(held)} that it never saw is {error_on(held, out):.2f} deg."
            )
        return
    if (epochs, factored_epochs, hold_out) != (None, None, None):
        raise AlfaError(
            f"epochs and --hold-out are for a data set, and {data} is none. Use --steps."
        )
    rate = 6e-4 if learning_rate is None else learning_rate
    recipe = Recipe(steps or 7200, batch or 24, rate, imagenet, seed)
    error = train_gaze(Faces.open(data, real), out, recipe, rank, start)
    print(f"Wrote {out}. Its error on rendered people that it never saw is {error:.2f} deg.")


@app.command()
def landmarks(
    data: Data,
    out: Graph,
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
    from alfa_sdk.face.batches import Faces
    from alfa_sdk.face.recipe import Recipe
    from alfa_sdk.face.train_landmarks import train_landmarks

    recipe = Recipe(steps, batch, learning_rate, imagenet and not start, seed)
    error = train_landmarks(Faces.open(data, real), out, recipe, start)
    print(f"Wrote {out}. On rendered people that it never saw, eye corners are {error:.2f} px off.")


@app.command()
def detector(
    data: Data,
    out: Graph,
    real: Real = None,
    steps: Steps = 9000,
    batch: Batch = 32,
    learning_rate: Rate = 5e-3,
    seed: Seed = 0,
    force: ForceOption = False,
) -> None:
    """Train the runtime's face detector."""
    check_replaceable(out, "network", force)
    from alfa_sdk.face.batches import Faces
    from alfa_sdk.face.recipe import Recipe
    from alfa_sdk.face.train_detector import train_detector

    recipe = Recipe(steps, batch, learning_rate, False, seed)
    share = train_detector(Faces.open(data, real), out, recipe)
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
    if teacher and teacher.resolve() == out.resolve():
        raise AlfaError(f"the teacher {teacher} would be lost. Give --out another name.")
    check_replaceable(out, "model", force)
    from alfa_sdk.data.ego.discover import recordings_in
    from alfa_sdk.data.ego.splits import TRAIN, VALIDATION, read_split, subset_of, usual_split
    from alfa_sdk.ego.config import configured
    from alfa_sdk.ego.evaluate import evaluate
    from alfa_sdk.ego.model import paced
    from alfa_sdk.ego.teacher import load_teacher
    from alfa_sdk.ego.train import Recipe, train_ego
    from alfa_sdk.processes import Processes

    config, recordings = configured(preset, encoder, settings or ()), recordings_in(data)
    subsets = read_split(split, recordings, data) if split else usual_split(recordings)
    training = subset_of(subsets, TRAIN)
    recipe = Recipe(steps, batch, learning_rate, seed)
    network = train_ego(training, config, recipe, out, load_teacher(teacher) if teacher else None)
    if Processes.find().first:
        say(f"Wrote {out}, trained on {len(training)} recordings.")
        if held := subsets.get(VALIDATION):
            say(f"On {len(held)} others:")
            show(
                evaluate(paced(network), config.view, held, prior_from=training, progress=True),
                False,
            )
