"""`targets.csv`: the point on the screen that each photo looks at."""

from pathlib import PureWindowsPath

import numpy as np

from alfa_runtime.files import PathLike
from alfa_sdk.data.table import read_table


def read_targets(path: PathLike) -> dict[str, tuple[float, float]]:
    """File names and their (x, y)."""
    table = read_table(path, ("file", "x", "y"))
    points = np.c_[table.numbers("x"), table.numbers("y")].tolist()
    targets: dict[str, tuple[float, float]] = {}
    for row, (file, (x, y)) in enumerate(zip(table.columns["file"], points, strict=True)):
        name = PureWindowsPath(file).name
        if not name or np.isnan(x + y):
            raise table.fault(row, "it needs a file, an x and a y, such as 01.jpg, 0.1 and 0.9.")
        if targets.setdefault(name, (x, y)) != (x, y):
            raise table.fault(row, f"{name} has a second, other target. Keep one.")
    return targets
