"""What the rest of the SDK may ask of a model, whichever kind it is."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from alfa_export.precision import Plan
from alfa_runtime import Camera, Profile, Screen
from alfa_runtime.common.base import AlfaError, Colour, Figures, PathLike
from alfa_runtime.common.progress import Progress
from alfa_runtime.formats.manifest import Manifest
from alfa_runtime.sources.labelled import Photos, Targets

if TYPE_CHECKING:
    from alfa_sdk.models.checkpoints import Checkpoint


@dataclass(frozen=True)
class FitOptions:
    """The arguments of `Personalizer.fit`, which documents them."""

    targets: Targets | None = None
    screen: Screen | PathLike | None = None
    camera: Camera | PathLike | None = None
    color: Colour = "bgr"
    mirrored: bool = False
    method: str | None = None
    at_camera: bool = False


@dataclass(frozen=True)
class EvalOptions:
    """The options of `alfa eval`."""

    profile: Profile | None = None
    camera: Path | None = None
    screen: Path | None = None
    split: Path | None = None
    subset: str | None = None
    every_frame: bool = False
    mirrored: bool | None = None

    def geometry(self) -> tuple[Camera | None, Screen | None]:
        camera, screen = self.camera, self.screen
        return Camera.load(camera) if camera else None, Screen.load(screen) if screen else None

    def refuse_mirrored(self) -> None:
        if self.mirrored:
            raise AlfaError("--mirrored is for photos with a targets.csv. Leave it out.")


class Model(Protocol):
    """`FaceModel` and `EgoModel` meet this. Each refuses the options that are not for its kind."""

    @property
    def hash(self) -> str:
        """Ties a profile to this model."""

    @classmethod
    def load(cls, path: PathLike) -> "Model":
        """Read a model file of this kind."""

    @staticmethod
    def import_checkpoint(checkpoint: "Checkpoint", out: Path, final_norm: bool) -> str:
        """Save a published checkpoint as a model file, and describe it in a few words."""

    @staticmethod
    def baseline(bundle: PathLike, backend: str) -> Figures:
        """Time a bundle of this kind against its paper's computation in eager PyTorch."""

    def fit(self, photos: Photos, options: FitOptions, progress: Progress) -> Profile:
        """Fit one person."""

    def export(
        self, folder: Path, profile: Profile | None, plan: Plan, calibration: Photos | None
    ) -> Manifest:
        """Write a bundle."""

    def evaluate(self, data: Path, options: EvalOptions) -> Mapping[str, object]:
        """Score the model on labelled data."""
