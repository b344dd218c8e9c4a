"""The base of every validated record: cameras, screens, manifests, reports."""

from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from alfa_runtime.common.errors import AlfaError

Row = dict[str, float | str | None]
"""One line of a table, by column."""
Figures = dict[str, float | str | None]
"""Measurements, by name."""


class Record(BaseModel):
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
