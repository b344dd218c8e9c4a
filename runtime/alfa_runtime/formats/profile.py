"""A person's profile, with the report and the set-up of its fit."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

from alfa_runtime.common.base import AlfaError, Array, PathLike, Record
from alfa_runtime.common.overwrite import check_replaceable
from alfa_runtime.formats.container import read_tensors, write_tensors
from alfa_runtime.geometry.camera import ASSUMED_FIELD_DEG, Camera
from alfa_runtime.geometry.screen import Screen

_ALIKE = 0.03
"""Two cameras or screens that differ by less than this share are one, measured twice."""

_log = logging.getLogger(__name__)

CORRECTION = "correction"
"""The name of the (2, 3) matrix C for which the gaze is y + C [y, 1], in radians."""
READOUT = "readout"
"""The name of the (2, features) matrix R that clicks teach: the gaze gains R times the features."""
_ATTENTION = ".attention"


class Setup(Record):
    """The equipment that a face profile was fitted with. `FaceGaze` takes it as its default."""

    camera: Camera | None = None
    """The camera, if one was given."""
    screen: Screen | None = None
    """The screen, if one was given."""
    mirrored: bool = False
    """Whether the photos were mirror images."""
    frame_size: tuple[int, int] | None = None
    """The photos' width and height in pixels. None if the fit had no camera and no screen."""

    def check(self, camera: Camera | None, screen: Screen | None, mirrored: bool) -> None:
        """Log a warning if a stream's `camera`, `screen` or `mirrored` differs from these."""
        for difference in self._differences(camera, screen, mirrored):
            _log.warning(
                "The profile was fitted %s. Unless that has truly changed, the gaze will be off.",
                difference,
            )

    def _differences(
        self, camera: Camera | None, screen: Screen | None, mirrored: bool
    ) -> Iterator[str]:
        if mirrored != self.mirrored:
            yield f"on frames that were {'' if self.mirrored else 'not '}mirrored"
        if screen and (own := self.screen) and not _alike(_lengths(own), _lengths(screen)):
            yield (
                f"on another screen: {own.width_mm:g} x {own.height_mm:g} mm, with the camera at "
                f"({own.camera_x_mm:g}, {own.camera_y_mm:g})"
            )
        if camera and self.frame_size:
            lens = self.camera or Camera.assumed(*self.frame_size)
            if not _alike(_in_widths(lens), _in_widths(camera)):
                yield "with another camera" if self.camera else "with no camera given"


def _lengths(screen: Screen) -> list[float]:
    return [screen.width_mm, screen.height_mm, screen.camera_x_mm, screen.camera_y_mm]


def _in_widths(camera: Camera) -> list[float]:
    return [each / camera.width for each in (camera.fx, camera.fy, camera.cx, camera.cy)]


def _alike(first: list[float], second: list[float]) -> bool:
    return np.allclose(first, second, 0, _ALIKE * max(first))


def mixing_name(layer: str) -> str:
    """The name of a layer's (d, d) matrix M, for which V_adapt = (I + M) V_base."""
    return f"{layer}.mixing"


class Report(Record):
    """What a fit measured, and whether it was kept. Print it for a summary."""

    photos: int
    """How many photos, or frames of a recording, were used."""
    dots: int
    """How many different points were looked at; 0 for a fit without labels."""
    kept: bool
    """False if the fit was rolled back, so that the profile changes nothing."""
    reason: str
    """Why it was kept or rolled back."""
    measure: str
    """What `before` and `after` measure, in words."""
    unit: Literal["deg", "F1"]
    """Degrees for a face, where lower is better; F1 in per cent for ego, where higher is."""
    before: float
    """The measure with the base model."""
    after: float
    """The measure with the fit."""
    expected: float | None = None
    """A rough estimate of the error on new dots, in degrees. Needs "ridge" and three dots."""
    left_out: dict[str, str] = Field(default_factory=dict)
    """The photos that were not used, each with the reason."""
    camera_assumed: bool = False
    """Whether no camera was given, so that a 60° field of view was assumed."""
    seconds: float
    """How long the fit took."""
    clicks: int = 0
    """How many clicks `FaceGaze.learn` has used since."""
    looks: int = 0
    """How many looks with no point it has used."""

    def __str__(self) -> str:
        points = f"{self.dots} known point{'s' * (self.dots > 1)}"
        labels = f"with {points}" if self.dots else "without labels"
        before, after = (f"{value:.1f} {self.unit}" for value in (self.before, self.after))
        lines = [
            f"Fitted on {self.photos} pictures {labels}, in {self.seconds:.1f} s.",
            f"{self.measure}: {before} before, {after} after.",
            f"The fit was {'kept' if self.kept else 'rolled back'}: {self.reason}.",
        ]
        if not self.photos:
            lines = [f"No photos were fitted: {self.reason}."]
        if self.expected is not None and self.kept:
            lines.append(f"Expect an error of about {self.expected:.1f} {self.unit} on other dots.")
        lines += [f"Left out {name}: {reason}." for name, reason in self.left_out.items()]
        if self.clicks or self.looks:
            lines.append(f"It has learned from {self.clicks} clicks and {self.looks} other looks.")
        if self.camera_assumed:
            lines.append(
                f"No camera was given: a {ASSUMED_FIELD_DEG} deg field of view was assumed."
            )
        return "\n".join(lines)


