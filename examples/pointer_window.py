"""Usage: python examples/pointer_window.py --screen screen.json [--camera F] [--profile me.alfa]

A gaze pointer in a window of its own. It calibrates, learns from each click, saves when it quits,
and starts again from there. It needs only the runtime, and Tk.
"""

import argparse
import tkinter
from collections.abc import Iterator
from pathlib import Path

from alfa_runtime import AlfaError, Calibration, FaceGaze, Frame, frames_of

HELP = "Click where you look, and the pointer learns.   C calibrates again.   Esc saves and quits."
PROBLEMS = {
    "nobody": "No face found.",
    "several": "Calibrate alone.",
    "hidden": "Your eyes are hidden.",
    "shut": "Your eyes look shut.",
}


class App:
    """The window must fill the screen, so that its fractions are the screen's."""

    def __init__(self, tracker: FaceGaze, frames: Iterator[Frame], profile: Path) -> None:
        self.tracker, self._frames, self._path = tracker, frames, profile
        self.window = window = tkinter.Tk()
        self._size = window.winfo_screenwidth(), window.winfo_screenheight()
        window.geometry("{}x{}+0+0".format(*self._size))
        window.attributes("-fullscreen", True)
        self.canvas = tkinter.Canvas(window, background="#e8edef", highlightthickness=0)
        self.canvas.pack(fill="both", expand=True)
        self.canvas.bind("<Button-1>", self._click)
        window.bind("<c>", lambda _: self.calibrate())
        window.bind("<Escape>", lambda _: self.quit())
        window.protocol("WM_DELETE_WINDOW", self.quit)
        self.calibration: Calibration | None = None
        self.is_open, self._message = True, HELP
        if not tracker.profile.report.kept:
            self.calibrate()

    def calibrate(self) -> None:
        self.calibration = Calibration(self.tracker, dots=9)

    def quit(self) -> None:
        self.is_open = False

    def run(self) -> None:
        """However it ends, what was learned is saved."""
        try:
            for frame in self._frames:
                self.canvas.delete("all")
                if self.calibration:
                    self._show_dot(self.calibration, frame)
                else:
                    self._show_pointer(frame)
                self.window.update()
                if not self.is_open:
                    break
        finally:
            self.window.destroy()
            if self.tracker.profile.report.kept:
                self.tracker.profile.save(self._path)

    def _show_dot(self, calibration: Calibration, frame: Frame) -> None:
        calibration.feed(frame.image, frame.time_s)
        if not calibration.done:
            point, progress = calibration.target
            self._circle(point, 32 - 22 * progress, fill="#0b6e7f")
            self._circle(point, 3, fill="white")
            self._say(PROBLEMS.get(calibration.sight, ""))
            return
        self._say("Fitting…")
        self.window.update()
        self.calibration, report = None, calibration.finish().report
        verdict = (
            f"Your error is {report.after:.1f}°." if report.kept else f"No fit: {report.reason}."
        )
        self._message = f"{verdict}\n{HELP}"

    def _show_pointer(self, frame: Frame) -> None:
        faces = self.tracker(frame.image, frame.time_s)
        if faces and (point := faces[0].screen_point):
            self._circle(point, 28, outline="#0b6e7f", width=6 if faces[0].fixating else 2)
        self._say(self._message)

    def _click(self, event: tkinter.Event) -> None:
        if not self.calibration:
            self.tracker.learn((event.x_root / self._size[0], event.y_root / self._size[1]))

    def _circle(self, point: tuple[float, float], radius: float, **style: object) -> None:
        x, y = point[0] * self._size[0], point[1] * self._size[1]
        box = x - radius, y - radius, x + radius, y + radius
        self.canvas.create_oval(box, {"width": 0} | style, tags="circle")

    def _say(self, text: str) -> None:
        place = self._size[0] / 2, self._size[1] - 40
        self.canvas.create_text(place, text=text, font=("", 14), justify="center")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--screen", required=True)
    parser.add_argument("--camera")
    parser.add_argument("--profile", type=Path, default=Path("me.alfa"))
    parser.add_argument("--source", default="0", help="A camera's number.")
    options = parser.parse_args()
    saved = options.profile if options.profile.exists() else None
    try:
        with FaceGaze(profile=saved, screen=options.screen, camera=options.camera) as tracker:
            App(tracker, frames_of(options.source, tracker.camera), options.profile).run()
    except (AlfaError, OSError) as error:
        parser.exit(2, f"error: {error}\n")


if __name__ == "__main__":
    main()
