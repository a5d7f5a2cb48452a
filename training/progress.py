"""How long work reports on itself. A caller cancels by raising from the callback."""

from collections.abc import Callable
from typing import TypeAlias

Progress: TypeAlias = Callable[[float, str], None]  # (share done, what is happening)


def silent(done: float, message: str) -> None:
    """Report nothing."""


def part(progress: Progress, start: float, end: float) -> Progress:
    """A reporter for one stretch of a longer task."""
    return lambda done, message: progress(start + (end - start) * done, message)