class _Header(Record):
    format_version: Literal[1] = 1
    model_hash: str
    report: Report
    model_settings: dict[str, Any] = Field(default_factory=dict)
    setup: Setup | None = None


@dataclass(frozen=True, eq=False)
class Profile:
    """One person's changes to a base model, as a fit returns them. It never holds a photo."""

    tensors: dict[str, Array] = field(repr=False)
    """A small matrix for each layer and, for a face, an output correction. Zeros change nothing."""
    model_hash: str
    """Identifies the base model that it was fitted on."""
    report: Report
    """What the fit measured."""
    name: str = "this profile"
    """What error messages call it."""
    attention: dict[str, Array] = field(default_factory=dict, repr=False)
    """For `alfa explain`: by layer, each head's mean weight on each rank slice, as (heads, d)."""
    model_settings: dict[str, Any] = field(default_factory=dict, repr=False)
    """The settings of an ego model that change its output, and that its hash does not cover."""
    setup: Setup | None = field(default=None, repr=False)
    """The camera and screen of the fit. None for ego, and for a profile from version 0.1.0."""

    @classmethod
    def load(cls, profile: "Profile | PathLike") -> "Profile":
        """Read a profile's file.

        Args:
            profile: An `.alfa` file. A `Profile` is returned as it is.

        Raises:
            AlfaError: The file is missing, damaged, no profile, or in a newer format.
        """
        if isinstance(profile, Profile):
            return profile
        header, tensors = read_tensors(
            profile, "profile", _Header, "Make one with alfa personalize."
        )
        attention_names = [name for name in tensors if name.endswith(_ATTENTION)]
        attention = {name.removesuffix(_ATTENTION): tensors.pop(name) for name in attention_names}
        return cls(
            tensors,
            header.model_hash,
            header.report,
            str(profile),
            attention,
            header.model_settings,
            header.setup,
        )

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write the profile, atomically.

        Args:
            path: The file to write, such as `me.alfa`. An earlier profile is replaced.
            force: Replace whatever file is there.

        Raises:
            AlfaError: Without `force`, `path` holds something other than a profile, or a fit
                that was rolled back would replace one that was kept.
            OSError: The file cannot be written.
        """
        check_replaceable(path, "profile", force, "force=True")
        if not (force or self.report.kept) and _holds_a_kept_fit(path):
            raise AlfaError(f"{path} is kept, as this fit was rolled back: {self.report.reason}.")
        header = _Header(
            model_hash=self.model_hash,
            report=self.report,
            model_settings=self.model_settings,
            setup=self.setup,
        )
        attention = {layer + _ATTENTION: each for layer, each in self.attention.items()}
        write_tensors(path, "profile", header, self.tensors | attention)

    def tensors_for(
        self, model_hash: str, shapes: Mapping[str, Sequence[int]], settings: Mapping[str, Any]
    ) -> dict[str, Array]:
        """The tensors as float32, checked against a model.

        Args:
            model_hash: The model's hash.
            shapes: The name and shape of each tensor that it takes, in the order to return.
            settings: The model's settings.

        Raises:
            AlfaError: The profile was fitted on another model, or is damaged.
        """
        if self.model_hash != model_hash:
            raise AlfaError(
                f"{self.name} was fitted on another model ({self.model_hash[:12]}, not "
                f"{model_hash[:12]}). Export a bundle with it (alfa export --profile), or fit it "
                "again with this model."
            )
        for name, value in self.model_settings.items():
            if settings.get(name, value) != value:
                raise AlfaError(
                    f"{self.name} was fitted on another model, whose {name} is {value}, not "
                    f"{settings[name]}. Fit it again with this one."
                )
        if READOUT in self.tensors and READOUT not in shapes:
            raise AlfaError(
                f"{self.name} has learned from clicks, which this bundle is too old for. Export "
                "it again (alfa export --profile)."
            )
        tensors = dict(self.tensors)
        if READOUT in shapes:
            tensors.setdefault(READOUT, np.zeros(shapes[READOUT]))
        own = {name: tensor.shape for name, tensor in tensors.items()}
        if own != {name: tuple(shape) for name, shape in shapes.items()}:
            raise AlfaError(
                f"{self.name} is damaged: its layers are not its model's. Fit it again."
            )
        return {name: tensors[name].astype(np.float32) for name in shapes}


def _holds_a_kept_fit(path: PathLike) -> bool:
    with suppress(AlfaError):
        return Path(path).is_file() and Profile.load(path).report.kept
    return False
