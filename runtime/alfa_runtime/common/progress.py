"""Progress bars on standard error, and how a fit reports its progress and is cancelled."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from threading import Event
from typing import TypeVar

Item = TypeVar("Item")


def progress_bar(
    items: Iterable[Item], label: str, total: int | None = None, *, show: bool = True
) -> Iterable[Item]:
    """`items`, with a bar that appears on a terminal once the work has taken half a second."""
    if not show:
        return items
    from tqdm import tqdm  # Only commands show bars, and an app need not install it.

    return tqdm(items, label, total, leave=False, delay=0.5, disable=None)


def busy(label: str) -> AbstractContextManager[object]:
    """Show `label` on a terminal during work that has no steps to count."""
    from tqdm import tqdm

    return tqdm(desc=label, bar_format="{desc}", leave=False, disable=None)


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

    def track(self, items: Iterable[Item], label: str, total: int) -> Iterator[Item]:
        for done, item in enumerate(progress_bar(items, label, total, show=self.bars)):
            self.update(done / total)
            yield item

    def _whole(self, share: float) -> float:
        start, end = self.span
        return start + share * (end - start)


SILENT = Progress()
