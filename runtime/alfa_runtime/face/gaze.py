"""FaceGaze: frames in, each face's gaze out."""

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

_FRAME_S = 1 / 30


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


class FaceGaze:
    """A stream of frames from a camera that faces its user. Use one for each stream."""

    def __init__(
        self,
        bundle: PathLike,
        *,
        camera: Camera | PathLike | None = None,
        screen: Screen | PathLike | None = None,
        color: Colour = "bgr",
        mirrored: bool = False,
        smooth: bool = True,
        backend: str = "auto",
    ) -> None:
        self.camera = None if camera is None else Camera.load(camera)
        self.screen = None if screen is None else Screen.load(screen)
        self.mirrored = mirrored
        self._color, self._smooth = color, smooth
        self._bundle = opened = FaceBundle(bundle, backend)
        self._network: Network | None
        landmarks, (self._network, self.precision) = opened.start(
            lambda: (opened.landmarks(), opened.gaze())
        )
        self.backend = opened.backend
        self._tracker: FaceTracker | None = FaceTracker(FaceFinder(landmarks))
        self._time_s = 0.0

    def __call__(self, frame: Image, time_s: float | None = None) -> list[Face]:
        """The faces in the next frame, or []. Frames with no time are 1/30 s apart."""
        tracker, network = self._open
        image = as_bgr(frame, self._color, self.mirrored)
        camera, time_s = camera_for(image, self.camera), checked_time(time_s)
        self._time_s = self._time_s + _FRAME_S if time_s is None else time_s
        tracks = tracker(image, self._time_s)
        return [self._face(network, image, camera, track) for track in tracks]

    def use_profile(self, profile: Profile | PathLike | None) -> None:
        """Switch to another person or, with None, back to the bundle as it was exported."""
        loaded = None if profile is None else Profile.load(profile)
        self._network, self.precision = self._bundle.gaze(loaded)
        self._open[0].restart_gaze()

    def reset(self) -> None:
        """Forget the faces, before a frame that does not follow the last."""
        self._open[0].reset()

    def close(self) -> None:
        self._tracker = self._network = None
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

    def _gaze(
        self, network: Network, image: Image, camera: Camera, track: Track, pose: HeadPose
    ) -> tuple[Array, Array]:
        """The (pitch, yaw) and the origin of a face whose eyes are visible."""
        patch = self._bundle.manifest.normalisation.patch(image, camera, pose)
        answer, *lids = network(patch.image)
        angles, origin = to_angles(patch.direction_of(answer)), patch.origin
        # An imported model knows nothing of blinks, and the landmarks see the eyes less sharply.
        closure = lids[0].item() if lids else track.sighting.shut
        steady = track.steady(angles, origin, closure, self._time_s)
        return steady if self._smooth else (angles, origin)

    def _face(self, network: Network, image: Image, camera: Camera, track: Track) -> Face:
        sighting = track.sighting
        pose = head_pose(sighting.landmarks, camera)
        if visible := sighting.eyes_visible:
            angles, origin = self._gaze(network, image, camera, track, pose)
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
        )
