"""Video from a file or an address, through PyAV: each frame at its true time and shape."""

import ssl
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from alfa_runtime.common.base import AlfaError, Image, needs
from alfa_runtime.sources.frame import (
    STALL_S,
    USUAL_FPS,
    Frame,
    Frames,
    FramesLost,
    Source,
    check_size,
)

if TYPE_CHECKING:
    from av import Packet, VideoFrame

_INDEXED = {"mov", "matroska", "avi", "flv", "asf"}
"""The containers that state their length, and in which a seek is exact. MP4 and WebM are among
them, as mov and matroska."""
_SHORT_FRAMES, _SHORT_S = 2.5, 0.25
"""A file that ends within either of its stated length is whole: headers are rounded."""
_MOST_OVERHEAD_BYTES = 1000
"""Between two packets, or after the last."""


@dataclass(frozen=True)
class VideoFacts:
    frames: int
    """As the header states or implies it; 0 if it does neither."""
    fps: float
    size: tuple[int, int]


def pyav() -> Any:
    """Import PyAV, which a device that takes only a camera's frames can go without."""
    with needs("av", "video"):
        import av
    return av


def video_facts(path: Path) -> VideoFacts:
    video = Video(path)
    with closing(video.frames()) as frames:
        height, width = next(frames).image.shape[:2]
    return VideoFacts(video.length or 0, video.fps, (width, height))


def open_video(path: Path, first: int = 0) -> Source:
    """Open a video from frame `first`. At a variable rate that position is approximate."""
    video = Video(path)
    return Source(video.frames(first), video.length, video.fps)


