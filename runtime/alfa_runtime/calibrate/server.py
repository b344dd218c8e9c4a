"""Serves the page on loopback, and answers nobody but that page."""

import logging
import mimetypes
import secrets
import socket
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, TypeVar

import cv2
import numpy as np
from flask import Flask, Response, abort, jsonify, request
from pydantic import Field
from werkzeug.exceptions import HTTPException
from werkzeug.serving import make_server

from alfa_runtime.calibrate import screens
from alfa_runtime.calibrate.saving import Files
from alfa_runtime.calibrate.session import Session
from alfa_runtime.common.base import AlfaError, Image, Record
from alfa_runtime.common.progress import Cancelled
from alfa_runtime.face.calibration import FRESH_DOTS
from alfa_runtime.sources.live import size_for

LONGEST_PX = 1280
"""The page shrinks a frame that has a longer side."""

Sent = TypeVar("Sent", bound=Record)

_LOOPBACK = "127.0.0.1"
_MOST_JSON_BYTES = 1024
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class _Frame(Record):
    """The query that goes with a body of RGBA pixels, which need no decoder."""

    width: int = Field(ge=32, le=LONGEST_PX)
    height: int = Field(ge=32, le=LONGEST_PX)
    time_s: float


class _Click(Record):
    point: tuple[float, float]
    time_s: float


def calibrate(
    files: Files, bundle: Path, dots: int, port: int, on_ready: Callable[[str], object]
) -> str | None:
    """Serve the page until Save or Ctrl-C. `on_ready` is given its address.

    Returns the closing message, or None if nothing was saved.
    """
    with closing(Session(files, bundle, dots)) as session:
        server = Server(session, port)
        with suppress(KeyboardInterrupt):
            on_ready(server.url)
            server.serve()
    return session.closing


class Server:
    """The page's server. Port 0 takes any free one. `url` holds the token after its #."""

    def __init__(self, session: Session, port: int) -> None:
        try:
            listener = socket.create_server((_LOOPBACK, port))
        except OSError as error:
            raise AlfaError(f"port {port} is not free. Give another, or none.") from error
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say otherwise.
        app = Flask(__name__, static_folder="assets", static_url_path="")
        with listener:
            self._http = make_server(_LOOPBACK, port, app, threaded=True, fd=listener.fileno())
            host, token = f"{_LOOPBACK}:{listener.getsockname()[1]}", secrets.token_urlsafe()
        self.url = f"http://{host}/#{token}"
        _guard(app, host, token)
        _explain_errors(app)
        _route(app, session, self.stop)

    def serve(self) -> None:
        """Serve until the profile is saved, `stop` is called or Ctrl-C is pressed."""
        self._http.serve_forever()

    def stop(self) -> None:
        self._http.shutdown()


def _guard(app: Flask, host: str, token: str) -> None:
    app.config["MAX_CONTENT_LENGTH"] = 4 * LONGEST_PX**2

    @app.before_request
    def admit() -> None:
        """The page's own files hold no secret. All else is a POST, and needs the token."""
        headers = request.headers
        from_page = headers.get("Origin") == f"http://{host}" and secrets.compare_digest(
            headers.get("X-Token", "").encode(), token.encode()
        )
        if headers.get("Host") != host or not (request.method == "GET" or from_page):
            abort(403, "This address is not the one that alfa calibrate printed. Open that one.")

    @app.after_request
    def confine(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response


def _explain_errors(app: Flask) -> None:
    app.register_error_handler(HTTPException, lambda e: ({"error": e.description}, e.code))
    app.register_error_handler(AlfaError, lambda e: ({"error": str(e)}, 400))
    app.register_error_handler(Cancelled, lambda _: ({"error": "alfa calibrate has ended."}, 503))
    app.register_error_handler(
        OSError, lambda e: ({"error": f"{e}. Check the folder and the space on the disk."}, 500)
    )


def _route(app: Flask, session: Session, stop: Callable[[], None]) -> None:
    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.post("/plan")
    def plan() -> dict[str, Any]:
        out = session.files.out
        return {
            "dots": len(session.dots),
            "fresh_dots": FRESH_DOTS,
            "frame_size": size_for(session.camera),
            "longest_px": LONGEST_PX,
            "inches": (screens.LEAST_INCHES, screens.MOST_INCHES),
            "screen": session.given_screen and session.given_screen.model_dump(),
            "out": str(out),
            "replaces": out.exists(),
        }

    @app.post("/diagonal")
    def diagonal() -> dict[str, Any]:
        return {"inches": screens.diagonal_in(_sent(screens.Display))}

    @app.post("/start")
    def start() -> dict[str, Any]:
        if screen := session.given_screen:
            screens.check_shape(screen, _sent(screens.Display))
        else:
            screen = _sent(screens.ScreenForm).screen()
        with session.turn():
            session.start(screen)
            return {"attempt": session.attempt}

    @app.post("/sight")
    def sight() -> dict[str, Any]:
        frame, _ = _frame()
        with session.turn():
            return {"sight": session.sight(frame)}

    @app.post("/resume")
    def resume() -> dict[str, Any]:
        with session.turn(_attempt()):
            return session.resume()

    @app.post("/feed")
    def feed() -> dict[str, Any]:
        frame, time_s = _frame()
        with session.turn(_attempt()):
            return session.feed(frame, time_s)

    @app.post("/finish")
    def finish() -> dict[str, Any]:
        with session.turn(_attempt()):
            return session.finish()

    @app.post("/progress")
    def progress() -> dict[str, Any]:
        return {"share": session.progress}

    @app.post("/point")
    def point() -> dict[str, Any]:
        frame, time_s = _frame()
        with session.turn(_attempt()):
            return session.point(frame, time_s)

    @app.post("/click")
    def click() -> dict[str, Any]:
        sent = _sent(_Click, "the click")
        with session.turn(_attempt()):
            return {"used": session.click(sent.point, sent.time_s)}

    @app.post("/save")
    def save() -> Response:
        with session.turn(_attempt()):
            response = jsonify(closing=session.save())
        response.call_on_close(stop)
        return response


def _attempt() -> int:
    return request.headers.get("X-Attempt", 0, int)


def _sent(kind: type[Sent], name: str = "the screen") -> Sent:
    request.max_content_length = _MOST_JSON_BYTES
    return kind.parse(request.get_data(), name, "Start over, and correct it.")


def _frame() -> tuple[Image, float]:
    said, body = _Frame.parse(request.args.to_dict(), "the frame", "Reload."), request.get_data()
    if len(body) != said.height * said.width * 4:
        raise AlfaError("the frame is not of the size that it says. Reload the page.")
    pixels = np.frombuffer(body, np.uint8).reshape(said.height, said.width, 4)
    return cv2.cvtColor(pixels, cv2.COLOR_RGBA2BGR), said.time_s
