"""EgoGaze: a head-worn camera's frames in, the point that the wearer looks at out."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from alfa_runtime.angles import unit
from alfa_runtime.arrays import Array, Image
from alfa_runtime.camera import Camera, camera_for
from alfa_runtime.ego.bundle import EgoBundle
from alfa_runtime.ego.pace import Paced, State
from alfa_runtime.errors import AlfaError
from alfa_runtime.files import PathLike
from alfa_runtime.frames import Colour, as_bgr, checked_time
from alfa_runtime.profile import Profile

_NEAR = 0.125


@dataclass(frozen=True, eq=False)
class Gaze:
    x: float
    y: float
    """Fractions of the frame that was passed in, from its top left."""
    confidence: float
    """The share of the heatmap that lies within an eighth of its side from the point."""
    heatmap: Array
    """(64, 64), summing to 1. Cell (r, c) stands for the point (c / 64, r / 64) of `area`."""
    area: tuple[float, float, float, float]
    """Left, top, width and height of what the model saw, in fractions of the frame."""
    direction: Array | None
    """Given a camera, the (3,) unit vector to the point: x right, y down, z into the scene."""


class EgoGaze:
    """A stream of frames from a camera that faces outward. Use one for each stream."""

    def __init__(
        self,
        bundle: PathLike,
        *,
        profile: Profile | PathLike | None = None,
        camera: Camera | PathLike | None = None,
        color: Colour = "bgr",
        backend: str = "auto",
    ) -> None:
        self.camera = None if camera is None else Camera.load(camera)
        self._color = color
        self._bundle = EgoBundle(bundle, backend)
        self._bundle.announce()
        manifest = self._bundle.manifest
        self.precision, self.interval_s = manifest.precision, manifest.interval_s
        wearer = None if profile is None else Profile.load(profile)
        self._paced: Paced | None = self._bundle.start(lambda: self._bundle.paced(wearer))
        self.backend = self._bundle.backend

    def __call__(self, frame: Image, time_s: float | None = None) -> Gaze:
        """The gaze in the next frame. Frames with no time are `interval_s` apart."""
        image, view = as_bgr(frame, self._color), self._bundle.manifest.view
        camera = self.camera and camera_for(image, self.camera)
        heatmap, inside = self._open(view.cut(image), checked_time(time_s))
        corner, extent = view.area(image.shape[1::-1])
        point, direction = corner + extent * inside, None
        if camera:
            pixel = point * (camera.width, camera.height) - 0.5
            direction = unit(np.r_[camera.rays(pixel[None])[0], 1])
        across, down = (np.arange(len(heatmap)) / len(heatmap) - inside[:, None]) ** 2
        confidence = float(heatmap[across + down[:, None] < _NEAR**2].sum())
        (x, y), (left, top), (width, height) = (each.tolist() for each in (point, corner, extent))
        return Gaze(x, y, confidence, heatmap, (left, top, width, height), direction)

    @property
    def state(self) -> State:
        """A copy of all that the stream remembers. The frame after setting it moves it on."""
        return self._open.state

    @state.setter
    def state(self, state: Mapping[str, Array]) -> None:
        shapes = {name: array.shape for name, array in self._open.start.items()}
        if {name: np.shape(array) for name, array in state.items()} != shapes:
            raise AlfaError(f"that state is of another model. This one's arrays are {shapes}.")
        self._open.reset(state)

    def use_profile(self, profile: Profile | PathLike | None) -> None:
        """Switch to another wearer or, with None, back to the bundle as it was exported."""
        self._open.switch(self._bundle.step(None if profile is None else Profile.load(profile)))

    def reset(self) -> None:
        """Forget the history, before a frame that does not follow the last."""
        self._open.reset()

    def close(self) -> None:
        self._paced = None
        self._bundle.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def _open(self) -> Paced:
        if self._paced is None:
            raise AlfaError("this EgoGaze is closed. Open another.")
        return self._paced
