from pathlib import Path
from typing import Annotated

import typer

from alfa_runtime.cli.shell import new_app

app = new_app("Train a network on rendered faces. Run the same command again to resume.")

Data = Annotated[Path, typer.Argument(help="A folder written by alfa render.")]
Steps = Annotated[int, typer.Option(min=6, help="Steps of the optimiser, in all.")]
Batch = Annotated[int, typer.Option(min=2)]
ImageNet = Annotated[bool, typer.Option(help="Start from ImageNet weights, which are downloaded.")]
Seed = Annotated[int, typer.Option(min=0)]


@app.command()
def face(
    data: Data,
    out: Annotated[Path, typer.Option(help="The model to write (.safetensors).")],
    steps: Steps = 7200,
    batch: Batch = 48,
    rank: Annotated[int, typer.Option(min=1, help="The rank of the truncated SVD.")] = 64,
    imagenet: ImageNet = True,
    seed: Seed = 0,
) -> None:
    """Train the gaze network: dense, factored, then again."""
    from alfa_sdk.face.train import Recipe, train_gaze

    error = train_gaze(data, out, Recipe(steps, batch, imagenet, seed), rank)
    print(f"Wrote {out}. Its error on rendered people that it never saw is {error:.2f} deg.")


@app.command()
def landmarks(
    data: Data,
    out: Annotated[Path, typer.Option(help="The graph to write (.onnx).")],
    steps: Steps = 4500,
    batch: Batch = 48,
    imagenet: ImageNet = True,
    seed: Seed = 0,
) -> None:
    """Train the runtime's landmark network."""
    from alfa_sdk.face.train import Recipe, train_landmarks

    error = train_landmarks(data, out, Recipe(steps, batch, imagenet, seed))
    print(f"Wrote {out}. On rendered people that it never saw, eye corners are {error:.2f} px off.")
