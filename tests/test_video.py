"""Video as cameras, phones and browsers write it, from a file or an address; and the overlay."""

import base64
import csv
import os
import shutil
import sys
import time
from contextlib import suppress
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice
from threading import Event, Thread

import av
import cv2
import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from alfa_runtime import AlfaError, frames_of
from alfa_runtime.sources import open_source, open_video
from alfa_runtime.sources.video import video_facts
from samples import ROOT

VIDEOS = ROOT / "tests" / "videos"
TINY = ROOT / "tests" / "formats" / "1" / "ego-bundle"
MS = Fraction(1, 1000)
TIMES_MS = range(0, 2400, 40)


@pytest.fixture
def small(face):
    return cv2.resize(face, (160, 120))


def encoded(path, image, times_ms=TIMES_MS, codec="h264", sound_s=0, prepare=None, **opening):
    """The picture moves a pixel a frame."""
    with av.open(str(path), "w", **opening) as container:
        track = container.add_stream(codec, 25, {"g": "10", "b": "1M"})
        track.codec_context.height, track.codec_context.width = image.shape[:2]
        track.codec_context.thread_count = 1  # The same bytes each time.
        if path.suffix not in (".avi", ".mpg"):
            track.time_base = track.codec_context.time_base = MS
        sound = container.add_stream("mp2", 32000) if sound_s else None
        if prepare:
            prepare(track)
        for number, time_ms in enumerate(times_ms):
            frame = av.VideoFrame.from_ndarray(np.roll(image, number, 1).copy(), "bgr24")
            frame.pts, frame.time_base = time_ms, MS
            container.mux(track.encode(frame))
        container.mux(track.encode())
        if sound:
            silence = av.AudioFrame.from_ndarray(
                np.zeros((1, 32000 * sound_s), "i2"), "s16", "mono"
            )
            silence.sample_rate, silence.pts = 32000, 0
            container.mux(sound.encode(silence) + sound.encode())
    return path


def times_ms(frames):
    return [round(1000 * frame.time_s) for frame in frames]


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.mark.parametrize("name", ["browser.mp4", "browser.webm", "interlaced.mts"])
def test_a_whole_video_has_gaze_in_each_frame(alfa, bundle, name):
    ran = alfa("run", bundle, VIDEOS / name)
    assert (ran.status, "60 frames, 60 with gaze" in ran.err) == (0, True)
    assert len({row["yaw_deg"] for row in csv.DictReader(ran.out.splitlines())}) > 10


@pytest.mark.parametrize(
    ("name", "frames", "cause"), [("holed.mp4", 44, "damaged"), ("cut.mkv", 29, "is cut off")]
)
def test_what_a_damaged_video_holds_is_kept(alfa, tmp_path, name, frames, cause):
    out, overlay = tmp_path / "gaze.csv", tmp_path / "gaze.mp4"
    ran = alfa("run", TINY, VIDEOS / name, "--out", out, "--overlay", overlay)
    assert ran.status == 2
    assert cause in ran.err
    assert f"its {frames} frames is kept" in ran.err
    assert len(rows_of(out)) == len(list(frames_of(overlay))) == frames


CONTAINERS = [
    ("a.mp4", "h264", dict(options={"movflags": "faststart"})),
    ("a.mp4", "h264", dict(options={"movflags": "frag_keyframe+empty_moov"})),
    ("a.mkv", "h264", {}),
    ("a.webm", "libvpx", {}),
    ("a.avi", "h264", {}),
    ("a.avi", "mpeg4", {}),
    ("a.ts", "h264", {}),
]


