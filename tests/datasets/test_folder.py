"""A workspace's folder: we remove only what we wrote, and never join it to another workspace's database."""

import os
import shutil
import sqlite3
import time
from contextlib import closing

import pytest

from curator_app.workflows.admin import backups, upkeep
from curator_app.workflows.datasets import erasing, undoing
from db.store import digest_of
from db.tables.jobs import Setting
from db.workspace import ID_SETTING, Workspace
from landmarks.errors import CuratorError
from landmarks.files import write_whole
from tests import made_up
from tests.datasets.people import bring, files_in
from tests.helpers import ROOT, rows_of
from training.progress import silent

LONG_AGO = time.time() - 365 * 86400
USERS_FILES = (
    *("tmp/old.txt", "tmp/tmpa1b2c3d4/notes.txt", "cache/mine.txt", f"cache/thumbnails/ab/{'ab' * 12}"),
    *("downloads/notes.txt", f"uploads/{'0' * 32}/photo.jpg", "uploads/batch1/consent.txt"),
    *("models/mine.lcm", "models/.mine.part", "images/ab/holiday.jpg", "images/ab/.holiday.part", "backups/mine.zip"),
)


def fill_project(root):
    """Returns the user's files, all old enough to look like litter."""
    before = files_in(root)
    made_up.write_folder(root / "uploads/batch1", [1, 2])
    for name in USERS_FILES:
        write_whole(root / name, name.encode())
    own = {path: data for path, data in files_in(root).items() if path not in before}
    for path in own:
        os.utime(path, (LONG_AGO, LONG_AGO))
        os.utime(path.parent, (LONG_AGO, LONG_AGO))
    return own


def test_a_workspace_is_made_only_in_a_new_or_empty_folder(tmp_path):
    own = fill_project(tmp_path / "project")
    with pytest.raises(CuratorError, match="holds other files"):
        Workspace(tmp_path / "project")
    assert files_in(tmp_path / "project") == own
    with pytest.raises(CuratorError, match="cannot use"):
        Workspace(tmp_path / "project/tmp/old.txt")
    write_whole(tmp_path / "seen in the Finder/.DS_Store", b"")
    assert rows_of(Workspace(tmp_path / "seen in the Finder")) == []


def test_a_released_workspace_that_is_a_project_folder_keeps_the_projects_files(tmp_path):
    shutil.unpack_archive(ROOT / "tests/released/workspace-0001-model-1.zip", root := tmp_path / "project")
    own = fill_project(root)
    face = rows_of(Workspace(shutil.copytree(root, tmp_path / "copy")))[0]
    name = digest_of(f"{face.image.digest}{face.box.tolist()}".encode())[:24]
    write_whole(thumbnail := root / "cache/thumbnails" / name[:2] / name, b"as the released app kept it")
    workspace = Workspace(root)
    face = rows_of(workspace)[0]

    assert bring(workspace, root / "uploads/batch1", "a")["faces"] == 2
    assert upkeep.check(workspace, silent)["ok"]
    backups.backup(workspace, silent, tmp_path / "all.zip")
    erasing.erase(workspace, "a", "p1.jpg")
    undoing.undo(workspace)
    erasing.erase(workspace, "drawn")
    assert own.items() <= files_in(root).items()
    assert not thumbnail.exists() and not face.image.path.exists()


def test_a_delete_spares_uploads_and_other_downloads_but_not_exports_of_faces(empty, tmp_path):
    bring(empty, made_up.write_folder(tmp_path / "in", [1, 2]))
    waiting = made_up.write_folder(empty.new_upload(), [3])
    spared = [empty.download_path("tracked.webm"), empty.download_path("other faces.zip", [2])]
    showing = [empty.download_path("faces.zip", [1, 2]), empty.cache_path("thumbnails", "one")]
    for path in (*spared, *showing):
        write_whole(path, b"pixels")
    erasing.erase(empty, "d", "p1.jpg")
    assert [path.exists() for path in (*spared, *showing)] == [True, True, False, False]
    assert bring(empty, waiting)["faces"] == 1
    assert not waiting.exists()


def test_check_sweeps_our_own_old_files_and_leaves_new_ones(empty):
    old, new = (made_up.write_folder(empty.new_upload(), [1]) for _ in range(2))
    os.utime(old, (LONG_AGO, LONG_AGO))
    write_whole(partial := empty.root / f"models/.curator-{'0' * 32}.part.lcm", b"half")
    assert upkeep.check(empty, silent)["repaired"]["leftover files"] == 2
    assert [path.exists() for path in (old, partial, new)] == [False, False, True]


def test_the_environments_database_serves_its_own_folder_alone(postgres, tmp_path, monkeypatch):
    photos = made_up.write_folder(tmp_path / "in", [1, 2])
    bring(Workspace(tmp_path / "local"), photos, "local")
    monkeypatch.setenv("CURATOR_DATABASE_URL", postgres())
    with pytest.raises(CuratorError, match="not the one of"):
        Workspace(tmp_path / "local")
    bring(own := Workspace(tmp_path / "own"), photos, "own")
    for other in ("local", "new"):
        with pytest.raises(CuratorError, match="not the one of"):
            Workspace(tmp_path / other)
    assert not (tmp_path / "new").exists()

    # As the last release left it, with no id on either side.
    with own.write() as session:
        session.delete(session.get(Setting, ID_SETTING))
    (own.root / "workspace.id").unlink()
    shutil.rmtree(own.root / ".curator")
    for other in ("local", "new"):
        with pytest.raises(CuratorError, match="not the one of"):
            Workspace(tmp_path / other)
    assert len(rows_of(Workspace(own.root), "own")) == 2

    monkeypatch.delenv("CURATOR_DATABASE_URL")
    with pytest.raises(CuratorError, match="lies elsewhere"):
        Workspace(own.root)
    assert len(rows_of(Workspace(tmp_path / "local"), "local")) == 2


def test_no_old_database_keeps_a_deleted_label(postgres, tmp_path):
    shutil.unpack_archive(ROOT / "tests/released/workspace-0001-model-1.zip", root := tmp_path / "old")
    earlier = Workspace(root)
    gone, kept = rows_of(earlier)[3:5]
    with closing(sqlite3.connect(root / "curator.sqlite")) as live, closing(sqlite3.connect(tmp_path / "left")) as left:
        live.backup(left)
    with pytest.raises(CuratorError, match="target database cannot be used"):
        upkeep.move_database(earlier, postgres().replace("/curator_", "/absent_"))
    assert upkeep.move_database(earlier, postgres())["faces"] == 12
    assert not list(root.glob("curator.sqlite*"))
    with pytest.raises(CuratorError, match="has moved"):
        earlier.set_setting("late", "write")

    (tmp_path / "left").rename(root / "curator.sqlite")  # as the last release left it
    erasing.erase(Workspace(root), "drawn", gone.name)
    stored = files_in(root).values()
    assert not any(gone.points.tobytes() in data for data in stored)
    assert sum(kept.points.tobytes() in data for data in stored) == 2
