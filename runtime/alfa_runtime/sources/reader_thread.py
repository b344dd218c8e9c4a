"""Frames that are read on a thread of their own, while the caller works on the last one."""

import atexit
from collections import deque
from contextlib import closing
from threading import Condition, Thread, current_thread

from alfa_runtime.sources.frame import Frame, Frames

_QUEUED = 3
"""Enough to even out a video's key frames."""
_PARTING_S = 2.0
"""How long a read that has not returned is waited for, at the end."""


def prefetch(frames: Frames) -> Frames:
    """Yield every frame in order, read a few ahead on another thread."""
    return _ReaderThread(frames, skip=False).frames(None)


def latest_only(frames: Frames, patience_s: float) -> Frames:
    """Yield the newest frame each time, skipping older ones. TimeoutError if none comes."""
    return _ReaderThread(frames, skip=True).frames(patience_s)


class _ReaderThread:
    def __init__(self, source: Frames, skip: bool) -> None:
        self._source = source
        self._queue: deque[Frame] = deque(maxlen=1 if skip else None)
        self._changed = Condition()
        self._ended = False
        self._error: BaseException | None = None

    def frames(self, patience_s: float | None) -> Frames:
        thread = Thread(target=self._read, name="alfa-frames", daemon=True)

        def stop() -> None:
            self._end()
            if thread is not current_thread():  # Garbage is collected on any thread.
                thread.join(_PARTING_S)

        # A thread that is still inside OpenCV when Python exits aborts the process.
        atexit.register(stop)
        thread.start()
        try:
            while (frame := self._take(patience_s)) is not None:
                yield frame
        finally:
            atexit.unregister(stop)
            stop()

    def _take(self, patience_s: float | None) -> Frame | None:
        with self._changed:
            if not self._changed.wait_for(lambda: self._queue or self._ended, patience_s):
                raise TimeoutError
            if self._queue:
                self._changed.notify()
                return self._queue.popleft()
        if self._error:
            raise self._error
        return None

    def _read(self) -> None:
        try:
            with closing(self._source):
                for frame in self._source:
                    with self._changed:
                        self._queue.append(frame)
                        self._changed.notify()
                        self._changed.wait_for(lambda: len(self._queue) < _QUEUED or self._ended)
                        if self._ended:
                            return
        except BaseException as error:
            self._error = error
        finally:
            self._end()

    def _end(self) -> None:
        with self._changed:
            self._ended = True
            self._changed.notify_all()
