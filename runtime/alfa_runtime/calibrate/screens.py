"""The screen's size: from its monitor if that can be believed, else from the user."""

import math

import screeninfo
from pydantic import Field, PositiveFloat, PositiveInt

from alfa_runtime import Screen
from alfa_runtime.common.base import AlfaError, Record

LEAST_INCHES, MOST_INCHES = 5, 100

_INCH_MM = 25.4
_ONLY_SHAPES_MM = {(160, 90), (160, 100), (1600, 900), (1600, 1000)}
"""What projectors and televisions state in place of a size."""
_SCALE_STEPS = 120
"""Systems scale a screen in steps of one part in this many, or in multiples of those."""
_MADE_UP_DPI = 96
"""A system that does not know a size works one out from this."""


class Display(Record):
    """The screen that the page is on, as the browser gives it."""

    width: PositiveInt
    height: PositiveInt
    scale: float = Field(gt=0.1, lt=20)
    """True pixels to one of the browser's."""


class ScreenForm(Record):
    """What the user says of that screen."""

    display: Display
    diagonal_in: float = Field(ge=LEAST_INCHES, le=MOST_INCHES)
    camera_x: float = Field(ge=0, le=1)
    camera_y: float = Field(ge=0, le=1)
    """The point of the picture's edge that is nearest the camera, in fractions."""
    gap_mm: PositiveFloat
    """From that point to the lens."""

    def screen(self) -> Screen:
        display = self.display
        pixel_mm = self.diagonal_in * _INCH_MM / math.hypot(display.width, display.height)
        width_mm, height_mm = display.width * pixel_mm, display.height * pixel_mm
        x_mm, y_mm = self.camera_x * width_mm, self.camera_y * height_mm
        if self.camera_y in (0, 1):
            y_mm += math.copysign(self.gap_mm, self.camera_y - 0.5)
        else:
            x_mm += math.copysign(self.gap_mm, self.camera_x - 0.5)
        return Screen(
            width_mm=round(width_mm, 1),
            height_mm=round(height_mm, 1),
            width_px=_true_px(display.width, display.scale),
            height_px=_true_px(display.height, display.scale),
            camera_x_mm=round(x_mm, 1),
            camera_y_mm=round(y_mm, 1),
        )


def diagonal_in(display: Display) -> float | None:
    """The diagonal of the monitor that has these pixels; None if there is any doubt of it."""
    try:
        monitors = screeninfo.get_monitors()
    except screeninfo.ScreenInfoError:
        return None
    diagonals = {
        _stated_in(monitor)
        for monitor in monitors
        for scale in (display.scale, 1)  # macOS counts as the browser does.
        if math.dist(
            (monitor.width, monitor.height), (display.width * scale, display.height * scale)
        )
        < 2 * scale
    }
    return diagonals.pop() if len(diagonals) == 1 else None


def check_shape(screen: Screen, display: Display) -> None:
    if not _alike(screen.width_mm / screen.height_mm, display.width / display.height):
        raise AlfaError(
            f"--screen describes one of {screen.width_mm:g} x {screen.height_mm:g} mm, and this "
            "one has another shape. Move this window to that screen, or leave --screen out."
        )


def _true_px(browser_px: int, scale: float) -> int:
    """The screen's size in device pixels: the roundest that the browser's could come from."""
    if abs((step := round(scale * _SCALE_STEPS) / _SCALE_STEPS) - scale) < 0.001 * scale:
        scale = step
    low, high = math.floor((browser_px - 1) * scale) + 1, math.ceil((browser_px + 1) * scale)
    sizes = range(low, high) or [round(browser_px * scale)]
    return max(sizes, key=lambda size: math.gcd(size, 64))


def _stated_in(monitor: screeninfo.Monitor) -> float | None:
    # A monitor on its side may still state its size upright.
    short_mm, long_mm = sorted((monitor.width_mm or 0, monitor.height_mm or 0))
    short_px, long_px = sorted((monitor.width, monitor.height))
    inches = round(math.hypot(short_mm, long_mm) / _INCH_MM, 1)
    believed = (
        short_mm > 0
        and LEAST_INCHES <= inches <= MOST_INCHES
        and _alike(long_mm / short_mm, long_px / short_px)
        and (long_mm, short_mm) not in _ONLY_SHAPES_MM
        and abs(long_mm - long_px / _MADE_UP_DPI * _INCH_MM) >= 1
    )
    return inches if believed else None


def _alike(shape: float, other: float) -> bool:
    return math.isclose(shape, other, rel_tol=0.05)
