"""The one exception that interfaces show to a user as a plain line."""


class CuratorError(ValueError):
    """Bad input or a state that the user can mend. The message names the cause."""


def describe(error: BaseException) -> str:
    """Any error as one line for a user."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    text = " ".join(str(error).split())
    return text if isinstance(error, CuratorError) else f"unexpected {type(error).__name__}: {text}"
