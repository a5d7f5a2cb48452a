"""The one exception that interfaces show to a user as a plain line."""


class CuratorError(ValueError):
    """Bad input or a state that the user can mend. The message names the cause."""
