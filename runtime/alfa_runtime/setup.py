"""The camera, the screen and the mirroring that a face profile was fitted with."""

import logging
from collections.abc import Iterator

import numpy as np

from alfa_runtime.camera import Camera
from alfa_runtime.records import Record
from alfa_runtime.screen import Screen

_ALIKE = 0.03
"""Two cameras or screens that differ by less than this share are one, measured twice."""

_log = logging.getLogger(__name__)


class Setup(Record):
    """`FaceGaze` takes these, unless it is given others."""

    camera: Camera | None = None
    screen: Screen | None = None
    mirrored: bool = False
    frame_size: tuple[int, int] | None = None
    """The photos' width and height. None if the fit had neither a camera nor a screen, and so does
    not depend on their shape."""

    def check(self, camera: Camera | None, screen: Screen | None, mirrored: bool) -> None:
        """Log a warning for each of a stream's own that differs."""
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
