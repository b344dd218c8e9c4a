"""Progress bars, on standard error."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")


def progress_bar(
    items: Iterable[Item], label: str, total: int | None = None, *, show: bool = True
) -> Iterable[Item]:
    """`items`, with a bar that appears on a terminal once the work has taken half a second."""
    return tqdm(items, label, total, leave=False, delay=0.5, disable=None if show else True)


def busy(label: str) -> AbstractContextManager[object]:
    """Show `label` on a terminal during work that has no steps to count."""
    return tqdm(desc=label, bar_format="{desc}", leave=False, disable=None)
