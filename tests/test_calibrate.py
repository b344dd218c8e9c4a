"""`alfa calibrate`: its screen, its files, its guards, and its page in Chromium.

Set ALFA_SHOTS to a folder to keep a screenshot of each stage.
"""

import base64
import http.client
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from threading import Thread
from urllib.parse import urlsplit

import cv2
import numpy as np
import psutil
import pytest
import screeninfo
from playwright.sync_api import expect, sync_playwright

from alfa_runtime import AlfaError, FaceGaze, Profile, Screen
from alfa_runtime.calibrate import screens
from alfa_runtime.calibrate.saving import Files
from alfa_runtime.calibrate.server import LONGEST_PX, Server
from alfa_runtime.calibrate.session import Session
from alfa_runtime.face.bundle import BUILT_IN
from alfa_runtime.face.calibration import FRAMES_PER_DOT
from alfa_sdk import Cancelled
from alfa_sdk.data.faces.folder import labelled_photos
from samples import CALIBRATION, CAMERA, ROOT, SCREEN, TEST

LAPTOP = screens.Display(width=1280, height=800, scale=1.5)
LOOKING = {photo.target: photo for each in (CALIBRATION, TEST) for photo in labelled_photos(each)}
VIDEO_LOOKS_AT = (0.85, 0.2)
PATIENCE_MS = 120_000

posix = pytest.mark.skipif(os.name != "posix", reason="it sends signals, or reads sh's quoting")
expect.set_options(timeout=PATIENCE_MS)


@pytest.mark.parametrize(
    ("monitors", "inches"),
    [
        ([(1920, 1200, 344, 215)], 16.0),
        ([(1280, 800, 344, 215)], 16.0),
        ([(2560, 1440, 597, 336), (1920, 1200, 344, 215)], 16.0),
        ([(1920, 1200, 518, 324), (1920, 1200, 344, 215)], None),
        ([(2560, 1440, 597, 336)], None),
        ([(1920, 1200, None, None)], None),
        ([(1920, 1200, 16, 10)], None),
        ([(1920, 1200, 160, 100)], None),
        ([(1920, 1200, 344, 344)], None),
        ([(1920, 1200, 508, 318)], None),
    ],
)
def test_a_monitors_size_is_believed_only_if_it_is_likely(monkeypatch, monitors, inches):
    found = [screeninfo.Monitor(0, 0, *each) for each in monitors]
    monkeypatch.setattr(screeninfo, "get_monitors", lambda: found)
    assert screens.diagonal_in(LAPTOP) == inches


@pytest.mark.parametrize(
    ("x", "y", "mm"), [(0.5, 0, (172, -8)), (0, 1, (0, 223)), (1, 0.5, (352, 107.5))]
)
def test_answers_make_a_screen(x, y, mm):
    answers = screens.ScreenForm(
        display=LAPTOP, diagonal_in=15.971, camera_x=x, camera_y=y, gap_mm=8
    )
    place = dict(camera_x_mm=mm[0], camera_y_mm=mm[1])
    assert answers.screen() == Screen.load(SCREEN).model_copy(update=place)


@pytest.mark.parametrize(
    ("display", "pixels"),
    [
        ((1707, 960, 1.5), (2560, 1440)),
        ((1707, 960, 1.5 * 1708 / 1707), (2560, 1440)),
        ((1093, 615, 1.25), (1366, 768)),
        ((1646, 1029, 1.75), (2880, 1800)),
        ((1366, 769, 1), (1366, 769)),
        ((1512, 982, 2), (3024, 1964)),
    ],
)
def test_a_scaled_screen_has_its_true_pixels(display, pixels):
    display = screens.Display(**dict(zip(("width", "height", "scale"), display, strict=True)))
    answers = screens.ScreenForm(
        display=display, diagonal_in=15, camera_x=0.5, camera_y=0, gap_mm=8
    )
    assert (answers.screen().width_px, answers.screen().height_px) == pixels


@pytest.mark.parametrize(
    ("out", "cause"),
    [("notes.txt", "would be lost"), ("notes.alfa", "no profile"), ("notes.txt/a", "nothing")],
)
def test_a_bad_out_is_refused_before_the_work(alfa, tmp_path, out, cause):
    for name in ("notes.txt", "notes.alfa"):
        (tmp_path / name).write_text("mine")
    assert alfa("calibrate", "--no-browser", "--out", tmp_path / out).refused(cause)


