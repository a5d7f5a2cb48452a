"""Backing a workspace up to one zip, and restoring it."""

import tempfile
import zipfile
from pathlib import Path
from typing import TypedDict

from db.folder import DATABASE, is_empty
from db.migrate import save_database
from db.store import digest_of, stored_path
from db.upkeep import DatabaseCopy
from db.workspace import Workspace
from labeling.formats.listing import unpack
from landmarks.errors import CuratorError
from landmarks.files import atomic_path, expanded
from training.model_file import read_model
from training.progress import Progress


class BackupResult(TypedDict):
    ok: bool
    file: str
    files: int
    linked_images_left_out: int
    missing: list[str]
    damaged: list[str]


class Restored(TypedDict):
    workspace: str


def _is_whole(file: Path, data: bytes) -> bool:
    if file.parent.parent.name == "images":
        return digest_of(data) == file.name
    try:
        return file.suffix == ".toml" or bool(read_model(file))
    except CuratorError:
        return False


def backup(workspace: Workspace, progress: Progress, out: Path) -> BackupResult:
    """Safe to make while others work: the database at one moment, and the files that it names, each verified."""
    if out.exists():
        raise CuratorError(f"{out} is already there; choose another name")
    root = workspace.root
    missing = []
    damaged = []
    with (
        workspace.scratch() as scratch,
        atomic_path(out, private=True) as partial,  # it holds people's faces, and the accounts
        zipfile.ZipFile(partial, "w", strict_timestamps=False) as archive,
    ):
        frozen = DatabaseCopy(scratch / DATABASE)
        save_database(workspace.engine, frozen.path)
        archive.write(frozen.path, DATABASE)
        files = [stored_path(root, digest) for digest in frozen.stored_digests()]
        files += [root / "models" / file for file in frozen.model_files()]
        files += (root / "schemes").glob("*.toml")
        for done, file in enumerate(files):
            progress(done / len(files), "Packing files")
            try:
                data = file.read_bytes()
            except FileNotFoundError:
                missing.append(str(file))
                continue
            if _is_whole(file, data):
                archive.writestr(file.relative_to(root).as_posix(), data)
            else:
                damaged.append(str(file))
        linked = frozen.count_linked()
    return BackupResult(
        ok=not (missing or damaged),
        file=str(out),
        files=len(files) - len(missing) - len(damaged),
        linked_images_left_out=linked,
        missing=missing,
        damaged=damaged,
    )


def restore(archive: Path, root: Path) -> Restored:
    """Into a new or empty folder only: a restore never overwrites work."""
    root = expanded(root).absolute()
    if not is_empty(root):
        raise CuratorError(f"{root} is not empty; choose a new folder as the workspace")
    root.mkdir(parents=True, exist_ok=True)
    # The folder itself stays, since it may be a mount point or a shell's, and Windows cannot rename onto a folder.
    with tempfile.TemporaryDirectory(dir=root, prefix=".restore-") as scratch:
        folder = unpack(archive, Path(scratch) / "workspace", any_size=True)
        if not (folder / DATABASE).exists():
            raise CuratorError(f"{archive} is not a workspace backup")
        DatabaseCopy(folder / DATABASE).make_live()
        for path in sorted(folder.iterdir(), key=lambda path: path.name == DATABASE):  # last, as it makes a workspace
            path.rename(root / path.name)
    workspace = Workspace(root)
    workspace.engine.dispose()
    return Restored(workspace=str(workspace.root))
