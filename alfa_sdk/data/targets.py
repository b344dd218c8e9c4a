"""`targets.csv`: the point on the screen that each photo looks at."""

import csv
from pathlib import PureWindowsPath

from alfa_runtime.errors import AlfaError
from alfa_runtime.files import PathLike, read_file

_COLUMNS = ("file", "x", "y")


def read_targets(path: PathLike) -> dict[str, tuple[float, float]]:
    """File names and their (x, y). Lines above the header, and empty rows, are passed over."""
    try:
        lines = read_file(path).decode("utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise AlfaError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from error
    first, separator, header = _header(lines, path)
    targets: dict[str, tuple[float, float]] = {}
    for number, line in enumerate(lines[first + 1 :], first + 2):
        cells = _cells(line, separator)
        if not any(cells) or [cell.lower() for cell in cells] == header:
            continue
        try:
            name, x, y = (cells[header.index(column)] for column in _COLUMNS)
            point = float(x.replace(",", ".")), float(y.replace(",", "."))
            if not name or any(cells[len(header) :]):
                raise ValueError
        except (IndexError, ValueError) as error:
            raise AlfaError(
                f'{path}, line {number}: "{line}" is not a file and two numbers. '
                f"Write it like 01.jpg{separator}0.1{separator}0.9."
            ) from error
        name = PureWindowsPath(name).name
        if targets.setdefault(name, point) != point:
            raise AlfaError(f"{path}, line {number}: {name} has a second, other target. Keep one.")
    if not targets:
        raise AlfaError(f"{path} has no rows. Add one for each photo.")
    return targets


def _cells(line: str, separator: str) -> list[str]:
    rows = csv.reader([line], delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in next(rows)]


def _header(lines: list[str], path: PathLike) -> tuple[int, str, list[str]]:
    for index, line in enumerate(lines):
        for separator in ",;\t|":
            names = [cell.lower() for cell in _cells(line, separator)]
            if all(names.count(column) == 1 for column in _COLUMNS):
                return index, separator, names
    raise AlfaError(f"{path} has no header. It needs the columns {','.join(_COLUMNS)}, once each.")
