"""A workspace's folder, and the places in it for files that come and go.

Those all lie under `.curator`, which nothing else writes to. That is how we know that a file is ours to remove, even in
a workspace that shares its folder with somebody's project.
"""

import json
import re
import shutil
import tempfile
import time
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from landmarks.errors import CuratorError
from landmarks.files import expanded, write_whole

DATABASE = "curator.sqlite"
URL_FILE = "database.url"
ID_FILE = "workspace.id"  # ties the folder to a database that lies elsewhere
OWN = ".curator"
_LEFT_BY_THE_SYSTEM = {".DS_Store", "Thumbs.db", "desktop.ini", "lost+found"}
_SHOWS_FACES = "faces-"
_DATASETS_FILE = ".datasets.json"
_HOUR = 3600
# In seconds. An upload may wait overnight for its import, and a download for the end of a holiday.
_KEPT_FOR = {"tmp": _HOUR, "uploads": 24 * _HOUR, "downloads": 30 * 24 * _HOUR}


def is_empty(folder: Path) -> bool:
    """Whether a folder is missing, or holds only files that the operating system made."""
    return not folder.exists() or all(path.name in _LEFT_BY_THE_SYSTEM for path in folder.iterdir())


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


class WorkspaceFolder:
    def __init__(self, root: Path | str) -> None:
        self.root = expanded(root).absolute()

    def is_workspace(self) -> bool:
        """Whether the folder holds any of a workspace's own files."""
        return any((self.root / name).exists() for name in (OWN, DATABASE, URL_FILE, ID_FILE))

    def claim(self) -> None:
        """Make the folder a workspace's, unless it holds other things."""
        try:
            # In this order, so that another process's claim between the two questions is no cause to refuse.
            if not is_empty(self.root) and not self.is_workspace():
                raise CuratorError(
                    f"{self.root} holds other files, and a workspace needs a new or empty folder; "
                    f"try {self.root / 'workspace'}"
                )
            if not self.is_workspace():
                (self.root / OWN).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise CuratorError(f"cannot use {self.root} as a workspace: {error.strerror}") from error

    def folder(self, name: str) -> Path:
        """A folder for files that last, such as `models`. It may hold the user's files too, so it is never emptied."""
        (self.root / name).mkdir(exist_ok=True)
        return self.root / name

    def _own(self, name: str) -> Path:
        (self.root / OWN / name).mkdir(parents=True, exist_ok=True)
        return self.root / OWN / name

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """An empty folder that goes when the block ends."""
        with tempfile.TemporaryDirectory(dir=self._own("tmp"), ignore_cleanup_errors=True) as folder:
            yield Path(folder)

    def cache_path(self, *parts: str) -> Path:
        """For a file that can be made again. Whatever shows a face belongs under `thumbnails`."""
        return self.root.joinpath(OWN, "cache", *parts)

    def new_upload(self) -> Path:
        """An empty folder for the files of one upload."""
        return self._own(f"uploads/{uuid.uuid4().hex}")

    def is_upload(self, path: Path) -> bool:
        """Whether a path lies inside this workspace's folder of uploads."""
        return (self.root / OWN / "uploads").resolve() in path.resolve().parents

    def discard_upload(self, path: Path) -> None:
        """Remove the upload that this path belongs to. Any other path is left alone."""
        if self.is_upload(path):
            uploads = self._own("uploads").resolve()
            _remove(uploads / path.resolve().relative_to(uploads).parts[0])

    @property
    def downloads(self) -> Path:
        return self.root / OWN / "downloads"

    def download_path(self, name: str, datasets: Collection[int] = ()) -> Path:
        """A new path for a file that a browser will fetch. `datasets` has the ids of those whose faces it holds."""
        folder = uuid.uuid4().hex
        if datasets:
            folder = f"{_SHOWS_FACES}{folder}"
            write_whole(self.downloads / folder / _DATASETS_FILE, json.dumps(list(datasets)).encode())
        return self.downloads / folder / (re.sub(r"[^\w.-]+", "_", name).lstrip(".") or "download")

    def forget_pictures(self, datasets: Collection[int]) -> None:
        """Remove the thumbnails, and the downloads that may hold a face which was deleted from these datasets."""
        _remove(self.cache_path("thumbnails"))
        for folder in list(self.downloads.glob(f"{_SHOWS_FACES}*")):
            listed = folder / _DATASETS_FILE
            if not listed.exists() or set(json.loads(listed.read_bytes())) & set(datasets):
                _remove(folder)

    def sweep(self) -> int:
        """Remove old scratch folders, uploads and downloads, and count them. No job may be running."""
        old = [
            path
            for name, seconds in _KEPT_FOR.items()
            for path in (self.root / OWN / name).glob("*")
            if time.time() - path.lstat().st_mtime > seconds
        ]
        for path in old:
            _remove(path)
        return len(old)
