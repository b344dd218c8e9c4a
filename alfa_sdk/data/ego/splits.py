"""Which recordings train and which judge. No recording ever does both."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from alfa_runtime.common.base import AlfaError
from alfa_runtime.common.table import plain_name, read_table
from alfa_sdk.data.ego.recording import Recording

TRAIN, VALIDATION = "train", "val"

Split = dict[str, list[Recording]]

_RANGE = "first_frame", "last_frame"
_END = 10**9


def usual_split(recordings: Sequence[Recording]) -> Split:
    """Hold out every tenth session for validation, with all its clips."""
    held = set(sorted({each.session for each in recordings})[9::10])
    return {
        TRAIN: [each for each in recordings if each.session not in held],
        VALIDATION: [each for each in recordings if each.session in held],
    }


def read_split(path: Path, recordings: Sequence[Recording], root: Path) -> Split:
    """A CSV of `recording,subset` and, for part of a video, `first_frame,last_frame`.

    A row names a video, or a folder under `root` and so every video in it.
    """
    named: dict[str, list[Recording]] = defaultdict(list)
    for each in recordings:
        base = root.absolute() if root.is_dir() else root.absolute().parent
        inside = each.video.relative_to(base) if each.video.is_relative_to(base) else each.video
        paths = inside, inside.with_suffix(""), *inside.parents[:-1]
        for name in {text for one in paths for text in (one.name, one.as_posix())}:
            named[plain_name(name)].append(each)

    table = read_table(path, ("recording", "subset"), _RANGE)
    firsts, lasts = (
        np.nan_to_num(table.numbers(name), nan=end)
        if name in table.columns
        else [end] * len(table.lines)
        for name, end in zip(_RANGE, (0, _END), strict=True)
    )
    spans: dict[str, dict[Recording, list[range]]] = defaultdict(lambda: defaultdict(list))
    for row, (name, subset) in enumerate(
        zip(table.columns["recording"], table.columns["subset"], strict=True)
    ):
        if not (matches := named.get(plain_name(name.replace("\\", "/")))):
            raise table.error(row, f"there is no recording called {name} in {root}. Correct it.")
        if not subset or not 0 <= firsts[row] <= lasts[row]:
            raise table.error(row, "it needs a subset, and frames that run forward. Correct it.")
        for each in matches:
            spans[subset.lower()][each].append(range(int(firsts[row]), int(lasts[row]) + 1))

    for subset, members in spans.items():
        if subset != TRAIN and (both := [each for each in members if each in spans.get(TRAIN, ())]):
            raise AlfaError(f"{path} has {both[0].video} in {TRAIN} and in {subset}. Keep one.")
    return {
        subset: [replace(each, spans=tuple(ranges)) for each, ranges in members.items()]
        for subset, members in spans.items()
    }


def subset_of(split: Split, name: str) -> list[Recording]:
    if not split.get(name.lower()):
        raise AlfaError(f"the split has no subset called {name}. It has {', '.join(split)}.")
    return split[name.lower()]
