"""The files of an import, listed once."""

import errno
import os
import posixpath
import uuid
import zipfile
import zlib
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar, cast

from labeling.formats.pairing import PictureIndex, inside
from labeling.formats.records import FaceRecord, PhotoRecord, Problem
from landmarks.errors import CuratorError
from landmarks.images import SUFFIXES, is_picture

T = TypeVar("T")
MAX_ARCHIVE_BYTES = 200 * 10**9
MAX_ARCHIVE_ENTRIES = 2_000_000
MAX_FILE_BYTES = 2 * 10**9
_MAX_RATIO = 200  # pictures and labels do not shrink more than this
_UTF8_NAME = 0x800  # a flag of a zip's entry
_NEVER_PICTURES = (".pts", ".txt", ".json", ".ljson", ".xml", ".csv", ".mat")  # which spares opening each of them


def within_limit(path: Path) -> Path:
    """The path, unless its file is larger than `MAX_FILE_BYTES`, which is an error."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise CuratorError(f"larger than the limit of {MAX_FILE_BYTES // 10**9} GB")
    return path


def _extract(opened: zipfile.ZipFile, entry: zipfile.ZipInfo, folder: Path) -> Problem | None:
    """An entry reaches the folder only once it is known to be whole."""
    if not entry.flag_bits & _UTF8_NAME:  # macOS writes UTF-8 without saying so
        with suppress(UnicodeError):
            entry.filename = entry.filename.encode("cp437").decode()
    staging = folder.with_name(f"{folder.name}.part")
    try:
        written = Path(opened.extract(entry, staging))  # drops drives and '..' from names, and makes no links
    except Exception as error:  # each compression method raises its own kinds
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:
            raise
        return Problem(entry.filename, f"damaged or locked in the zip ({error})")
    if not entry.is_dir():
        target = folder / written.relative_to(staging)
        target.parent.mkdir(parents=True, exist_ok=True)
        written.replace(target)
    return None


def unpack(archive: Path, folder: Path, any_size: bool = False, damaged: list[Problem] | None = None) -> Path:
    """With `any_size`, as for a backup of ours, only a zip that swells beyond reason is refused.

    A damaged entry is added to `damaged`. Without that list, it costs the whole zip.
    """
    folder.mkdir()
    try:
        with zipfile.ZipFile(archive) as opened:
            entries = opened.infolist()
            size = sum(entry.file_size for entry in entries)
            if len(entries) > MAX_ARCHIVE_ENTRIES and not any_size:
                raise CuratorError(f"{archive.name} has more than the limit of {MAX_ARCHIVE_ENTRIES:,} entries")
            if (size > MAX_ARCHIVE_BYTES and not any_size) or size > max(10**8, _MAX_RATIO * archive.stat().st_size):
                raise CuratorError(
                    f"{archive.name} unpacks to {size:,} bytes, past the limit of 200 GB or {_MAX_RATIO} times its size"
                )
            if damaged is None:
                opened.extractall(folder)
            else:
                damaged += filter(None, (_extract(opened, entry, folder) for entry in entries))
    except (zipfile.BadZipFile, zlib.error, NotImplementedError, RuntimeError, EOFError, UnicodeError) as error:
        raise CuratorError(f"{archive.name} cannot be unpacked: {error}") from error
    return folder


class Listing:
    def __init__(self, path: Path, scratch: Path) -> None:
        """`path` is a folder, one file in it, or a zip. `scratch` is an empty folder that outlasts this."""
        path = Path(os.path.abspath(path))
        if not path.exists():
            raise CuratorError(f"there is no file or folder at {path}")
        self.scratch = scratch
        self.confined = path.suffix.lower() == ".zip" and path.is_file()  # its labels may name no picture outside it
        self.title = path.stem if self.confined else (path if path.is_dir() else path.parent).name
        self.damaged: list[Problem] = []
        path = unpack(path, scratch / "unpacked", damaged=self.damaged) if self.confined else path
        self.root = path if path.is_dir() else path.parent
        self.only = None if path.is_dir() else path
        self.used: set[str] = set()  # the files that a reader has taken something from
        self.held_open = ExitStack()  # what readers keep open from one label file to the next
        self._made: dict[object, Any] = {}

    def once(self, make: Callable[..., T], *arguments: object) -> T:
        """`make(listing, *arguments)`, worked out once for all the label files."""
        if (make, arguments) not in self._made:
            self._made[make, arguments] = make(self, *arguments)
        return cast(T, self._made[make, arguments])

    @cached_property
    def names(self) -> list[str]:
        """Every file below the root but hidden ones and workspaces' own."""
        found = []
        seen = set()
        for folder, folders, files in os.walk(self.root, followlinks=True):
            real = os.path.realpath(folder)
            if real in seen or "migration.lock" in files:
                folders.clear()
                continue
            seen.add(real)
            folders[:] = [name for name in folders if not name.startswith(".") and name != "__MACOSX"]
            inside = Path(folder).relative_to(self.root).as_posix()
            found += [name if inside == "." else f"{inside}/{name}" for name in files if not name.startswith(".")]
        return sorted(found)

    def files(self, *suffixes: str) -> list[str]:
        """The names that end so, among those that the user asked for."""
        return [name for name in ([self.only.name] if self.only else self.names) if name.lower().endswith(suffixes)]

    def _is_picture(self, name: str) -> bool:
        suffix = os.path.splitext(name)[1].lower()
        if suffix in SUFFIXES or suffix in _NEVER_PICTURES:
            return suffix in SUFFIXES
        return (self.root / name).is_file() and is_picture(self.root / name)

    @cached_property
    def _pictures(self) -> list[str]:
        return list(filter(self._is_picture, self.names))

    def pictures(self) -> list[str]:
        """Among the files that the user asked for, those with a picture's suffix or a picture's contents."""
        return list(filter(self._is_picture, [self.only.name])) if self.only else self._pictures

    def path(self, name: str) -> Path:
        """The path of a listed file, whose size must be within the limit."""
        return within_limit(self.root / name)

    def text(self, name: str) -> str:
        """A listed file's text, read as UTF-8 without any byte order mark."""
        return self.path(name).read_text("utf-8-sig")

    def head(self, name: str) -> str:
        """The start of a file, for telling formats apart. UTF-16 is told too, so that its reader can say so."""
        if not (self.root / name).is_file():  # a broken link is in no format, and is listed as such
            return ""
        with (self.root / name).open("rb") as file:
            return file.read(65536).replace(b"\0", b"").decode("utf-8-sig", "ignore")

    @cached_property
    def all_pictures(self) -> list[str]:
        """Below the root. One label file may lie in a home folder, whose every file is not to be opened."""
        return [name for name in self.names if name.lower().endswith(tuple(SUFFIXES))] if self.only else self._pictures

    @cached_property
    def _index(self) -> PictureIndex:
        return PictureIndex(self.all_pictures)

    def picture_at(self, name: str) -> Path | None:
        """The picture at exactly this path from the root, which may lead out of it unless that is a zip's."""
        path = Path(os.path.normpath(self.root / name))
        if not os.path.isfile(path) or not self._is_picture(name):
            return None
        return path if not self.confined or path.resolve().is_relative_to(self.root.resolve()) else None

    def find_picture(self, wanted: str, beside: str, *folders: str) -> Path | None:
        """The picture that the label file `beside` calls `wanted`: at that path, from the label file or from one of
        the format's own `folders`, or else the one that fits best.
        """
        wanted = wanted.strip().replace("\\", "/")
        for folder in (*folders, ""):
            if path := self.picture_at(posixpath.join(posixpath.dirname(beside), folder, wanted)):
                return path
        name = self._index.find(wanted, beside)
        return self.root / name if name else None

    def photo_beside(self, label_file: str, faces: list[FaceRecord], path: Path | None = None) -> PhotoRecord:
        """The photo of a label file that is named after its picture, unless its `path` is known."""
        path = path or self.find_picture(PurePosixPath(label_file).stem, label_file)
        return PhotoRecord(self.name_of(path) if path else label_file, path, faces)

    def spill(self, picture: bytes) -> Path:
        """A file for a video's frame, so that a long video's frames are not all in memory."""
        path = self.scratch / uuid.uuid4().hex
        path.write_bytes(picture)
        return path

    def name_of(self, path: Path) -> str:
        """A path relative to the root, or its last part if it lies outside."""
        return inside(path, self.root) or path.name
