"""The one exception that a user's mistake raises."""


class AlfaError(ValueError):
    """Bad input. The message is one line that names the cause and the cure."""
