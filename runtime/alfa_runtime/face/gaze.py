"""FaceGaze: frames in, each face's gaze out."""

import logging
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from threading import Event, RLock

from alfa_runtime.backends.runner import Runner
from alfa_runtime.common.base import AlfaError, Array, Colour, Image, PathLike
from alfa_runtime.common.progress import Progress
from alfa_runtime.face.bundle import BUILT_IN, FEATURES, BundleNetwork, FaceBundle
from alfa_runtime.face.detect import FaceFinder
from alfa_runtime.face.filter import SURELY_SHUT, GazeFilter
from alfa_runtime.face.fit.person import Fit
from alfa_runtime.face.learning import Learning, Look
from alfa_runtime.face.tracker import FaceTracker, Track
from alfa_runtime.formats.profile import Profile, Setup
from alfa_runtime.geometry.angles import to_angles, to_direction
from alfa_runtime.geometry.camera import Camera, camera_for
from alfa_runtime.geometry.head import HeadPose, head_pose
from alfa_runtime.geometry.screen import Screen
from alfa_runtime.sources.frame import USUAL_FPS, as_bgr, checked_time
from alfa_runtime.sources.labelled import Photos, Targets

_NEARER = 0.95
"""Another face must come this much nearer to count as the nearest, or two would take turns."""

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Face:
    """One face in one frame.

    Vectors are in the camera's axes: x right in the image, y down, z into the scene.
    """

    pitch: float
    """The gaze up or down, in radians. Positive is up."""
    yaw: float
    """The gaze sideways, in radians. Positive is toward the left of an unmirrored image."""
    direction: Array
    """The gaze as a (3,) unit vector: `(-cos p sin y, -sin p, -cos p cos y)`."""
    origin: Array
    """The (3,) point between the eyes, in millimetres, for eyes that are 63 mm apart."""
    head_rotation: Array
    """The head's (3, 3) rotation: the identity when it is upright and parallel to the image."""
    screen_point: tuple[float, float] | None
    """The (x, y) looked at, in fractions from the screen's top left; below 0 or above 1 when off
    it. None with no screen, when the eyes are hidden, or when the gaze points away."""
    box: tuple[float, float, float, float]
    """Left, top, width and height, in pixels of the frame that was passed in."""
    landmarks: Array
    """(14, 2) points, in the same pixels. The first four are the corners of the eyes."""
    track_id: int
    """Stays the same while the face is in view, or returns to its place within two seconds."""
    confidence: float
    """The probability that this is a face, from 0.5 to 1."""
    blinking: bool
    """Whether the eyes are more than half shut, or have just closed sharply."""
    eyes_visible: bool = True
    """False when dark glasses, a hand or a reflection hides an eye; a blink does not count. The
    gaze is then the last that was seen or, with none, the way that the head faces."""
    personal: bool = False
    """Whether a profile was applied. Only the nearest face gets it; others get the base model."""
    fixating: bool = False
    """Whether the gaze has been at rest for a tenth of a second. False in a jump or a blink."""
    time_s: float = 0.0
    """The frame's time, in seconds."""


