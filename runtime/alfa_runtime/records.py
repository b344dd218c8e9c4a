"""The base of every validated record: cameras, screens, manifests, reports."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from alfa_runtime.errors import AlfaError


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
            problem = error.errors()[0]
            if problem["loc"] == ("format_version",) and problem["type"] == "literal_error":
                raise AlfaError(f"{source} is in a newer format. Upgrade this package.") from error
            place = ".".join(map(str, problem["loc"]))
            cause = f"{place}: {problem['msg']}" if place else problem["msg"]
            raise AlfaError(f"{source} is not valid ({cause}). {cure}") from error
