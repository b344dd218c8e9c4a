from pathlib import Path
from typing import Annotated

import typer

from alfa_runtime.backends.engines import ENGINES
from alfa_runtime.cli import shell
from alfa_runtime.progress import busy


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
    from alfa_sdk.personalizer import Personalizer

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