class FaceGaze(AbstractContextManager["FaceGaze"]):
    """Tracks gaze in the frames of a camera that faces its user. Use one for each stream."""

    camera: Camera | None
    """The camera in use: the one given, or else the profile's."""
    screen: Screen | None
    """The screen in use, likewise."""
    mirrored: bool
    """Whether frames are taken as mirror images."""
    backend: str
    """The backend that runs: "cpu", "cuda" or "tensorrt"."""
    precision: str
    """The precision that runs: "fp32", "fp16" or "int8"."""

    def __init__(
        self,
        bundle: PathLike | None = None,
        *,
        profile: Profile | PathLike | None = None,
        camera: Camera | PathLike | None = None,
        screen: Screen | PathLike | None = None,
        color: Colour = "bgr",
        mirrored: bool | None = None,
        smooth: bool = True,
        backend: str = "auto",
    ) -> None:
        """Open a face bundle. It is also a context manager, which closes it.

        Args:
            bundle: A folder from `alfa export`. Defaults to the one that is built in.
            profile: A `Profile` or its file, in place of the one that was exported.
            camera: A `Camera` or its file. Defaults to the profile's, or else to a 60° field of
                view. It is scaled to frames of the same aspect ratio.
            screen: A `Screen` or its file, for `Face.screen_point`. Defaults to the profile's.
            color: The frames' channel order: "bgr" or "rgb".
            mirrored: Whether the frames are mirror images. Defaults to the profile's setting.
            smooth: Whether to smooth the gaze over time, and hold it during a blink.
            backend: "cpu", "cuda", "tensorrt", or "auto" for the fastest that works.

        Raises:
            AlfaError: A file is missing or damaged, the profile is of another model, or a named
                backend cannot run.
        """
        self._camera = None if camera is None else Camera.load(camera)
        self._screen = None if screen is None else Screen.load(screen)
        self._mirrored, self._color, self._smooth = mirrored, color, smooth
        person = None if profile is None else Profile.load(profile)
        self._bundle = opened = FaceBundle(BUILT_IN if bundle is None else bundle, backend)
        self._network: Runner | None
        landmarks, (self._network, self.precision) = opened.start(
            lambda: (opened.landmarks(), opened.gaze(person))
        )
        self.backend = opened.backend
        self._tracker: FaceTracker | None = FaceTracker(FaceFinder(landmarks))
        self._base_network: Callable[[], Runner] | None = None
        self._time_s, self._warned_of_shape = 0.0, False
        self._outputs = [each.name for each in opened.manifest.gaze.outputs]
        self._frame_size: tuple[int, int] | None = None
        self._lock = RLock()
        """A window's thread may learn and save while another streams."""
        self._take_setup(person)

    def __call__(self, frame: Image, time_s: float | None = None) -> list[Face]:
        """Track the next frame.

        Args:
            frame: (height, width, 3) `uint8`, of up to 80 megapixels.
            time_s: When it was captured, in seconds. Frames with no time are 1/30 s apart.

        Returns:
            The faces, nearest first. Empty when nobody is there.

        Raises:
            AlfaError: The frame or its time is not valid. The stream can go on.
        """
        with self._lock:
            return self._track(as_bgr(frame, self._color, self.mirrored), checked_time(time_s))

    def calibrate(
        self,
        frames: Photos,
        targets: Targets | None = None,
        *,
        at_camera: bool = False,
        on_progress: Callable[[float], object] | None = None,
        cancel: Event | None = None,
    ) -> Profile:
        """Fit one person afresh and, if the fit is kept, switch to them.

        It takes a second or two. The stream may go on meanwhile, on another thread.

        Args:
            frames: A folder, a video, or up to 1,000 paths or `uint8` arrays, each of one face.
                They are taken like the stream's: with its camera, colour order and mirroring.
            targets: The dot that each looks at, as (x, y) fractions of the screen from its top
                left: a list in their order, a mapping from file names, or the path of a CSV of
                `file,x,y`. With none, they look anywhere on the screen.
            at_camera: Whether they all look into the lens. That needs no targets and no screen.
            on_progress: Called on this thread with the share that is done, from 0 to 1.
            cancel: Set it from another thread to stop the fit at its next step.

        Returns:
            The profile. If its `report.kept` is false, the fit was rolled back and the stream is
            as it was.

        Raises:
            AlfaError: An input is missing or wrong, or the bundle is from version 0.1.0.
            Cancelled: `cancel` was set.
        """
        network, color, _ = self._for_a_fit()
        setup = Setup(camera=self.camera, screen=self.screen, mirrored=self.mirrored)
        progress = Progress(False, on_progress, cancel)
        profile = Fit(network, setup, at_camera).from_photos(frames, targets, color, progress)
        del network  # Its graphs would stay beside those that the switch loads.
        progress.update(1)
        if profile.report.kept:
            self.use_profile(profile)
        return profile

    def learn(self, point: Sequence[float] | None = None, time_s: float | None = None) -> bool:
        """Learn from where the nearest person is looking. It takes less time than a frame.

        What is learned is applied only while it foresees new clicks better than the start did.

        Args:
            point: The (x, y) of a click or a tap, in fractions of the screen from its top left.
                With none, they are looking somewhere on the screen; call that as often as you like.
            time_s: When, by the frames' clock, within the last two seconds. Defaults to the last
                frame.

        Returns:
            Whether it was used. It is not if no open eyes were seen then, if the point is off the
            screen or was not looked at, or, with no point, if the gaze has not moved.

        Raises:
            AlfaError: There is no screen, the point is not in fractions, or the bundle is from
                version 0.1.0.
        """
        with self._lock:
            self._check_can_personalise()
            if self.screen is None:
                raise AlfaError("learning needs the screen. Open FaceGaze with screen=.")
            return self._learning.learn(point, self.screen, checked_time(time_s), self._time_s)

    @property
    def profile(self) -> Profile:
        """The profile in use, with all that `learn` has added. Save it to go on from there.

        Until there is a fit or something is learned, it changes nothing and `report.kept` is false.
        """
        with self._lock:
            setup = Setup(
                camera=self.camera, screen=self.screen, mirrored=self.mirrored,
                frame_size=self._setup.frame_size or self._frame_size,
            )  # fmt: skip
            return self._learning.added_to(self._profile, setup)

    def use_profile(self, profile: Profile | PathLike | None) -> None:
        """Switch to another person, with no new export. What `learn` has added is dropped.

        Args:
            profile: A `Profile` or its file, or None for the bundle as it was exported.

        Raises:
            AlfaError: The profile is damaged, or of another model.
        """
        loaded = None if profile is None else Profile.load(profile)
        network, precision = self._bundle.gaze(loaded)
        with self._lock:
            mirrored, tracker = self.mirrored, self._open[0]
            self._network, self.precision = network, precision
            self._take_setup(loaded)
            tracker.restart_gaze()
            if self.mirrored != mirrored:
                tracker.reset()

    def camera_for(self, frame: Image) -> Camera:
        """The camera at the size of `frame`: the one given, the profile's, or an assumed one.

        Raises:
            AlfaError: The camera that was given has another aspect ratio.
        """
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
        """Forget the faces. Call it before a frame that does not follow the last."""
        with self._lock:
            self._open[0].reset()
            self._learning.forget_frames()

    def close(self) -> None:
        """Free the networks. Tracking another frame then raises `AlfaError`."""
        with self._lock:
            self._tracker = self._network = self._base_network = None
            self._learning.forget_frames()
            self._bundle.close()

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def _open(self) -> tuple[FaceTracker, Runner]:
        if self._tracker is None or self._network is None:
            raise AlfaError("this FaceGaze is closed. Open another.")
        return self._tracker, self._network

    def _check_can_personalise(self) -> None:
        _ = self._open, self._bundle.jacobian_graph()

    def _for_a_fit(self) -> tuple[BundleNetwork, Colour, tuple[bool, ...]]:
        """The base model, the frames' colour order, and the ways in which they may be mirrored."""
        self._check_can_personalise()
        mirrors = (self.mirrored,) if self._mirrored is not None else (False, True)
        return BundleNetwork(self._bundle), self._color, mirrors

    def _take_setup(self, profile: Profile | None) -> None:
        fitted = profile.setup if profile else self._bundle.manifest.setup
        self._setup = setup = fitted or Setup()
        # It is read now: the folder may be gone or replaced by the time that it is saved.
        self._profile = profile or self._bundle.exported_profile()
        self._personal = any(tensor.any() for tensor in self._profile.tensors.values())
        self._learning, self._warned_of_shape = Learning(self._personal), False
        if self._personal and not self._base_network:
            self._base_network = self._bundle.base_gaze()
        self.camera, self.screen = self._camera or setup.camera, self._screen or setup.screen
        self.mirrored = setup.mirrored if self._mirrored is None else self._mirrored
        if fitted:
            fitted.check(self.camera, self.screen, self.mirrored)

    @property
    def _is_personal(self) -> bool:
        return self._personal or self._learning.is_active

    def _track(self, image: Image, time_s: float | None) -> list[Face]:
        tracker, _ = self._open
        camera, self._frame_size = self.camera_for(image), (image.shape[1], image.shape[0])
        self._time_s = self._time_s + 1 / USUAL_FPS if time_s is None else time_s
        faces = [
            (t, head_pose(t.detection.landmarks, camera)) for t in tracker(image, self._time_s)
        ]
        faces.sort(key=lambda face: face[1].origin[2] * (_NEARER if face[0].nearest else 1))
        for number, (track, _) in enumerate(faces):
            if self._is_personal and track.nearest != (number == 0):
                track.gaze_filter = GazeFilter()
            track.nearest = number == 0
        return [self._face(image, camera, track, pose) for track, pose in faces]

    def _gaze(
        self, image: Image, camera: Camera, track: Track, pose: HeadPose
    ) -> tuple[Array, Array]:
        """The (pitch, yaw) and the origin of a face whose eyes are visible."""
        network = self._open[1]
        if self._base_network and self._personal and not track.nearest:
            network = self._base_network()
        patch = self._bundle.manifest.normalisation.patch(image, camera, pose)
        outputs = dict(zip(self._outputs, network(patch.image), strict=True))
        prediction, origin = outputs["angles"], patch.origin
        # An imported model knows nothing of blinks, and the landmarks see the eyes less sharply.
        closure = outputs["closure"].item() if "closure" in outputs else track.detection.shut
        if track.nearest and FEATURES in outputs:
            look = Look(self._time_s, patch, prediction, outputs[FEATURES])
            prediction = self._learning.corrected(look, usable=closure <= SURELY_SHUT)
        angles = to_angles(patch.direction_of(prediction))
        gaze_filter = track.gaze_filter(angles, origin, closure, self._time_s)
        return gaze_filter if self._smooth else (angles, origin)

    def _face(self, image: Image, camera: Camera, track: Track, pose: HeadPose) -> Face:
        detection = track.detection
        if visible := detection.eyes_visible:
            angles, origin = self._gaze(image, camera, track, pose)
            track.angles = angles
        else:
            angles = to_angles(-pose.rotation[:, 2]) if track.angles is None else track.angles
            origin, track.gaze_filter = pose.origin, GazeFilter()
        direction, (pitch, yaw) = to_direction(angles), angles.tolist()
        landmarks = detection.landmarks.copy()
        x, y = detection.crop.centre
        side = detection.crop.side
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
            confidence=detection.confidence,
            blinking=visible and track.gaze_filter.blinking,
            eyes_visible=visible,
            personal=self._is_personal and track.nearest,
            fixating=visible and track.gaze_filter.fixating,
            time_s=self._time_s,
        )
