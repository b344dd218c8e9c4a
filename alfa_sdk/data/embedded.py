"""The weights that ship: today's, and those of earlier releases, which stored profiles need.

To replace a network, first copy it into `assets/earlier`. A gaze model goes there under the first
twelve digits of its hash, and a landmark graph under its version, which then rises by one.
"""

from importlib.resources import files
from pathlib import Path
from typing import Final, Literal

from alfa_runtime import Profile
from alfa_runtime.backends import packaged_graph

LandmarkVersion = Literal[1, 2]
NEWEST_LANDMARKS: Final = 2

ASSETS = Path(str(files("alfa_sdk") / "assets"))
SAMPLE = ASSETS / "demo"
"""The path of a rendered person's photos, to try things on.

It holds `screen.json`, `camera.json`, five photos in `calibration` and twelve in `test`. Each of
those folders has a `targets.csv`.
"""
_EARLIER = ASSETS / "earlier"


def embedded_model(profile: Profile | None = None) -> Path:
    """The model that the profile was fitted on, if that one ships, and else today's."""
    earlier = {path.stem.removeprefix("face-"): path for path in _EARLIER.glob("face-*")}
    return earlier.get(profile.model_hash[:12] if profile else "", ASSETS / "face.safetensors")


def landmark_graph(version: LandmarkVersion) -> bytes:
    if version == NEWEST_LANDMARKS:
        return packaged_graph("landmarks")
    return (_EARLIER / f"landmarks-{version}.onnx").read_bytes()
