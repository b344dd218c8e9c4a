"""The names that every module uses: type aliases, the one exception, and validated records."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Literal, Self

from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, ValidationError

Array = NDArray[Any]
Image = NDArray[Any]
"""(height, width, 3) uint8, BGR."""
Colour = Literal["bgr", "rgb"]
PathLike = str | os.PathLike[str]
Row = dict[str, float | str | None]
"""One line of a table, by column."""
Figures = dict[str, float | str | None]
"""Measurements, by name."""


class AlfaError(ValueError):
    """Bad input, such as a missing file or a photo with no face.

    The message is one line that names the cause and the cure.
    """


@contextmanager
def needs(packages: str, purpose: str) -> Iterator[None]:
    """Wrap the import of optional packages, so that a missing one says how to install it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise AlfaError(f"{purpose} needs {error.name}. Run: pip install {packages}") from error


class Record(BaseModel):
    """An immutable, validated set of fields, such as a manifest or a report."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, content: str | bytes | dict[str, Any], source: object, cure: str) -> Self:
        """Validate JSON text or its fields; `source` and `cure` go into the error."""
        try:
            if isinstance(content, dict):
                return cls.model_validate(content)
            return cls.model_validate_json(content)
        except ValidationError as error:
            raise _refusal(error, source, cure) from error


class UserRecord(Record):
    """A record that users construct themselves, so that a wrong value raises AlfaError."""

    CURE: ClassVar[str]

    def __init__(self, /, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise _refusal(error, f"this {type(self).__name__}", self.CURE) from error


def _refusal(error: ValidationError, source: object, cure: str) -> AlfaError:
    problem = error.errors()[0]
    # Pydantic calls a UserRecord's __init__, and wraps what that raises.
    if isinstance(inner := problem.get("ctx", {}).get("error"), AlfaError) and isinstance(
        inner.__cause__, ValidationError
    ):
        problem = inner.__cause__.errors()[0]
    if problem["loc"] == ("format_version",) and problem["type"] == "literal_error":
        return AlfaError(f"{source} is in a newer format. Upgrade this package.")
    place = ".".join(map(str, problem["loc"]))
    cause = f"{place}: {problem['msg']}" if place else problem["msg"]
    return AlfaError(f"{source} is not valid ({cause}). {cure}")
