"""FaceGaze: frames in, each face's gaze out."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from alfa_runtime.angles import to_angles, to_direction
from alfa_runtime.arrays import Array, Image
from alfa_runtime.backends.network import Network
from alfa_runtime.camera import Camera, camera_for
from alfa_runtime.errors import AlfaError
from alfa_runtime.face.bundle import FaceBundle
from alfa_runtime.face.finder import FaceFinder
from alfa_runtime.face.pose import HeadPose, head_pose
from alfa_runtime.face.steady import Steady
from alfa_runtime.face.tracker import FaceTracker, Track
from alfa_runtime.files import PathLike
from alfa_runtime.frames import Colour, as_bgr, checked_time
from alfa_runtime.profile import Profile
from alfa_runtime.screen import Screen
from alfa_runtime.setup import Setup

_FRAME_S = 1 / 30
_NEARER = 0.95
"""Another face must come this much nearer to count as the nearest, or two would take turns."""

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Face:
    """One face in one frame. Axes are the real camera's: x right, y down, z into the scene."""

    pitch: float
    """Radians; positive is up."""
    yaw: float
    """Radians; positive is toward the left of an image that is not mirrored."""
    direction: Array
    """The gaze as a (3,) unit vector."""
    origin: Array
    """The (3,) point that the gaze starts from, between the eyes, in millimetres."""
    head_rotation: Array
    """(3, 3); the identity for a head that is upright and parallel to the image."""
    screen_point: tuple[float, float] | None
    """Fractions from the screen's top left, below 0 or above 1 when the gaze is off it. None with
    no screen, when the eyes are not visible, or when the gaze points away from its plane."""
    box: tuple[float, float, float, float]
    """Left, top, width and height, in pixels of the frame that was passed in."""
    landmarks: Array
    """(14, 2), in the same pixels. The first four are the corners of the eyes."""
    track_id: int
    """The same while the face stays in view, or comes back to its place within two seconds."""
    confidence: float
    """From 0.5 to 1: that this is a face."""
    blinking: bool
    eyes_visible: bool = True
    """False when dark glasses, a hand or a reflection hides an eye; a blink does not count. The
    gaze is then the last that was seen or, with none, the way that the head faces."""
    personal: bool = False
    """Whether a profile was applied. Only the nearest face gets it; others get the base model."""


