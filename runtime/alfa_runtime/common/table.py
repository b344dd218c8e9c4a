"""CSV as people save it."""

import csv
import io
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from alfa_runtime.common.base import AlfaError, Array, PathLike
from alfa_runtime.common.files import bare_name, read_text

_MISSING = ("", "-", "na", "n/a", "#n/a", "null", "none")
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,]\d{3})+")
_UNDECODED = "\ufffd"
_SAVE_AGAIN = "Save the file as CSV UTF-8."


@dataclass(frozen=True)
class Table:
    path: PathLike
    lines: list[int]
    """Each row's line in the file."""
    columns: dict[str, list[str]]

    def numbers(self, column: str) -> Array:
        """A column as floats. An empty cell is NaN, and a comma is a decimal point."""
        counts_frames = "frame" in column
        values = np.full(len(self.lines), np.nan)
        for row, cell in enumerate(self.columns[column]):
            if counts_frames and _GROUPED.fullmatch(cell):
                raise self.error(
                    row, f'{column} is "{cell}", which may be thousands. Write digits alone.'
                )
            try:
                values[row] = float(cell.replace(",", "."))
            except ValueError as error:
                if cell.lower() not in _MISSING:
                    raise self.error(row, f'{column} is "{cell}". Write a number.') from error
        return values

    def error(self, row: int, cause: str) -> AlfaError:
        return AlfaError(f"{self.path}, line {self.lines[row]}: {' '.join(cause.split())}")


def read_table(path: PathLike, required: Sequence[str], optional: Sequence[str] = ()) -> Table:
    """The named columns of a CSV, with any usual separator and letter case, and any empty rows.

    The header is the first line that has the required columns.
    """
    try:
        lines = io.StringIO(read_text(path), newline=None).readlines()
        first, separator, header = _header(lines, required, path)
        places = {
            n: header.index(bare_name(n)) for n in (*required, *optional) if bare_name(n) in header
        }
        table = Table(path, [], {name: [] for name in places})
        rows = csv.reader(lines[first + 1 :], delimiter=separator, skipinitialspace=True)
        for row in rows:
            cells = [cell.strip() for cell in row] + [""] * (len(header) - len(row))
            if not any(cells) or all(bare_name(cells[at]) == header[at] for at in places.values()):
                continue
            table.lines.append(first + 1 + rows.line_num)
            if any(cells[len(header) :]):
                raise table.error(-1, "it has more cells than the header. Write decimals like 0.5.")
            for name, at in places.items():
                if _UNDECODED in cells[at]:
                    raise table.error(-1, f"{name} is not UTF-8 text. {_SAVE_AGAIN}")
                table.columns[name].append(cells[at])
    except csv.Error as error:
        raise AlfaError(f"{path} is not text in rows. {_SAVE_AGAIN}") from error
    if not table.lines:
        raise AlfaError(f"{path} has no rows under its header. Add them.")
    return table


def plain_name(name: str) -> str:
    """Normalise a file's name for matching: its case, and accents, which macOS decomposes."""
    return unicodedata.normalize("NFC", name).casefold()


def _header(
    lines: list[str], required: Sequence[str], path: PathLike
) -> tuple[int, str, list[str]]:
    for index, line in enumerate(lines):
        for separator in ",;\t|":
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            names = [bare_name(cell) for cell in cells]
            if all(names.count(bare_name(column)) == 1 for column in required):
                return index, separator, names
    if any(_UNDECODED in line for line in lines):
        raise AlfaError(f"{path} is not UTF-8 text, or has no header. {_SAVE_AGAIN}")
    raise AlfaError(f"{path} has no header. It needs the columns {','.join(required)}, once each.")
