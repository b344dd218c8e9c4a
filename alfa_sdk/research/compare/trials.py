"""The rows of a table: a method, and the settings that it runs with."""

from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from alfa_runtime.common.base import AlfaError, Record
from alfa_sdk.adapter import METHODS
from alfa_sdk.data.photos import MOST_PHOTOS
from alfa_sdk.face.fit.methods import RIDGE

NONE, OFFSET = "none", "offset"

_EVERY = NONE, OFFSET, *METHODS, RIDGE
_LABELLED_ONLY = OFFSET, RIDGE
_SWEEPS = {
    # Each, and the methods that it changes.
    "heads": {"alfa", "no-attention"},
    "rank": {*METHODS} - {"direct"},
    "photos": {*_EVERY} - {NONE},
    "svd-rank": {*_EVERY},
    "model": {*_EVERY},
}


class Trial(Record):
    method: str = NONE
    model: Path | None = None
    svd_rank: PositiveInt | None = None
    heads: int = Field(default=16, ge=1, le=64)
    rank: int = Field(default=8, ge=1, le=128)
    photos: int = Field(default=5, ge=1, le=MOST_PHOTOS)
    steps: PositiveInt = 20
    learning_rate: PositiveFloat | None = None
    loss: Literal["labels", "paper", "held"] = "paper"

    def changed(self, changes: dict[str, Any], option: str) -> "Trial":
        return self.parse(dict(self) | changes, option, "See alfa compare --help.")


def trials_for(base: Trial, methods: str | None, sweeps: Sequence[str]) -> dict[Trial, str]:
    """Each row, and the setting that it sweeps. Sweeps go one at a time, as in the paper."""
    possible = [each for each in _EVERY if base.loss == "labels" or each not in _LABELLED_ONLY]
    named = [each.strip() for each in (methods or "").lower().split(",") if each.strip()]
    for method in named:
        if method in _LABELLED_ONLY and method not in possible:
            raise AlfaError(f"{method} needs labels. Add --labelled.")
        if method not in possible:
            raise AlfaError(f"there is no method called {method}. Use {', '.join(possible)}.")
    if {"lora", "dora"} & set(named or ([] if sweeps else possible)) and not find_spec("peft"):
        raise AlfaError("lora and dora need PEFT. Run: pip install peft, or give other --methods.")
    rows: dict[Trial, str] = {}
    for name, value in list(_settings(sweeps)) or [("", "")]:
        for method in named or ([NONE, "alfa"] if sweeps else possible):
            swept = {name.replace("-", "_"): value} if method in _SWEEPS.get(name, ()) else {}
            trial = base.changed({"method": method, **swept}, "--sweep")
            rows[trial] = rows.get(trial) or (f"{name}={value}" if swept else "")
    return rows


def _settings(sweeps: Sequence[str]) -> Iterator[tuple[str, str]]:
    for sweep in sweeps:
        name, _, values = sweep.partition("=")
        if (name := name.strip().lower().replace("_", "-")) not in _SWEEPS or not values:
            raise AlfaError(f"cannot sweep {sweep}. Write heads=1,4,16, for {', '.join(_SWEEPS)}.")
        yield from ((name, value.strip()) for value in values.split(","))
