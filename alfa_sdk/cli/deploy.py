"""`export`, `bench` and `eval`."""

from pathlib import Path
from typing import Annotated

import typer

from alfa_runtime import Profile
from alfa_runtime.backends.tensorrt_runner import ENGINES
from alfa_runtime.cli import shell
from alfa_runtime.cli.commands import FramesOption, PlotOption, SourceOption
from alfa_runtime.common.progress import busy
from alfa_runtime.kinds import open_bundle
from alfa_runtime.tools import bench as timing
from alfa_sdk import kinds
from alfa_sdk.cli import options
from alfa_sdk.models.protocol import EvalOptions
from alfa_sdk.personalizer import Personalizer


def export(
    out: Annotated[Path, typer.Option(help="The bundle's folder.")],
    model: Annotated[
        Path | None, typer.Argument(help="A model file; else the embedded one.")
    ] = None,
    profile: shell.ProfileOption = None,
    precision: Annotated[
        str | None, typer.Option(help="fp32, fp16 or int8; else the fastest that passes.")
    ] = None,
    target: Annotated[str, typer.Option(help="onnx, or tensorrt for NVIDIA GPUs.")] = "onnx",
    calibration: Annotated[
        Path | None, typer.Option(help="Your own photos or video, for int8; it is not stored.")
    ] = None,
) -> None:
    """Write a bundle that streams without torch."""
    personalizer = Personalizer(model)
    with busy("Exporting and checking; this can take half a minute"):
        manifest = personalizer.export(
            out, profile=profile, precision=precision, target=target, calibration=calibration
        )
    parity = manifest.parity
    print(
        f"Wrote {out} in {manifest.precision}. On its probes it is {parity.words(parity.mean)} "
        f"from its model on average, and {parity.words(parity.max)} at most."
    )
    for engine in sorted(out.glob(ENGINES)):
        print(f"Built {engine}.")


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
    figures = timing.bench(bundle, source, frames, backend, plot, force)
    if baseline:  # Only now, so that torch is not in the memory that was measured.
        model = kinds.model_class(open_bundle(bundle).manifest.kind)
        figures |= model.baseline(bundle, str(figures["backend"]))
    shell.show(figures, as_json)


def evaluate(
    model: Annotated[str, typer.Argument(help='A bundle, a model file, or "embedded".')],
    data: Annotated[
        Path, typer.Argument(help="Photos with a targets.csv, a face data set, or ego recordings.")
    ],
    profile: shell.ProfileOption = None,
    camera: shell.CameraOption = None,
    screen: shell.ScreenOption = None,
    mirrored: shell.MirroredOption = None,
    split: options.SplitFile = None,
    subset: Annotated[str | None, typer.Option(help="The subset to score; else test.")] = None,
    every_frame: Annotated[
        bool, typer.Option("--every-frame", help="Ego: score every frame, not one a step.")
    ] = False,
    as_json: shell.JsonOption = False,
) -> None:
    """Measure the error: degrees and millimetres (face), or F1 beside the priors (ego)."""
    person = Profile.load(profile) if profile else None
    chosen = EvalOptions(person, camera, screen, split, subset, every_frame, mirrored)
    shell.show(kinds.evaluate(None if model == "embedded" else Path(model), data, chosen), as_json)