@posix
def test_saving_replaces_no_screen(profile, tmp_path):
    files, screen = Files(tmp_path / "my gaze; ls.alfa"), Screen.load(SCREEN)
    (tmp_path / "screen.json").write_text("mine")
    for _ in range(2):
        saved, _, run, _ = files.save(profile).splitlines()
    run = shlex.split(run)
    assert (tmp_path / "screen.json").read_text() == "mine"
    assert Profile.load(run[run.index("--profile") + 1]).report == profile.report
    assert "screen-2.json" in saved
    assert Screen.load(tmp_path / "screen-2.json") == screen


def test_calibrating_again_corrects_the_screen_unless_another_profile_has_it(profile, tmp_path):
    right = Screen.load(SCREEN)
    wrong = right.model_copy(update={"width_mm": 400})
    other = replace(profile, setup=profile.setup.model_copy(update={"screen": wrong}))
    for screen, fitted in (wrong, other), (right, profile):
        Files(tmp_path / "me.alfa").save(fitted)
        assert Screen.load(tmp_path / "screen.json") == screen
    Files(tmp_path / "you.alfa").save(other)
    assert Screen.load(tmp_path / "screen.json") == right


def test_a_model_file_is_exported_for_the_page_and_then_removed(alfa, monkeypatch):
    served = []
    monkeypatch.setattr(
        "alfa_runtime.calibrate.server.calibrate",
        lambda files, bundle, dots, *_: served.append(Session(files, bundle, dots)) or "Saved.",
    )
    model = ROOT / "tests" / "formats" / "1" / "face.safetensors"
    assert alfa("calibrate", "--model", model, "--dots", 9).out == "Saved.\n"
    assert (len(served[0].dots), served[0]._bundle.exists()) == (9, False)
    assert alfa("calibrate", "--dots", 7).refused("5, 9 or 13")
    assert alfa("calibrate", "--bundle", model.with_name("face-bundle")).refused("Export it again")


@pytest.fixture
def session(tmp_path):
    files = Files(tmp_path / "me.alfa", camera=CAMERA, screen=SCREEN)
    with closing(Session(files, BUILT_IN)) as session:
        yield session


@pytest.fixture
def server(session):
    server = Server(session, 0)
    thread = Thread(target=server.serve)
    thread.start()
    yield server
    server.stop()
    thread.join()


def ask(url, path, body=b"", method="POST", **changes):
    """As the page asks, but for `changes` to its headers. None leaves one out."""
    address = urlsplit(url)
    headers = {"Origin": f"http://{address.netloc}", "X-Token": address.fragment}
    headers |= {name.replace("_", "-"): value for name, value in changes.items()}
    with closing(http.client.HTTPConnection(address.netloc)) as connection:
        connection.request(method, path, body, {k: v for k, v in headers.items() if v is not None})
        response = connection.getresponse()
        return response.status, response.read().decode(), response.headers


def test_only_the_page_is_answered(server):
    port = urlsplit(server.url).port
    listening = [each.laddr for each in psutil.Process().net_connections() if not each.raddr]
    assert [ip for ip, each in listening if each == port] == ["127.0.0.1"]
    assert ask(server.url, "/plan")[0] == 200
    for change in (
        dict(X_Token=None), dict(X_Token="wrong"), dict(X_Token="é"), dict(Origin=None),
        dict(Origin="null"), dict(Origin="http://127.0.0.1"), dict(Host=f"other.invalid:{port}"),
        dict(method="OPTIONS", X_Token=None),
    ):  # fmt: skip
        status, _, headers = ask(server.url, "/plan", **change)
        assert (status, headers["Access-Control-Allow-Origin"]) == (403, None)
    assert ask(server.url, "/", method="GET", Host="other.invalid")[0] == 403
    for path in ("/plan", "/save", "/../server.py"):
        assert ask(server.url, path, method="GET")[0] == 404
    status, text, headers = ask(server.url, "/", method="GET", X_Token=None, Origin=None)
    assert status == 200
    assert urlsplit(server.url).fragment not in text
    assert headers["Content-Security-Policy"].startswith("default-src 'none'")


