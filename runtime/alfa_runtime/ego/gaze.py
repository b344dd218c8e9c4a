"""EgoGaze: a head-worn camera's frames in, the point that the wearer looks at out."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np

from alfa_runtime.common.base import AlfaError, Array, Colour, Image, PathLike
from alfa_runtime.ego.bundle import EgoBundle
from alfa_runtime.ego.pace import PacedRunner
from alfa_runtime.formats.profile import Profile
from alfa_runtime.geometry.angles import unit
from alfa_runtime.geometry.camera import Camera, camera_for
from alfa_runtime.sources.frame import as_bgr, checked_time

_NEAR = 0.125


@dataclass(frozen=True, eq=False)
class Gaze:
    """Where the wearer looks in one frame."""

    x: float
    """The point's x, as a fraction of the frame from its left."""
    y: float
    """The point's y, as a fraction of the frame from its top."""
    confidence: float
    """The share of the heatmap that lies within an eighth of its side from the point."""
    heatmap: Array
    """(64, 64), summing to 1. Cell (r, c) stands for the point (c / 64, r / 64) of `area`."""
    area: tuple[float, float, float, float]
    """Left, top, width and height of what the model saw, in fractions of the frame. That is the
    whole frame or, for an imported model, its middle square."""
    direction: Array | None
    """Given a camera, the (3,) unit vector to the point: x right, y down, z into the scene."""


class EgoGaze(AbstractContextManager["EgoGaze"]):
    """Predicts gaze in the frames of a head-worn camera. Use one for each stream."""

    camera: Camera | None
    """The camera that was given."""
    interval_s: float
    """How often the history advances, in seconds."""
    backend: str
    """The backend that runs: "cpu", "cuda" or "tensorrt"."""
    precision: str
    """The precision that runs: "fp32", "fp16" or "int8"."""

    def __init__(
        self,
        bundle: PathLike,
        *,
        profile: Profile | PathLike | None = None,
        camera: Camera | PathLike | None = None,
        color: Colour = "bgr",
        backend: str = "auto",
    ) -> None:
        """Open an ego bundle. It is also a context manager, which closes it.

        Args:
            bundle: A folder from `alfa export`.
            profile: A `Profile` or its file, in place of the one that was exported.
            camera: A `Camera` or its file, for `Gaze.direction`.
            color: The frames' channel order: "bgr" or "rgb".
            backend: "cpu", "cuda", "tensorrt", or "auto" for the fastest that works.

        Raises:
            AlfaError: A file is missing or damaged, the profile is of another model, or a named
                backend cannot run.
        """
        self.camera = None if camera is None else Camera.load(camera)
        self._color = color
        self._bundle = EgoBundle(bundle, backend)
        self._bundle.warn_if_untrained()
        manifest = self._bundle.manifest
        self.precision, self.interval_s = manifest.precision, manifest.interval_s
        wearer = None if profile is None else Profile.load(profile)
        self._paced_runner: PacedRunner | None = self._bundle.start(
            lambda: self._bundle.paced_runner(wearer)
        )
        self.backend = self._bundle.backend

    def __call__(self, frame: Image, time_s: float | None = None) -> Gaze:
        """Predict the gaze in the next frame.

        Args:
            frame: (height, width, 3) `uint8`, of up to 80 megapixels.
            time_s: When it was captured, in seconds. Frames with no time are `interval_s` apart.
                A pause of six intervals, or a step back in time, clears the history.

        Raises:
            AlfaError: The frame or its time is not valid. The stream can go on.
        """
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
    def state(self) -> dict[str, Array]:
        """A copy of all that the stream remembers. Each array is oldest first, and starts as zeros.

        `history` holds the last heatmaps (logits, for an imported model). `previous` holds the
        earlier frame or its tokens, and `seen` is 1 for each entry of `previous` that is filled.

        After you set it, the next frame always advances the history. Setting another model's state
        raises `AlfaError`.
        """
        return self._open.state

    @state.setter
    def state(self, state: Mapping[str, Array]) -> None:
        shapes = {name: array.shape for name, array in self._open.start.items()}
        if {name: np.shape(array) for name, array in state.items()} != shapes:
            raise AlfaError(f"that state is of another model. This one's arrays are {shapes}.")
        self._open.reset(state)

    def use_profile(self, profile: Profile | PathLike | None) -> None:
        """Switch to another wearer, with no new export. The history is kept.

        Args:
            profile: A `Profile` or its file, or None for the bundle as it was exported.

        Raises:
            AlfaError: The profile is damaged, or of another model.
        """
        self._open.switch(self._bundle.step(None if profile is None else Profile.load(profile)))

    def reset(self) -> None:
        """Forget the history. Call it before a frame that does not follow the last."""
        self._open.reset()

    def close(self) -> None:
        """Free the network. Another frame then raises `AlfaError`."""
        self._paced_runner = None
        self._bundle.close()

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def _open(self) -> PacedRunner:
        if self._paced_runner is None:
            raise AlfaError("this EgoGaze is closed. Open another.")
        return self._paced_runner
