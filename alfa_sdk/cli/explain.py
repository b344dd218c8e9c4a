from pathlib import Path
from typing import Annotated

import typer

from alfa_runtime import AlfaError, Camera, Profile
from alfa_runtime.cli import shell
from alfa_runtime.files import write_file
from alfa_runtime.replacing import check_replaceable, signature


def explain(
    photo: Annotated[Path, typer.Argument(help="A photo of the profile's person.")],
    profile: Annotated[Path, typer.Option(help="Their profile (.alfa).")],
    out: Annotated[Path, typer.Option(help="The page to write (.html).")],
    model: Annotated[Path | None, typer.Option(help="Its model; else the embedded one.")] = None,
    camera: shell.CameraOption = None,
    layer: Annotated[
        list[str] | None, typer.Option(help="A layer to show; else conv1 and layer3's first block.")
    ] = None,
    force: shell.ForceOption = False,
) -> None:
    """Draw what a profile changes: the rank slices, the attention and the update, over a face."""
    if out.resolve() == photo.resolve():
        raise AlfaError(f"the page would replace the photo {photo}. Give --out another name.")
    check_replaceable(out, "page", force)
    person, lens = Profile.load(profile), Camera.load(camera) if camera else None

    from alfa_sdk.explain.page import PAPER_LAYERS, explanation

    page = explanation(photo, person, model, lens, layer or PAPER_LAYERS)
    write_file(out, page.encode(errors="replace") + signature("page", out))
    print(f"Wrote {out}. It holds pictures of the face in {photo.name}.")