def test_bad_requests_are_refused(server, session):
    pixels, size = bytes(64 * 64 * 4), "?width=64&height=64&time_s=0"
    too_long = str(4 * LONGEST_PX**2 + 1)
    assert ask(server.url, "/sight" + size, Content_Length=too_long)[0] == 413
    assert ask(server.url, "/start", bytes(2000))[0] == 413
    for path, body, cause in (
        ("/sight" + size, pixels[4:], "not of the size"),
        ("/sight?width=9000&height=64&time_s=0", pixels, "width"),
        ("/sight" + size, pixels, "another shape"),
        ("/feed" + size, pixels, "no calibration has begun"),
        ("/click", b"{}", "the click is not valid"),
        ("/start", b"{", "not valid"),
        ("/start", json.dumps(dict(width=1920, height=1080, scale=1)), "another shape"),
        ("/finish", b"", "no calibration has begun"),
        ("/save", b"", "no fit"),
    ):
        status, text, _ = ask(server.url, path, body)
        assert (status, cause in text) == (400, True), text
    with pytest.raises(AlfaError, match="not free"):
        Server(session, urlsplit(server.url).port)


def look_at_the_dots(session):
    state, time_s = session.resume(), 0
    while not state["done"]:
        state = session.feed(LOOKING[state["point"]].read(), time_s := time_s + 1)


def test_a_tab_cannot_save_another_tabs_fit(server, session):
    display = LAPTOP.model_dump_json()
    first, second = (json.loads(ask(server.url, "/start", display)[1])["attempt"] for _ in "12")
    look_at_the_dots(session)
    assert json.loads(ask(server.url, "/finish", X_Attempt=second)[1])["kept"]
    assert "another tab" in ask(server.url, "/save", X_Attempt=first)[1]
    assert not session.files.out.exists()
    assert ask(server.url, "/save", X_Attempt=second)[0] == 200


def test_closing_cancels_a_fit(session):
    session.start(session.given_screen)
    look_at_the_dots(session)

    def fit():
        with session.turn():
            session.finish()

    with ThreadPoolExecutor() as pool:
        fitting = pool.submit(fit)
        while not (session.progress or fitting.done()):
            time.sleep(0.01)
        session.close()
    assert isinstance(fitting.exception(), Cancelled)
    assert 0 < session.progress < 1


@pytest.fixture
def command(tmp_path):
    """The real command, at work in `desk` with its temporary files in `temp`; and its address."""
    for name in ("desk", "temp"):
        (tmp_path / name).mkdir()
    ignored = signal.SIGINT, signal.SIGHUP
    with subprocess.Popen(
        [sys.executable, "-m", "alfa_runtime", "calibrate", "--no-browser"],
        cwd=tmp_path / "desk", env=os.environ | {"TMPDIR": str(tmp_path / "temp")}, text=True,
        stdout=subprocess.PIPE, stderr=subprocess.PIPE,
        # A shell's background job ignores Ctrl-C, and so would its children.
        preexec_fn=lambda: [signal.signal(each, signal.SIG_DFL) for each in ignored],
    ) as process:  # fmt: skip
        yield process, process.stderr.readline().split()[-1]
        process.send_signal(signal.SIGINT)