class FaceGaze:
    """A stream of frames from a camera that faces its user. Use one for each stream."""

    camera: Camera | None
    screen: Screen | None
    mirrored: bool

    def __init__(
        self,
        bundle: PathLike,
        *,
        profile: Profile | PathLike | None = None,
        camera: Camera | PathLike | None = None,
        screen: Screen | PathLike | None = None,
        color: Colour = "bgr",
        mirrored: bool | None = None,
        smooth: bool = True,
        backend: str = "auto",
    ) -> None:
        """`camera`, `screen` and `mirrored` default to those that the profile was fitted with:
        `profile`, or else the one that the bundle was exported with."""
        self._camera = None if camera is None else Camera.load(camera)
        self._screen = None if screen is None else Screen.load(screen)
        self._mirrored, self._color, self._smooth = mirrored, color, smooth
        person = None if profile is None else Profile.load(profile)
        self._bundle = opened = FaceBundle(bundle, backend)
        self._network: Network | None
        landmarks, (self._network, self.precision) = opened.start(
            lambda: (opened.landmarks(), opened.gaze(person))
        )
        self.backend = opened.backend
        self._tracker: FaceTracker | None = FaceTracker(FaceFinder(landmarks))
        self._base_network: Callable[[], Network] | None = None
        self._time_s, self._warned_of_shape = 0.0, False
        self._take_setup(person)

    def __call__(self, frame: Image, time_s: float | None = None) -> list[Face]:
        """The faces in the next frame, nearest first. Frames with no time are 1/30 s apart."""
        tracker, _ = self._open
        image = as_bgr(frame, self._color, self.mirrored)
        camera, time_s = self.camera_for(image), checked_time(time_s)
        self._time_s = self._time_s + _FRAME_S if time_s is None else time_s
        faces = [(t, head_pose(t.sighting.landmarks, camera)) for t in tracker(image, self._time_s)]
        faces.sort(key=lambda face: face[1].origin[2] * (_NEARER if face[0].nearest else 1))
        for number, (track, _) in enumerate(faces):
            if self._personal and track.nearest != (number == 0):
                track.steady = Steady()
            track.nearest = number == 0
        return [self._face(image, camera, track, pose) for track, pose in faces]

    def use_profile(self, profile: Profile | PathLike | None) -> None:
        """Switch to another person or, with None, back to the bundle as it was exported."""
        loaded = None if profile is None else Profile.load(profile)
        self._network, self.precision = self._bundle.gaze(loaded)
        mirrored, tracker = self.mirrored, self._open[0]
        self._take_setup(loaded)
        tracker.restart_gaze()
        if self.mirrored != mirrored:
            tracker.reset()

    def camera_for(self, frame: Image) -> Camera:
        """The camera at this frame's size: the one given, the profile's, or an assumed one."""
        height, width = frame.shape[:2]
        size = self._setup.frame_size
        if size and abs(width / height * size[1] / size[0] - 1) > 0.01:
            if not self._warned_of_shape:
                self._warned_of_shape = True
                _log.warning(
                    "The profile was fitted on frames of %d x %d, and these have another shape, "
                    "%d x %d. The gaze may be far off: give frames of that shape, or fit again.",
                    *size, width, height,
                )  # fmt: skip
            return camera_for(frame, None if self.camera is self._setup.camera else self.camera)
        return camera_for(frame, self.camera)

    def reset(self) -> None:
        """Forget the faces, before a frame that does not follow the last."""
        self._open[0].reset()

    def close(self) -> None:
        self._tracker = self._network = self._base_network = None
        self._bundle.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def _open(self) -> tuple[FaceTracker, Network]:
        if self._tracker is None or self._network is None:
            raise AlfaError("this FaceGaze is closed. Open another.")
        return self._tracker, self._network

    def _take_setup(self, profile: Profile | None) -> None:
        fitted = profile.setup if profile else self._bundle.manifest.setup
        self._setup = setup = fitted or Setup()
        self._personal, self._warned_of_shape = self._bundle.is_personal(profile), False
        if self._personal and not self._base_network:
            self._base_network = self._bundle.base_gaze()
        self.camera, self.screen = self._camera or setup.camera, self._screen or setup.screen
        self.mirrored = setup.mirrored if self._mirrored is None else self._mirrored
        if fitted:
            fitted.check(self.camera, self.screen, self.mirrored)

    def _gaze(
        self, image: Image, camera: Camera, track: Track, pose: HeadPose
    ) -> tuple[Array, Array]:
        """The (pitch, yaw) and the origin of a face whose eyes are visible."""
        network = self._open[1]
        if self._base_network and self._personal and not track.nearest:
            network = self._base_network()
        patch = self._bundle.manifest.normalisation.patch(image, camera, pose)
        answer, *lids = network(patch.image)
        angles, origin = to_angles(patch.direction_of(answer)), patch.origin
        # An imported model knows nothing of blinks, and the landmarks see the eyes less sharply.
        closure = lids[0].item() if lids else track.sighting.shut
        steady = track.steady(angles, origin, closure, self._time_s)
        return steady if self._smooth else (angles, origin)

    def _face(self, image: Image, camera: Camera, track: Track, pose: HeadPose) -> Face:
        sighting = track.sighting
        if visible := sighting.eyes_visible:
            angles, origin = self._gaze(image, camera, track, pose)
            track.angles = angles
        else:
            angles = to_angles(-pose.rotation[:, 2]) if track.angles is None else track.angles
            origin, track.steady = pose.origin, Steady()
        direction, (pitch, yaw) = to_direction(angles), angles.tolist()
        landmarks, (x, y), side = (
            sighting.landmarks.copy(),
            sighting.crop.centre,
            sighting.crop.side,
        )
        if self.mirrored:
            landmarks[:, 0], x = camera.width - 1 - landmarks[:, 0], camera.width - 1 - x
        return Face(
            pitch=pitch,
            yaw=yaw,
            direction=direction,
            origin=origin.copy(),
            head_rotation=pose.rotation,
            screen_point=self.screen.hit(origin, direction) if self.screen and visible else None,
            box=(float(x) - 0.4 * side, float(y) - 0.55 * side, 0.8 * side, side),
            landmarks=landmarks,
            track_id=track.number,
            confidence=sighting.confidence,
            blinking=visible and track.steady.blinking,
            eyes_visible=visible,
            personal=self._personal and track.nearest,
        )