class Video:
    """One pass over a file or, given a string, over an address. Errors call it `name`."""

    def __init__(self, place: Path | str, name: str | None = None) -> None:
        av, self._name = pyav(), name or str(place)
        if isinstance(place, Path):
            # With the prefix, no file's name is taken for an address, and no playlist fetches one.
            self._cure = "Copy or record it again."
            place, options, timeout_s = f"file:{place}", {}, None
            self._refusal = f"{self._name} is cut off, or is not a video. {self._cure}"
        else:
            self._cure, timeout_s = "Check the address, and that the camera is on.", STALL_S
            options = _options_for(place.partition(":")[0])
            self._refusal = f"{self._name} sends no video. {self._cure}"
        try:
            self._file = file = av.open(place, container_options=options, timeout=timeout_s)
        except av.FFmpegError as error:
            # Its message would show a password that is part of the address.
            raise AlfaError(f"{self._refusal} ({error.strerror})") from None
        self._stream = stream = file.streams.best("video")
        self._format = file.format.name.split(",")[0]
        # FFmpeg would show a text file as a terminal's output.
        if stream is None or stream.codec_context is None or self._format == "tty":
            file.close()
            raise AlfaError(self._refusal)
        self._decoder = decoder = stream.codec_context
        check_size(decoder.width, decoder.height, self._name)

        rates = (float(rate or 0) for rate in (stream.average_rate, stream.guessed_rate))
        self.fps = next((rate for rate in rates if 0 < rate < 1000), USUAL_FPS)
        self._stated_s = (file.duration or 0) / av.time_base
        if self._format == "avi":  # FFmpeg shortens the duration of one that is cut off.
            self._stated_s = float(stream.frames * stream.time_base)
        own_s = float(stream.duration * stream.time_base) if stream.duration else self._stated_s
        self.length = round(own_s * self.fps) or None
        """In frames, if it is stated."""
        self.live = not file.size or file.size < 0
        # Threads that each take a frame would make a live stream lag.
        decoder.thread_type = "SLICE" if self.live else "AUTO"
        self._damage: str | None = None
        self._time_s = 0.0

    def frames(self, first: int = 0) -> Frames:
        """Yield the frames from number `first`, then raise FramesLost if any were damaged."""
        av, stream, given = pyav(), self._stream, 0
        converter, earliest_s = av.video.reformatter.VideoReformatter(), (first - 0.5) / self.fps
        with self._file:
            start_s = None
            if first and self._format in _INDEXED:
                start_s = next(map(self._stamp_s, self._decoded()), None)
            if start_s is not None:
                self._file.seek(int((start_s + earliest_s) / stream.time_base), stream=stream)
            for frame, time_s in self._timed(self._decoded(), start_s):
                self._time_s = time_s
                if time_s >= earliest_s:
                    check_size(frame.width, frame.height, self._name)
                    image = converter.reformat(frame, format="bgr24").to_ndarray()
                    given += 1
                    yield Frame(_as_shown(image, frame, stream.sample_aspect_ratio), time_s)
        if not (given or first):
            raise AlfaError(self._refusal)
        if self._damage:
            raise FramesLost(f"{self._name} {self._damage}. {self._cure}")

    def _decoded(self) -> Iterator["VideoFrame"]:
        """Decode the packets, noting damage. Errors before the first key frame do not count."""
        av, begun = pyav(), False
        for packet in self._packets():
            begun = begun or packet is None or packet.is_keyframe
            try:
                frames = self._decoder.decode(packet)
                whole = not any(frame.is_corrupt for frame in frames)
            except av.FFmpegError:
                frames, whole = [], False
            if begun and not whole:
                self._note_damage()
            yield from frames

    def _packets(self) -> Iterator["Packet[Any] | None"]:
        """The picture's packets, and then None to empty the decoder.

        The sound's count toward the file's length, since it may outlast the picture.
        """
        av, end_s, end_byte, pictures, flagged = pyav(), 0.0, 0, 0, False
        try:
            for packet in self._file.demux():
                if not packet.size:
                    continue
                start = packet.dts if packet.pts is None else packet.pts
                start_s = float((start or 0) * packet.time_base)
                gap = end_byte > 0 and start_s > end_s + 1 / self.fps
                if self._format == "mpegts":  # It flags a packet where two pieces were joined too.
                    lost, flagged = flagged and gap, packet.is_corrupt
                elif self._format == "matroska":  # It passes over a hole, and flags nothing.
                    lost = gap and (packet.pos or 0) - end_byte > _MOST_OVERHEAD_BYTES
                else:
                    lost = packet.is_corrupt
                if lost:
                    self._note_damage()
                end_byte = max(end_byte, (packet.pos or 0) + packet.size)
                end_s = max(end_s, start_s + float((packet.duration or 0) * packet.time_base))
                if packet.stream.index == self._stream.index:
                    pictures += 1
                    yield packet
        except av.FFmpegError:
            self._note_damage()
        yield None
        # An MP4 in fragments has no index of them, and seems to end at one that has no header.
        in_fragments = self._format == "mov" and pictures > self._stream.frames
        if in_fragments and end_byte + _MOST_OVERHEAD_BYTES < 0.98 * (self._file.size or 0):
            self._note_damage()
        slack_s = max(_SHORT_FRAMES / self.fps, _SHORT_S)
        if self._format in _INDEXED and end_s < self._stated_s - slack_s:
            self._damage = f"is cut off: it holds {end_s:.1f} s of its {self._stated_s:.1f}"

    def _note_damage(self) -> None:
        self._damage = self._damage or f"is damaged or cut off, from about {self._time_s:.1f} s"

    def _timed(
        self, frames: Iterator["VideoFrame"], start_s: float | None
    ) -> Iterator[tuple["VideoFrame", float]]:
        """Give each frame a rising time, counted from `start_s` or else from the first frame.

        A frame with no time follows at the usual rate. So does one whose clock has gone back, as
        where two recordings were joined.
        """
        last_s = -1 / self.fps
        for frame in frames:
            time_s = last_s + 1 / self.fps
            if (stamp_s := self._stamp_s(frame)) is not None:
                if start_s is None or stamp_s - start_s < last_s - 1 / self.fps:
                    start_s = stamp_s - time_s
                time_s = max(stamp_s - start_s, last_s + 1e-4)
            last_s = time_s
            yield frame, time_s

    def _stamp_s(self, frame: "VideoFrame") -> float | None:
        """A frame's timestamp. AVI stores only times of decoding, not of display."""
        stamp = frame.dts if self._format == "avi" or frame.pts is None else frame.pts
        return None if stamp is None else float(stamp * self._stream.time_base)


def _options_for(scheme: str) -> dict[str, str]:
    options = {"analyzeduration": "500000"}  # Microseconds; by default it waits for five seconds.
    if scheme.startswith("rtsp"):
        options["rtsp_flags"] = "prefer_tcp"
    if scheme.endswith("s"):
        options["tls_verify"] = "1"
        if trusted := ssl.get_default_verify_paths().cafile:
            options["ca_file"] = trusted
    return options


def _as_shown(image: Image, frame: "VideoFrame", pixel_shape: Any) -> Image:
    """Make the pixels square, and apply the file's rotation or flip, as a player does."""
    height, width = image.shape[:2]
    if (shown := round(width * (pixel_shape or 1))) != width:
        check_size(shown, height, "a frame")
        image = cv2.resize(image, (max(shown, 1), height), interpolation=cv2.INTER_CUBIC)
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:
        across, b, _, c, down, *_ = np.frombuffer(bytes(matrix), np.int32).tolist()
        if abs(b) > abs(across):
            image, across, down = cv2.transpose(image), c, b
        if across < 0 or down < 0:
            image = cv2.flip(image, -1 if max(across, down) < 0 else int(across < 0))
    return np.ascontiguousarray(image)
