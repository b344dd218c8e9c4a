"""The one exception that a user's mistake raises."""

from collections.abc import Iterator
from contextlib import contextmanager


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