@posix
@pytest.mark.parametrize("end", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_leaves_nothing(command, tmp_path, end):
    process, url = command
    assert ask(url, "/plan")[0] == 200
    process.send_signal(signal.Signals[end])
    assert process.wait() == 128 + signal.Signals[end]
    said = ["Stopped. Nothing was saved."] if end == "SIGINT" else []
    assert process.stderr.read().splitlines()[1:] == said
    assert not [*tmp_path.glob("desk/*"), *tmp_path.glob("temp/alfa-*")]


# The fake camera's video has one gaze. So that the person follows the dots however slow the
# machine is, a frame that the page takes while a dot shows is swapped for the photo that looks at
# the dot's measured place on the screen. `mishaps` names what comes before those.
FOLLOW_THE_DOT = """async (photos) => {
  for (const [name, text] of Object.entries(photos)) {
    const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
    photos[name] = await createImageBitmap(new Blob([bytes]));
  }
  window.mishaps = [];
  const pen = OffscreenCanvasRenderingContext2D.prototype, draw = pen.drawImage;
  pen.drawImage = function (video, ...place) {
    const { x, y, width } = document.querySelector("#dot").getBoundingClientRect();
    const top = screen.height - innerHeight;
    const dot = [(x + width / 2) / screen.width, (top + y + width / 2) / screen.height];
    const name = dot.map((share) => share.toFixed(2)).join();
    if (width && mishaps[0] === "escape" && mishaps.shift()) document.exitFullscreen();
    draw.call(this, width ? photos[mishaps.shift() ?? name] : video, ...place);
  };
}"""


# Playwright would copy every frame out of the browser as text, which is slow.
HIDE_BODIES = """
const send = fetch;
window.fetch = (path, wish) => send(path, { ...wish, body: new Blob([wish.body ?? ""]) });
"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    video = tmp_path_factory.mktemp("camera") / "face.y4m"
    frame = cv2.cvtColor(LOOKING[VIDEO_LOOKS_AT].read(), cv2.COLOR_BGR2YUV_I420).tobytes()
    video.write_bytes(b"YUV4MPEG2 W640 H480 F5:1 Ip A1:1 C420jpeg\n" + (b"FRAME\n" + frame) * 3)
    flags = """--disable-gpu --disable-quic --no-first-run --disable-background-networking
        --disable-component-update --disable-sync --use-fake-device-for-media-stream
        --use-fake-ui-for-media-stream""".split()  # noqa: SIM905
    with sync_playwright() as playwright:
        flags.append(f"--use-file-for-fake-video-capture={video}")
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


class User:
    """At a high-DPI screen, of which the page gets `height` pixels."""

    def __init__(self, browser, url, height=LAPTOP.height, script=""):
        self.page = browser.new_page(
            screen=dict(width=LAPTOP.width, height=LAPTOP.height),
            viewport=dict(width=LAPTOP.width, height=height),
            device_scale_factor=LAPTOP.scale,
        )
        self.errors = []
        self.page.on("pageerror", self.errors.append)
        self.page.set_default_timeout(PATIENCE_MS)
        self.page.add_init_script(HIDE_BODIES + script)
        self.page.goto(url)

    def follow_dots(self, **mishaps):
        frames = {f"{x:.2f},{y:.2f}": photo.read() for (x, y), photo in LOOKING.items()} | mishaps
        photos = {
            n: base64.b64encode(cv2.imencode(".jpg", f)[1]).decode() for n, f in frames.items()
        }
        self.page.evaluate(FOLLOW_THE_DOT, photos)

    def press(self, label):
        self.page.get_by_role("button", name=label).click()

    def sees(self, text, shot):
        expect(self.page.locator("section:visible")).to_contain_text(text)
        self.shoot(shot)

    def shoot(self, name):
        if folder := os.environ.get("ALFA_SHOTS"):
            self.page.screenshot(path=Path(folder, f"{name}.png"), scale="css")

    def close(self):
        self.page.close()
        assert not self.errors


@posix
def test_from_the_first_dot_to_a_saved_profile(browser, command, tmp_path, wall):
    process, url = command
    with closing(User(browser, url, height=LAPTOP.height - 30)) as user:  # Under a notch.
        page = user.page
        pair = np.hstack([LOOKING[0.5, 0.5].read()[:, 160:480]] * 2)
        user.follow_dots(wall=wall, pair=pair)
        page.get_by_label("Screen diagonal").fill("40.6")
        user.sees("One face found", "1-setup")
        user.press("Start in full screen")
        user.shoot("1-centimetres")
        user.press("40.6 cm (16 inches)")
        user.sees("5 fit the model", "2-ready")
        page.evaluate("mishaps.push('wall', 'pair', 'escape')")
        user.press("Begin")
        user.sees("Paused", "3-paused")
        resumed = time.monotonic()
        user.press("Go on in full screen")
        page.locator("#dot").wait_for()
        assert time.monotonic() - resumed > 4  # The browser's own notice has gone by then.
        user.shoot("4-dot")
        page.locator("#working progress").wait_for()
        user.shoot("5-fitting")
        user.sees("Your error is", "7-result")
        words = page.locator("#result").inner_text()
        after, before = map(float, re.findall(r"([\d.]+)°", words))
        assert after < min(3, before)
        assert 0 < int(re.search(r"(\d+) mm", words)[1]) < 30

        # The rest is the fake camera's own video, which a mirror would send to the other side.
        for _ in range(2):
            page.keyboard.press("Enter")
            page.locator("#live button").first.wait_for()
        page.locator("#pointer").wait_for()
        user.sees("follows your gaze", "8-pointer")
        box = page.locator("#pointer").bounding_box()
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2 + 30
        assert (x / LAPTOP.width, y / LAPTOP.height) == pytest.approx(VIDEO_LOOKS_AT, abs=0.1)
        near = np.array([0.78, 0.3])
        for _ in range(8):
            with page.expect_response(lambda answer: answer.url.endswith("click") and answer.ok):
                page.mouse.click(near[0] * LAPTOP.width, near[1] * LAPTOP.height - 30)
        user.press("Save")
        user.sees("python -m alfa_runtime run embedded 0 --profile me.alfa", "9-saved")

    assert process.wait() == 0
    assert "run embedded 0" in process.stdout.read()
    assert process.stderr.read().splitlines()[1:] == []
    desk = tmp_path / "desk"
    assert sorted(path.name for path in desk.iterdir()) == ["me.alfa", "screen.json"]
    assert not list(tmp_path.glob("temp/alfa-*"))
    saved, screen = Profile.load(desk / "me.alfa"), Screen.load(desk / "screen.json")
    assert screen.model_dump() == pytest.approx(Screen.load(SCREEN).model_dump(), abs=1)
    assert saved.setup.screen == screen
    report = saved.report
    assert (report.kept, report.dots, report.photos) == (True, 5, 5 * FRAMES_PER_DOT)
    (face,) = FaceGaze(profile=saved)(LOOKING[VIDEO_LOOKS_AT].read())
    assert face.screen_point == pytest.approx(near, abs=0.05)


# Chromium's flag always grants the camera, so the refusals are staged.
REFUSE_THE_CAMERA_TWICE = """
const names = ["NotAllowedError", "NotFoundError"], devices = navigator.mediaDevices;
const open = devices.getUserMedia.bind(devices);
devices.getUserMedia = (wish) =>
  names.length ? Promise.reject(new DOMException("", names.shift())) : open(wish);
"""
HURRY = """
const [wait, animate] = [setTimeout, Element.prototype.animate];
window.setTimeout = (wake, ms) => wait(wake, ms / 10);
Element.prototype.animate = function (frames) { return animate.call(this, frames, 1); };
// Each frame is a second after the last, so a dot takes one to settle and then its four.
const hurried = fetch;
let seconds = 0;
window.fetch = (path, wish) =>
  hurried(path.replace(/time_s=.*/, `time_s=${(seconds += path.startsWith("feed"))}`), wish);
"""


def test_a_dot_that_was_not_looked_at_is_shown_again(browser, server, session):
    with closing(User(browser, server.url, script=HURRY)) as user:
        user.follow_dots()
        user.press("Start in full screen")
        user.page.evaluate("mishaps.push(...Array(5).fill('0.90,0.10'))")
        user.press("Begin")
        user.sees("That is good", "shown-again")
        with session.turn():
            assert session.finish()["photos"] == 5 * FRAMES_PER_DOT
        user.press("Measure again")
        user.page.locator("#dot").wait_for()
        user.sees("That is good", "measured-again")

        user.press("Start over")
        user.shoot("start-over")
        user.press("Keep the fit")
        assert ask(server.url, "/finish", X_Attempt=session.attempt)[0] == 200
        user.press("Start over")
        user.press("Discard the fit")
        user.sees("Calibrate your gaze", "started-over")


def test_each_fault_says_what_to_do(browser, server, session, wall):
    with closing(User(browser, server.url, script=REFUSE_THE_CAMERA_TWICE + HURRY)) as user:
        user.follow_dots(wall=wall)
        for cause in ("The camera is blocked", "No camera was found"):
            user.sees(cause, "fault-camera")
            expect(user.page.locator("#start")).to_be_disabled()
            user.press("Try the camera again")
        user.press("Start in full screen")
        user.page.evaluate("mishaps.push(...Array(26).fill('wall'))")
        user.press("Begin")
        user.sees("No face found", "fault-nobody")
        user.page.evaluate("document.querySelector('video').srcObject.getTracks()[0].stop()")
        user.page.evaluate("mishaps.push(...Array(40).fill('0.10,0.10'))")
        user.press("Try again")
        user.sees("The fit was rolled back", "fault-rolled-back")
        assert "no fit has been kept" in ask(server.url, "/save", X_Attempt=session.attempt)[1]
        user.press("Start over")
        user.sees("344 × 215 mm", "given-screen")  # noqa: RUF001
        server.stop()
        user.sees("The server does not answer", "fault-server")
    assert not session.files.out.exists()
