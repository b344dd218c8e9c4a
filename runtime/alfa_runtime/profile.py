"""One person: a small matrix a layer, a face model's output correction, and the fit's report."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

from alfa_runtime.arrays import Array
from alfa_runtime.camera import ASSUMED_FIELD_DEG
from alfa_runtime.errors import AlfaError
from alfa_runtime.files import PathLike
from alfa_runtime.records import Record
from alfa_runtime.replacing import check_replaceable
from alfa_runtime.setup import Setup
from alfa_runtime.tensor_file import read_tensors, write_tensors

CORRECTION = "correction"
"""The name of the (2, 3) matrix C for which the answer is y + C [y, 1], in radians."""
_ATTENTION = ".attention"


def mixing_name(layer: str) -> str:
    """The name of a layer's (d, d) matrix M, for which V_adapt = (I + M) V_base."""
    return f"{layer}.mixing"


class Report(Record):
    """What a fit measured, and whether it was kept."""

    photos: int
    """Photos, or frames of a recording."""
    dots: int
    """How many different points were looked at; 0 for a fit without labels."""
    kept: bool
    """False if the fit was rolled back, so that the profile changes nothing."""
    reason: str
    measure: str
    """What `before` and `after` are of."""
    unit: Literal["deg", "F1"]
    before: float
    after: float
    expected: float | None = None
    """The error to expect on new dots, estimated by leaving each dot out. It needs three, and the
    ridge method."""
    left_out: dict[str, str] = Field(default_factory=dict)
    """The photos that were not used, and why."""
    camera_assumed: bool = False
    seconds: float

    def __str__(self) -> str:
        labels = f"with {self.dots} known points" if self.dots else "without labels"
        before, after = (f"{value:.1f} {self.unit}" for value in (self.before, self.after))
        lines = [
            f"Fitted on {self.photos} pictures {labels}, in {self.seconds:.1f} s.",
            f"{self.measure}: {before} before, {after} after.",
            f"The fit was {'kept' if self.kept else 'rolled back'}: {self.reason}.",
        ]
        if self.expected is not None and self.kept:
            lines.append(f"Expect an error of about {self.expected:.1f} {self.unit} on other dots.")
        lines += [f"Left out {name}: {reason}." for name, reason in self.left_out.items()]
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
    """Tensors of zeros change nothing. A profile never holds a photo."""

    tensors: dict[str, Array] = field(repr=False)
    model_hash: str
    report: Report
    name: str = "this profile"
    """What errors call it."""
    attention: dict[str, Array] = field(default_factory=dict, repr=False)
    """For `alfa explain`: by layer, the (heads, d) mean weight that each head gave each slice."""
    model_settings: dict[str, Any] = field(default_factory=dict, repr=False)
    """Those that change an ego model's answers, which its hash does not cover."""
    setup: Setup | None = field(default=None, repr=False)
    """None for an ego profile, and for one from version 0.1.0."""

    @classmethod
    def load(cls, profile: "Profile | PathLike") -> "Profile":
        if isinstance(profile, Profile):
            return profile
        header, tensors = read_tensors(
            profile, "profile", _Header, "Make one with alfa personalize."
        )
        heeded = [name for name in tensors if name.endswith(_ATTENTION)]
        attention = {name.removesuffix(_ATTENTION): tensors.pop(name) for name in heeded}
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
        """Replaces an earlier profile, if this fit was kept.

        To replace any other file raises AlfaError, unless `force` is set.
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
        """The tensors, in the order of `shapes`, if this profile is of that model."""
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
        own = {name: tensor.shape for name, tensor in self.tensors.items()}
        if own != {name: tuple(shape) for name, shape in shapes.items()}:
            raise AlfaError(
                f"{self.name} is damaged: its layers are not its model's. Fit it again."
            )
        return {name: self.tensors[name].astype(np.float32) for name in shapes}


def _holds_a_kept_fit(path: PathLike) -> bool:
    with suppress(AlfaError):
        return Path(path).is_file() and Profile.load(path).report.kept
    return False
