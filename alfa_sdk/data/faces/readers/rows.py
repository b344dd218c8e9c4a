"""The space-separated label files of the face data sets."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from alfa_runtime.common.base import AlfaError
from alfa_runtime.common.files import read_text


@dataclass(frozen=True)
class TextRow:
    path: Path
    line: int
    fields: list[str]

    def file(self, at: int) -> str:
        """Field `at` as a relative path, with any Windows backslashes turned round."""
        return self.fields[at].replace("\\", "/")

    def numbers(self, words: Sequence[str], count: int) -> list[float]:
        try:
            values = [float(word) for word in words]
        except ValueError:
            values = []
        if len(values) != count or not all(map(math.isfinite, values)):
            raise self.error(f'"{" ".join(words)}" is not {count} numbers')
        return values

    def error(self, cause: str) -> AlfaError:
        return AlfaError(
            f"{self.path}, line {self.line}: {cause}. Restore the data set's own file."
        )


def read_rows(path: Path) -> list[TextRow]:
    """The lines that are not empty, which must all have as many fields as the first."""
    lines = read_text(path).splitlines()
    rows = [TextRow(path, n, fields) for n, line in enumerate(lines, 1) if (fields := line.split())]
    if not rows:
        raise AlfaError(f"{path} is empty. Restore the data set's own file.")
    for row in rows:
        if len(row.fields) != len(rows[0].fields):
            raise row.error(
                f"it has {len(row.fields)} fields, and line {rows[0].line} has "
                f"{len(rows[0].fields)}"
            )
    return rows
