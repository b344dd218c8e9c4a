"""The page's side of one `Calibration`, from the first frame to the saved profile."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event, Lock
from typing import Any

import numpy as np

from alfa_runtime import Calibration, Camera, FaceGaze, Screen
from alfa_runtime.calibrate.saving import Files
from alfa_runtime.common.base import AlfaError, Image
from alfa_runtime.face.bundle import BundleNetwork, FaceBundle
from alfa_runtime.face.calibration import dots_of
from alfa_runtime.face.fit.faces import Sight, sight_of


class Session:
    """A thread must hold `turn` to call its methods."""

    def __init__(self, files: Files, bundle: Path, dots: int = 5) -> None:
        self.files, self.dots, self._bundle = files, dots_of(dots), bundle
        self.camera = None if files.camera is None else Camera.load(files.camera)
        self.given_screen = None if files.screen is None else Screen.load(files.screen)
        self.progress = 0.0
        """How far the fit has got, from 0 to 1."""
        self.attempt = 0
        """Counts the starts. Only the tab that made the last one may go on."""
        self.closing: str | None = None
        """Once the profile is saved: what was written, and what to do next."""
        self._network, self._lock, self._ended = BundleNetwork(FaceBundle(bundle)), Lock(), Event()
        self._started: tuple[FaceGaze, Calibration, Screen] | None = None
        self._kept = False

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
            self._started = None

    def sight(self, frame: Image) -> Sight:
        return sight_of(self._network, frame, self.camera)[0]

    def start(self, screen: Screen) -> None:
        tracker = FaceGaze(self._bundle, camera=self.camera, screen=screen, backend="cpu")
        self._started = tracker, Calibration(tracker, len(self.dots)), screen
        self.attempt, self._kept = self.attempt + 1, False

    def resume(self) -> dict[str, Any]:
        """Begin the current dot again or, once all are done, the fresh dots."""
        calibration = self._parts()[1]
        calibration.repeat_dot()
        calibration.measure_again()
        return self._state()

    def feed(self, frame: Image, time_s: float) -> dict[str, Any]:
        self._parts()[1].feed(frame, time_s)
        return self._state()

    def finish(self) -> dict[str, Any]:
        """Fit. Returns the report, and where each frame of the fresh dots fell."""
        (tracker, calibration, screen), self.progress = self._parts(), 0.0
        profile = calibration.finish(on_progress=self._note, cancel=self._ended)
        self._kept, looks = profile.report.kept, calibration.looks()
        apart = [np.subtract(*screen.to_camera(np.array(look))) for look in looks]
        return profile.report.model_dump() | {
            "looks": [{"dot": dot, "hit": hit} for dot, hit in looks],
            "error_mm": float(np.linalg.norm(apart, axis=1).mean()) if apart else None,
            "mirrored": tracker.mirrored,
        }

    def point(self, frame: Image, time_s: float) -> dict[str, Any]:
        if not (faces := self._fitted()(frame, time_s)):
            return {"sight": "nobody"}
        user = faces[0]
        return {"sight": "face" if user.eyes_visible else "hidden", "point": user.screen_point}

    def click(self, point: tuple[float, float], time_s: float) -> bool:
        return self._fitted().learn(point, time_s)

    def save(self) -> str:
        self.closing = self.files.save(self._fitted().profile)
        return self.closing

    def _note(self, share: float) -> None:
        self.progress = share

    def _state(self) -> dict[str, Any]:
        calibration = self._parts()[1]
        return calibration.target._asdict() | {"sight": calibration.sight, "done": calibration.done}

    def _parts(self) -> tuple[FaceGaze, Calibration, Screen]:
        if self._started is None:
            raise AlfaError("no calibration has begun. Start over.")
        return self._started

    def _fitted(self) -> FaceGaze:
        if not self._kept:
            raise AlfaError("no fit has been kept. Start over.")
        return self._parts()[0]
