from typing import Annotated

import typer

from alfa_runtime.bundle import kind_of
from alfa_runtime.cli import shell
from alfa_runtime.cli.bench import FramesOption, PlotOption, SourceOption, measure


def bench(
    bundle: shell.BundleArgument,
    source: SourceOption = None,
    frames: FramesOption = 300,
    backend: shell.BackendOption = "auto",
    baseline: Annotated[
        bool, typer.Option("--baseline", help="Time the paper's model in PyTorch too.")
    ] = False,
    plot: PlotOption = None,
    as_json: shell.JsonOption = False,
    force: shell.ForceOption = False,
) -> None:
    """Measure a bundle's speed and memory."""
    figures = measure(bundle, source, frames, backend, plot, force)
    if baseline:
        # Imported only now, so that torch is not in the memory measured above.
        from alfa_sdk.ego.baseline import step_speedup
        from alfa_sdk.face.baseline import fit_speedup, network_speedup
        from alfa_sdk.face.model import FaceModel

        chosen = str(figures["backend"])
        if kind_of(bundle) == "ego":
            figures |= step_speedup(bundle, chosen)
        else:
            model = FaceModel.load()
            figures |= network_speedup(bundle, chosen, model) | fit_speedup(model)
    shell.show(figures, as_json)
