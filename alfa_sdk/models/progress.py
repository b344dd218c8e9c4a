"""How a fit reports its progress, and how it is cancelled."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from threading import Event

from alfa_runtime.common.progress import progress_bar


class Cancelled(Exception):
    """A fit stopped because its `cancel` event was set. It has changed nothing."""


@dataclass(frozen=True)
class Progress:
    bars: bool = False
    on_progress: Callable[[float], object] | None = None
    cancel: Event | None = None
    span: tuple[float, float] = (0, 1)
    """The share of the whole fit that is done before this part, and after it."""

    def part(self, start: float, end: float) -> "Progress":
        """The progress of one phase, which runs from `start` to `end` of this one."""
        return replace(self, span=(self._whole(start), self._whole(end)))

    def check(self) -> None:
        if self.cancel and self.cancel.is_set():
            raise Cancelled

    def update(self, share: float) -> None:
        self.check()
        if self.on_progress:
            self.on_progress(self._whole(share))

    def track[Item](self, items: Iterable[Item], label: str, total: int) -> Iterator[Item]:
        for done, item in enumerate(progress_bar(items, label, total, show=self.bars)):
            self.update(done / total)
            yield item

    def _whole(self, share: float) -> float:
        start, end = self.span
        return start + share * (end - start)


SILENT = Progress()
