"""One calibration, from the first frame to the saved profile. Frames stay in memory."""

import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Lock
from typing import Any, Literal

import numpy as np

from alfa_runtime import Camera, FaceGaze, Profile, Screen
from alfa_runtime.calibrate.saving import Files
from alfa_runtime.common.base import AlfaError, Image
from alfa_runtime.common.progress import Progress
from alfa_runtime.face.fit.mistakes import MIRRORED
from alfa_runtime.face.fit.person import eye_faults
from alfa_runtime.sources.labelled import Photo
from alfa_sdk.data.patches import faces_of, new_face_finder
from alfa_sdk.face.evaluate import ray_error_deg, score
from alfa_sdk.face.model import FaceModel, model_rays
from alfa_sdk.models.protocol import FitOptions

DOTS = {
    "fit": [(0.5, 0.5), (0.1, 0.1), (0.9, 0.1), (0.9, 0.9), (0.1, 0.9)],
    "fresh": [(0.4, 0.55), (0.15, 0.2), (0.6, 0.2), (0.85, 0.55), (0.6, 0.8), (0.15, 0.8)],
}
FRAMES_PER_DOT = 4

_AWAY_DEG, _AWAY_RATIO = 8, 3
"""A fresh dot was probably not looked at if a frame's error is over this many degrees, and over
this many times the median."""

Sight = Literal["face", "nobody", "several", "hidden", "shut"]

Exported = Callable[[], Path | None]
"""Gives the bundle's folder, or None while it is not ready."""


