"""From one person's photos to their profile: find the faces, check the inputs, fit, report."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from time import perf_counter

import numpy as np

from alfa_runtime.common.base import AlfaError, Array, Colour
from alfa_runtime.common.progress import SILENT, Progress
from alfa_runtime.face.fit.base import (
    BaseNetwork,
    FitResult,
    LabelledMethod,
    UnlabelledMethod,
    mean_error_deg,
)
from alfa_runtime.face.fit.faces import FoundFace, eye_faults, faces_of, only_face
from alfa_runtime.face.fit.mistakes import labels_for, mistake_in_dots
from alfa_runtime.face.fit.offsets import fit_to_lens, fit_to_screen
from alfa_runtime.face.fit.outliers import find_outliers
from alfa_runtime.face.fit.ridge import fit_by_ridge
from alfa_runtime.formats.profile import CORRECTION, Profile, Report, Setup
from alfa_runtime.geometry.normalise import Patch
from alfa_runtime.geometry.screen import Screen
from alfa_runtime.sources.labelled import MOST_PHOTOS, Photo, Photos, Targets, collect_photos

_FAULTS = {"hidden": "the eyes are hidden", "shut": "the eyes are shut"}
_MOST_STRETCH = 1.5


@dataclass(frozen=True)
class Fit:
    """One fit of one person. Its clock starts when it is made."""

    network: BaseNetwork
    setup: Setup
    at_camera: bool = False
    with_dots: LabelledMethod | None = None
    """Defaults to the ridge regression."""
    without_dots: UnlabelledMethod | None = None
    """Defaults to an offset that brings the gaze on to the screen."""
    start_s: float = field(default_factory=perf_counter)

    def from_photos(
        self, photos: Photos, targets: Targets | None, color: Colour, progress: Progress
    ) -> Profile:
        self._check(labelled=targets is not None)
        given, network = collect_photos(photos, targets, MOST_PHOTOS), self.network
        read = partial(Photo.read, color=color, mirrored=self.setup.mirrored)
        found = faces_of(given, network.view, self.setup.camera, network.finder, read)
        faces = [
            (photo, only_face(photo, seen))
            for photo, seen in progress.part(0, 0.2).track(found, "finding faces", len(given))
            if len(seen) == 1 or not photo.optional
        ]
        if len(faces) < len(given) / 2:
            raise AlfaError(
                f"most frames of {given[0].name} show no face, or several. Use a video of one "
                "person alone, lit and looking toward the screen."
            )
        judged = list(zip(faces, eye_faults(network, [face for _, face in faces]), strict=True))
        left_out = {_display_name(photo): _FAULTS[fault] for (photo, _), fault in judged if fault}
        if not (used := [pair for pair, fault in judged if not fault]):
            raise AlfaError(
                f"{' or '.join(sorted(set(left_out.values())))} in every photo. Use photos in "
                "which they are open, with no dark glasses, hand or reflection over them."
            )
        return self.from_faces(
            [face for _, face in used],
            [photo.target for photo, _ in used if photo.target],
            [_display_name(photo) for photo, _ in used],
            progress.part(0.2, 0.95),
            left_out,
        )

    def from_faces(
        self, faces: Sequence[FoundFace], dots: Sequence[tuple[float, float]],
        names: Sequence[str], progress: Progress, left_out: dict[str, str] | None = None,
    ) -> Profile:  # fmt: skip
        """`dots` has a point of the screen for each face, or is empty."""
        network, setup = self.network, self.setup
        fit = self._solve([face.patch for face in faces], np.array(dots), progress)
        astray = f"the gaze is not on {'the lens' if self.at_camera else 'its dot'}"
        points = {dot for number, dot in enumerate(dots) if number not in fit.outliers}
        report = Report(
            photos=len(faces) - len(fit.outliers),
            dots=1 if self.at_camera else len(points),
            kept=fit.rejection is None,
            reason=fit.rejection or fit.verdict,
            measure=fit.measure,
            unit="deg",
            before=fit.before_deg,
            after=fit.after_deg,
            expected=fit.expected_deg,
            left_out=(left_out or {}) | {names[number]: astray for number in fit.outliers},
            camera_assumed=setup.camera is None,
            seconds=perf_counter() - self.start_s,
        )
        tensors = network.zero_mixings() | {CORRECTION: np.zeros((2, 3), np.float32)}
        if fit.rejection:
            return Profile(tensors, network.hash, report)
        tensors |= fit.mixings
        tensors[CORRECTION][:] = np.c_[np.eye(2) * (fit.gain - 1), fit.offset]
        # With neither, nothing that was learned depends on the shape of the photos.
        if setup.camera or setup.screen:
            setup = setup.model_copy(update={"frame_size": faces[0].frame_size})
        return Profile(tensors, network.hash, report, attention=fit.attention, setup=setup)

    def _solve(self, faces: list[Patch], dots: Array, progress: Progress) -> FitResult:
        screen = self.setup.screen
        if screen and len(dots):
            return fit_dots(self.network, faces, dots, screen, self.with_dots, progress)
        if self.without_dots and not self.at_camera:
            return self.without_dots(faces, screen, progress)
        gaze = self.network.predict(np.stack([face.image for face in faces]))
        if screen and not self.at_camera:
            return fit_to_screen(faces, gaze, screen)
        return fit_to_lens(gaze)

    def _check(self, labelled: bool) -> None:
        if labelled and self.at_camera:
            raise AlfaError("photos look at their targets or into the lens. Give only one of them.")
        if screen := self.setup.screen:
            check_screen(screen)
        elif labelled:
            raise AlfaError("targets are points on a screen. Give the screen too (screen.json).")
        elif not (self.at_camera or self.without_dots):
            raise AlfaError(
                "with no targets, a fit needs the screen that they looked at (screen.json). If "
                "they looked into the lens, pass at_camera=True."
            )


def fit_dots(
    network: BaseNetwork,
    faces: Sequence[Patch],
    dots: Array,
    screen: Screen,
    method: LabelledMethod | None = None,
    progress: Progress = SILENT,
) -> FitResult:
    """Fit faces that look at (n, 2) points of the screen, unless those are likely to be wrong."""
    patches = np.stack([face.image for face in faces])
    start, labels = network.predict(patches), labels_for(faces, screen, dots)
    numbers, is_outlier, mistake = judge_dots(faces, start, dots, screen)
    if mistake:
        error = mean_error_deg(start, labels)
        return FitResult({}, np.zeros(2), error, error, rejection=mistake)
    patches, labels, numbers, start = (x[~is_outlier] for x in (patches, labels, numbers, start))
    fit = (method or partial(fit_by_ridge, network))(patches, labels, numbers, start, progress)
    if not fit.after_deg < fit.before_deg:
        fit = replace(fit, rejection="it did not bring the predictions closer to the dots")
    return replace(fit, outliers=np.flatnonzero(is_outlier).tolist())


def judge_dots(
    faces: Sequence[Patch], gaze: Array, dots: Array, screen: Screen
) -> tuple[Array, Array, str | None]:
    """Each face's dot as a number, whether it looks elsewhere, and any mistake in the inputs."""
    numbers = np.unique(dots, axis=0, return_inverse=True)[1].ravel()
    is_outlier = find_outliers(numbers, gaze, labels_for(faces, screen, dots))
    return numbers, is_outlier, mistake_in_dots(faces, gaze, dots, screen, is_outlier)


def check_screen(screen: Screen) -> None:
    """Refuse a screen whose millimetres and pixels have different aspect ratios."""
    stretch = screen.width_mm / screen.height_mm * screen.height_px / screen.width_px
    if not 1 / _MOST_STRETCH < stretch < _MOST_STRETCH:
        raise AlfaError(
            f"a screen of {screen.width_px} x {screen.height_px} pixels cannot measure "
            f"{screen.width_mm:g} x {screen.height_mm:g} mm. Check its width and height."
        )


def _display_name(photo: Photo) -> str:
    """The photo's name without its folder, which a shared profile must not reveal."""
    return ("part of " if photo.optional else "") + Path(photo.name).name
