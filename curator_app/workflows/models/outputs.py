"""Putting several output files in their places, all or none."""

import os
import shutil
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from landmarks.errors import CuratorError
from landmarks.files import atomic_path, write_whole


def check_writable(path: Path) -> None:
    """Refuse a path at which no file can be written, before the work starts."""
    if path.is_dir():
        raise CuratorError(f"{path} is a folder; name a file")
    nearest = next(folder for folder in path.absolute().parents if folder.exists())
    if not nearest.is_dir():
        raise CuratorError(f"cannot write {path}: {nearest} is a file, not a folder")
    if not os.access(nearest, os.W_OK):
        raise CuratorError(f"cannot write {path}: its folder is read-only")


def _identity(path: Path) -> int | None:
    return path.stat().st_ino if path.exists() else None


def place_together(made: Mapping[Path, Path]) -> None:
    """Copy each made file to its place (the key). None is replaced until all are whole on the disk."""
    before = {place: (_identity(place), place.read_bytes() if place.is_file() else None) for place in made}
    try:
        with ExitStack() as stack:
            for place, file in made.items():
                with file.open("rb") as source, stack.enter_context(atomic_path(place)).open("wb") as partial:
                    shutil.copyfileobj(source, partial)
                    partial.flush()
                    os.fsync(partial.fileno())
    except BaseException:
        # A rename can still fail, as when Windows has one of the files open. Those before it are then taken back.
        for place, (identity, content) in before.items():
            if _identity(place) != identity:
                place.unlink() if content is None else write_whole(place, content)
        raise