class Session:
    """The state of one calibration. A thread must hold `turn` to call its methods."""

    def __init__(self, files: Files, model: FaceModel, exported: Exported) -> None:
        self.files, self._model = files, model
        self.camera = None if files.camera is None else Camera.load(files.camera)
        self.given_screen = None if files.screen is None else Screen.load(files.screen)
        self.progress = 0.0
        """How far the fit has got, from 0 to 1."""
        self.attempt = 0
        """Counts the starts. Only the tab that made the last one may go on."""
        self.closing: str | None = None
        """Once the profile is saved: what was written, and what to do next."""
        self._exported, self._lock, self._ended = exported, Lock(), Event()
        self._frames: dict[str, dict[tuple[int, int], Photo]] = {}
        self._finder, self._frame_size = new_face_finder(self._model.config.landmarks), (0, 0)
        self._screen: Screen | None = None
        self._profile: Profile | None = None
        self._gaze: FaceGaze | None = None
        self._mirrored = False

    @contextmanager
    def turn(self, attempt: int | None = None) -> Iterator[None]:
        """Lock the session. Given an `attempt`, refuse it if another tab has started since."""
        with self._lock:
            if self._ended.is_set():
                raise AlfaError("alfa calibrate has ended. Run it again.")
            if attempt not in (None, self.attempt):
                raise AlfaError("another tab has taken over. Go on there, or start over here.")
            yield

    def close(self) -> None:
        """Cancel a fit, and wait for whatever is at work."""
        self._ended.set()
        with self._lock:
            self._forget()

    def start(self, screen: Screen) -> None:
        self._forget()
        self._screen, self.attempt = screen, self.attempt + 1

    def sight(self, frame: Image) -> Sight:
        """Whether a frame has one usable face or, if not, what is wrong with it."""
        photo, view = Photo("the webcam", frame), self._model.config.normalisation
        ((_, faces),) = faces_of([photo], view, self.camera, finder=self._finder)
        if len(faces) != 1:
            return "several" if faces else "nobody"
        return eye_faults(self._model, faces)[0] or "face"

    def take(self, dots: str, dot: int, number: int, frame: Image) -> Sight:
        """Keep a usable frame of a dot. Each has a fixed slot, which bounds the memory."""
        if dot not in range(len(DOTS.get(dots, ()))) or number not in range(FRAMES_PER_DOT):
            raise AlfaError("there is no such dot or frame. Reload the page.")
        if (sight := self.sight(frame)) == "face":
            if dots == "fresh":
                self._frames.pop("fit", None)
            photo = Photo(f"dot {dot + 1}", frame, DOTS[dots][dot])
            self._frames.setdefault(dots, {})[dot, number] = photo
            self._frame_size = frame.shape[1], frame.shape[0]
        return sight

    def fit(self) -> dict[str, Any]:
        """Fit, and return the report with the dots that were `missed` and can be retaken."""
        photos, self.progress = self._photos("fit"), 0.0
        images, targets = [p.content for p in photos], np.array([p.target for p in photos])
        options = FitOptions(targets, self._screen, self.camera)
        progress = Progress(False, lambda share: setattr(self, "progress", share), self._ended)
        profile = self._model.fit(images, options, progress)
        # These targets are right, so it is the camera that mirrors.
        self._mirrored = profile.report.reason == MIRRORED
        if self._mirrored:
            profile = self._model.fit(images, replace(options, mirrored=True), progress)
        progress.update(1)
        report, dots = profile.report, [dot for dot, _ in self._frames["fit"]]
        self._switch_to(profile if report.kept else None)
        lost = Counter(dot for n, dot in enumerate(dots, 1) if f"photo {n}" in report.left_out)
        missed = [dot for dot, count in lost.items() if count >= FRAMES_PER_DOT / 2]
        return report.model_dump() | {"missed": missed, "mirrored": self._mirrored}

    def measure(self) -> dict[str, Any]:
        """The fresh dots' score without the profile and with it, where each frame fell, and the
        dots that were probably `missed`."""
        (profile, screen), photos = self._fitted(), self._photos("fresh")
        before, after = (
            list(model_rays(self._model, each, photos, self.camera, self._mirrored))
            for each in (None, profile)
        )
        errors = [
            (dot, ray_error_deg(ray, photo, screen))
            for (dot, _), photo, ray in zip(self._frames["fresh"], photos, after, strict=True)
            if ray
        ]
        limit = max(_AWAY_DEG, _AWAY_RATIO * float(np.median([error for _, error in errors])))
        return {
            "missed": sorted({dot for dot, error in errors if error > limit}),
            "before": asdict(score(before, photos, screen)),
            "after": asdict(score(after, photos, screen)),
            "looks": [
                {"dot": photo.target, "hit": hit}
                for photo, ray in zip(photos, after, strict=True)
                if ray and (hit := screen.hit(*ray))
            ],
        }

    def point(self, frame: Image, time_s: float) -> dict[str, Any]:
        """Where the nearest face looks, through the runtime that an app would use."""
        profile, _ = self._fitted()
        if self._gaze is None:
            if (bundle := self._exported()) is None:
                return {"sight": "waiting"}
            self._gaze = FaceGaze(bundle, profile=profile, backend="cpu")
        if not (faces := self._gaze(frame, time_s)):
            return {"sight": "nobody"}
        user = faces[0]
        return {"sight": "face" if user.eyes_visible else "hidden", "point": user.screen_point}

    def save(self) -> str:
        self.closing = self.files.save(*self._fitted(), self._frame_size)
        return self.closing

    def _photos(self, dots: str) -> list[Photo]:
        taken = self._frames.get(dots, {})
        if self._screen is None or len(taken) < len(DOTS[dots]) * FRAMES_PER_DOT:
            raise AlfaError("some dots have no frames. Start over.")
        return list(taken.values())

    def _fitted(self) -> tuple[Profile, Screen]:
        if self._profile is None or self._screen is None:
            raise AlfaError("no fit has been kept. Start over.")
        return self._profile, self._screen

    def _switch_to(self, profile: Profile | None) -> None:
        if self._gaze:
            self._gaze.close()
        self._profile, self._gaze = profile, None

    def _forget(self) -> None:
        self._frames = {}
        self._switch_to(None)


@contextmanager
def exporting(model: Path | None) -> Iterator[Exported]:
    """Export the pointer's bundle, with no profile, to a folder that lasts for the block.

    It takes a process of its own: torch's tracer changes global state under a fit in another
    thread, and a thread could not be stopped at Ctrl-C.
    """
    with TemporaryDirectory(prefix="alfa-") as scratch:
        bundle, log = Path(scratch, "bundle"), Path(scratch, "log")
        command = [sys.executable, "-P", "-m", "alfa_sdk", "export", "--precision", "fp32"]
        command += ["--out", str(bundle), *([str(model.resolve())] if model else [])]
        with log.open("wb") as output:
            process = subprocess.Popen(command, stdout=output, stderr=output)

        def exported() -> Path | None:
            if process.poll() is None:
                return None
            if process.returncode:
                said = log.read_text(errors="replace").strip().rpartition("\n")[2]
                raise AlfaError(
                    f"the export for the pointer failed ({said or process.returncode}). "
                    "Save the profile, then run alfa export."
                )
            return bundle

        try:
            yield exported
        finally:
            process.kill()
            process.wait()
