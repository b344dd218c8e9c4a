"""Usage: python examples/fit_in_app.py PHOTOS me.alfa [--targets CSV --screen F] [--camera F]

Fits a person off the UI thread, in a window with a progress bar and a Cancel button.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import alfa_sdk


class Fitting:
    """A fit on its own thread. It touches no widget: the UI polls `share` and `outcome()`."""

    def __init__(self, photos: str, out: str, **options: str | None) -> None:
        self.share, self.cancel = 0.0, Event()
        worker = ThreadPoolExecutor(1)
        self._future = worker.submit(self._fit, photos, out, options)
        worker.shutdown(wait=False)

    def outcome(self) -> str | None:
        """What to tell the user, or None while the fit runs."""
        if not self._future.done():
            return None
        try:
            return self._future.result()
        except alfa_sdk.Cancelled:
            return "Cancelled. Nothing was saved."
        except (alfa_sdk.AlfaError, OSError) as error:
            return f"error: {error}"

    def _fit(self, photos: str, out: str, options: dict[str, str | None]) -> str:
        # The first use of Personalizer imports torch, which would freeze a window for seconds.
        personalizer = alfa_sdk.Personalizer()
        profile = personalizer.fit(photos, on_progress=self._note, cancel=self.cancel, **options)
        if not profile.report.kept:
            return f"{profile.report}\nNothing was saved."
        profile.save(out)
        return f"{profile.report}\nSaved {out}."

    def _note(self, share: float) -> None:
        self.share = share


def show(fitting: Fitting) -> None:
    from tkinter import Tk, ttk  # Here, so that Fitting serves where Python has no Tk.

    window = Tk()
    window.title("Alfa")
    label = ttk.Label(window, text="Fitting…", wraplength=480)
    bar = ttk.Progressbar(window, maximum=1, length=480)
    button = ttk.Button(window, text="Cancel", command=fitting.cancel.set)
    for widget in (label, bar, button):
        widget.pack(padx=16, pady=8)

    def poll() -> None:
        bar["value"] = fitting.share
        if outcome := fitting.outcome():
            label["text"] = outcome
            button.configure(text="Close", command=window.destroy)
        else:
            window.after(50, poll)

    poll()
    window.mainloop()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("photos", "out", "--targets", "--screen", "--camera"):
        parser.add_argument(name)
    fitting = Fitting(**vars(parser.parse_args()))
    try:
        show(fitting)
    finally:
        fitting.cancel.set()  # Else closing the window would wait for the whole fit.


if __name__ == "__main__":
    main()
