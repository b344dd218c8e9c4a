"""Where the tests' inputs are."""

from pathlib import Path

from alfa_sdk import SAMPLE

ROOT = Path(__file__).parents[1]
CALIBRATION, TEST = SAMPLE / "calibration", SAMPLE / "test"
CAMERA, SCREEN = SAMPLE / "camera.json", SAMPLE / "screen.json"
GEOMETRY = ("--camera", CAMERA, "--screen", SCREEN)

DEVICE = ROOT / ".venv-runtime" / "bin" / "python"
"""The Python of an environment that holds the runtime alone."""

REAL = ROOT.parent / "shared" / "data"
"""Other people's recordings, which are not part of the repository."""