@pytest.mark.parametrize(
    ("name", "codec", "opening", "damage"),
    [(*each, "hole") for each in CONTAINERS] + [(*each, "cut") for each in CONTAINERS[:-1]],
)
def test_damage_is_reported_in_every_container(tmp_path, face, name, codec, opening, damage):
    """A transport stream states no length, so one that is cut off is only shorter."""
    path = encoded(tmp_path / name, face, codec=codec, **opening)
    content, read = bytearray(path.read_bytes()), []
    start = len(content) // 2 + 50
    content[start:] = b"" if damage == "cut" else bytes(start // 4) + content[start + start // 4 :]
    path.write_bytes(content)
    with pytest.raises(AlfaError, match="cut off"):
        read.extend(frames_of(path))
    assert len(read) > 10


@pytest.mark.parametrize(
    ("name", "codec", "opening"), [*CONTAINERS, ("a.mpg", "mpeg2video", {}), ("a.h264", "h264", {})]
)
def test_times_are_true_from_any_frame_on(tmp_path, small, name, codec, opening):
    sound_s = 4 if name in ("a.mp4", "a.mkv", "a.ts") else 0
    path = encoded(tmp_path / name, small, codec=codec, sound_s=sound_s, **opening)
    frames = list(frames_of(path))
    assert times_ms(frames) == list(TIMES_MS)
    for first in (1, 25):
        later = list(open_video(path, first).frames)
        assert times_ms(later) == list(TIMES_MS[first:])
        np.testing.assert_array_equal(later[0].image, frames[first].image)


def test_joined_recordings_keep_their_shapes_and_time_goes_on(tmp_path, small):
    pieces = [encoded(tmp_path / "a.ts", each).read_bytes() for each in (small, np.rot90(small))]
    (tmp_path / "a.ts").write_bytes(b"".join(pieces))
    frames = list(frames_of(tmp_path / "a.ts"))
    assert [frame.image.shape[:2] for frame in frames] == [(120, 160)] * 60 + [(160, 120)] * 60
    assert times_ms(frames) == list(range(0, 4800, 40))


def test_oblong_pixels_become_square(tmp_path, small):
    def prepare(track):
        track.codec_context.sample_aspect_ratio = Fraction(4, 3)

    path = encoded(tmp_path / "a.mp4", cv2.resize(small, (120, 120)), [0], prepare=prepare)
    assert cv2.absdiff(next(frames_of(path)).image, small).mean() < 6


@pytest.mark.parametrize("flipped", [False, True])
@pytest.mark.parametrize("quarters", range(4))
def test_a_phone_video_is_upright_and_keeps_its_uneven_times(tmp_path, small, quarters, flipped):
    uneven, path = [0, 33, 67, 200, 400, 433], tmp_path / "é 写真 %d.MOV"
    stored = np.rot90(small[:, ::-1] if flipped else small, -quarters)

    def prepare(track):
        track.set_display_rotation(90 * quarters, hflip=flipped)

    frames = list(frames_of(encoded(path, stored, uneven, prepare=prepare, format="mov")))
    assert video_facts(path).size == (160, 120)
    assert times_ms(frames) == uneven
    assert cv2.absdiff(frames[0].image, small).mean() < 5


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
@pytest.mark.parametrize("name", [os.fsdecode(b"caf\xe9.mp4"), "rtsp:a.mp4"])
def test_a_files_name_is_only_a_name(video, face, tmp_path, monkeypatch, name):
    video([face]).rename(tmp_path / name)
    monkeypatch.chdir(tmp_path)
    assert len(list(frames_of(name))) == 1


@pytest.mark.parametrize("content", [b"", b"Dear diary,\n" * 500, bytes(5000)])
@pytest.mark.parametrize("name", ["a.txt", "a.mp4"])
def test_what_is_no_video_is_refused(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(AlfaError, match="not a video"):
        next(frames_of(tmp_path / name))


def test_a_video_is_refused_by_its_stated_size(video, face, monkeypatch):
    path = video([face])
    monkeypatch.setattr("alfa_runtime.sources.frame.LONGEST_SIDE_PX", 600)
    with pytest.raises(AlfaError, match=r"clip\.mp4, at 640 x 480, is too large"):
        open_source(path)


def test_without_pyav_a_video_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(AlfaError, match="pip install av"):
        open_source(VIDEOS / "browser.mp4")


PLAY = """async (text) => {
  const video = Object.assign(document.createElement("video"), { muted: true });
  video.src = `data:video/mp4;base64,${text}`;
  await video.play();
  return [video.duration, video.videoWidth];
}"""


def test_the_overlay_lasts_as_long_as_its_source_and_plays_in_a_browser(alfa, tmp_path):
    source, overlay = VIDEOS / "browser.webm", tmp_path / "gaze.mp4"
    assert alfa("run", TINY, source, "--overlay", overlay).status == 0
    assert times_ms(frames_of(overlay)) == times_ms(frames_of(source))
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        played = page.evaluate(PLAY, base64.b64encode(overlay.read_bytes()).decode())
    assert played == [pytest.approx(6.05, abs=0.1), 640]


@pytest.fixture
def address(small):
    """A server on loopback with a camera, a video and nothing else; and the camera's switch."""
    off = Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(404 if self.path.startswith("/gone") else 200)
            if self.path == "/a.webm":
                self.send_header("Content-Length", (VIDEOS / "browser.webm").stat().st_size)
            self.end_headers()
            if self.path == "/a.webm":
                self.wfile.write((VIDEOS / "browser.webm").read_bytes())
            jpeg = cv2.imencode(".jpg", small)[1].tobytes()
            head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg)
            with suppress(OSError):
                while self.path == "/camera" and not off.wait(0.01):
                    self.wfile.write(head + jpeg + b"\r\n")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever).start()
        yield f"127.0.0.1:{server.server_port}", off
        off.set()
        server.shutdown()


def test_an_address_is_a_live_camera(address, small):
    host, off = address
    frames = frames_of(f"HTTP://{host}/camera")
    *_, first = islice(frames, 3)
    time.sleep(1)
    assert next(frames).time_s - first.time_s > 0.5
    assert cv2.absdiff(first.image, small).mean() < 5
    off.set()
    with pytest.raises(AlfaError, match="stopped sending frames"):
        list(frames)


def test_an_address_of_a_whole_video_gives_all_of_it(address):
    expected = times_ms(frames_of(VIDEOS / "browser.webm"))
    assert times_ms(frames_of(f"http://{address[0]}/a.webm")) == expected


def test_a_wrong_address_shows_no_secret(alfa, address):
    ran = alfa("run", TINY, f"http://me:secret@{address[0]}/gone?token=secret")
    assert "/gone sends no video" in ran.err
    assert (ran.status, "secret" in ran.err) == (2, False)
