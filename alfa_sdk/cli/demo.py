from pathlib import Path
from typing import Annotated

import typer

from alfa_runtime.cli import shell


def demo(
    out: Annotated[Path, typer.Option(help="Where the results go.")] = Path("alfa-demo"),
    force: shell.ForceOption = False,
) -> None:
    """Fit, export and stream a sample that ships in the package."""
    from alfa_sdk.demo import run_demo

    result = run_demo(out, shell.say, force)
    print(f"Error on {result.after.count} unseen photos of a rendered person:")
    for when, score in (("before", result.before), ("after", result.after)):
        print(f"  {when:6} the fit  {score.error_deg:.1f} deg  {score.error_mm:.0f} mm")
    print(f"Picture: {result.picture}")
