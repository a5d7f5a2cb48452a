"""Deleting, checking, relinking, backing up and restoring."""

import os
import shutil
import zipfile
from pathlib import Path

import pytest
from sqlalchemy import select, text

from curator_app.wording.changes import delete_notes
from curator_app.workflows.admin import backups, upkeep
from curator_app.workflows.datasets import erasing
from curator_app.workflows.labels.reviewing import Reviewer
from curator_app.workflows.models import registry
from curator_app.workflows.training import students
from db.tables.base import Base
from db.tables.faces import Image
from db.workspace import Workspace
from labeling.formats import listing
from landmarks.errors import CuratorError
from tests import made_up
from tests.datasets.people import bring, by_name, write_people
from tests.helpers import TINY, count, current, in_process, rows_of
from training.progress import silent


def test_deleting_for_good_removes_the_pixels_and_names_the_models(any_workspace):
    face = rows_of(any_workspace, "300w", snapshot=1)[0]
    foreseen = erasing.consequences(any_workspace, "300w", face.name)
    assert foreseen == {"images": 1, "faces": 1, "models_trained_on_it": ["first"], "also_in": []}
    assert erasing.erase(any_workspace, "300w", face.name) == foreseen
    dark = [row.image.path for row in rows_of(any_workspace, "dark")]
    erasing.erase(any_workspace, "dark")
    assert not any(path.exists() for path in [face.image.path, *dark])
    assert len(rows_of(any_workspace)) == 199
    assert upkeep.check(any_workspace, silent)["ok"]


def test_deleting_an_image_leaves_it_in_other_datasets_with_its_edits(empty, tmp_path):
    for name in ("a", "b"):
        bring(empty, made_up.write_folder(tmp_path / "in", [1, 2]), name)
    face = by_name(empty, "b")["p1.jpg"]
    Reviewer(empty, "tester").edit(face.id, face.annotation_id, (face.points + 2).tolist(), face.box)
    assert "What b holds" in " ".join(delete_notes(erasing.consequences(empty, "a", "p1.jpg"), "a"))
    erasing.erase(empty, "a", "p1.jpg")
    assert list(by_name(empty, "a")) == ["p2.jpg"]
    assert current(empty, face).source == "edited" and face.image.data()


def test_check_repairs_a_faces_cached_state(any_empty, tmp_path):
    bring(any_empty, folder := made_up.write_folder(tmp_path / "in", [1]))
    (face,) = rows_of(any_empty)
    reviewer = Reviewer(any_empty, "tester")
    reviewer.edit(face.id, face.annotation_id, (face.points + 2).tolist(), face.box)
    reviewer.judge({face.id: None}, "rejected")
    made_up.write_pts(folder / "p1.pts", face.points + 1)
    bring(any_empty, folder)
    with any_empty.write() as session:
        session.execute(text("UPDATE faces SET verdict = 'accepted', annotation_id = NULL"))
    assert upkeep.check(any_empty, silent)["repaired"]["faces"] == 2
    assert [(row.verdict, row.source) for row in rows_of(any_empty)] == [("rejected", "edited")]


def test_a_missing_or_changed_image_is_named_and_mended_by_importing_again(workspace, small_300w, tmp_path):
    missing, changed = [row.image.path for row in rows_of(workspace, "300w", snapshot=1)[:2]]
    missing.unlink()
    changed.write_bytes(changed.read_bytes() + b" ")
    problems = " ".join(upkeep.check(workspace, silent)["problems"])
    assert f"cannot read the image {missing}" in problems and f"{changed} has changed" in problems
    packed = backups.backup(workspace, silent, tmp_path / "all.zip")
    assert (packed["ok"], packed["missing"], packed["damaged"]) == (False, [str(missing)], [str(changed)])
    assert not any(changed.name in name for name in zipfile.ZipFile(tmp_path / "all.zip").namelist())
    with pytest.raises(CuratorError, match="the image"):
        students.train(workspace, students.StudentRequest("ert", "new", changes=TINY))
    bring(workspace, small_300w, "300w")
    assert upkeep.check(workspace, silent)["ok"]


def test_a_damaged_model_is_named_and_trained_again(workspace, tmp_path):
    path = registry.resolve(workspace, "first").path
    path.write_bytes(path.read_bytes()[:5000])
    assert "model first" in upkeep.check(workspace, silent)["problems"][0]
    assert backups.backup(workspace, silent, tmp_path / "all.zip")["damaged"] == [str(path)]
    with pytest.raises(CuratorError, match=r"without 1 damaged file.*curator check"):
        in_process(workspace.root, "backup", tmp_path / "by-command.zip")
    path.unlink()
    students.train(workspace, students.StudentRequest("ert", "first", "fast", changes=TINY))
    assert upkeep.check(workspace, silent)["ok"]


@pytest.mark.parametrize("link", [True, False])
def test_relink_mends_lost_and_changed_pictures_and_leaves_the_users_files(empty, tmp_path, link):
    original = made_up.write_folder(tmp_path / "original", [1, 2, 3])
    bring(empty, shutil.copytree(original, tmp_path / "a"), link=link)
    assert (empty.root / "images").exists() != link
    changed, lost, _ = (row.image.path for row in rows_of(empty))
    changed.write_bytes(resaved := changed.read_bytes() + b" ")
    lost.unlink()
    assert upkeep.relink(empty, silent, made_up.write_folder(tmp_path / "no", [4])) == {"found": 0, "still_missing": 2}
    assert upkeep.relink(empty, silent, original) == {"found": 2, "still_missing": 0}
    assert upkeep.check(empty, silent)["ok"]
    assert (changed.read_bytes() == resaved) == link


def every_row(workspace):
    with workspace.read() as session:
        tables = (table for table in Base.metadata.sorted_tables if table.name != "settings")
        return {table.name: sorted(map(repr, session.execute(select(table)))) for table in tables}


def test_moving_the_database_and_restoring_a_backup_keep_every_row(workspace, postgres, tmp_path, monkeypatch):
    monkeypatch.setattr(listing, "MAX_ARCHIVE_BYTES", 1000)
    monkeypatch.setattr(listing, "MAX_ARCHIVE_ENTRIES", 10)
    people = write_people(tmp_path / "in", {1: "ann", 2: "ann"})
    bring(workspace, people, terms="mine")
    bring(workspace, people, split="test")
    face = rows_of(workspace, "dark")[0]
    Reviewer(workspace, "tester").edit(face.id, face.annotation_id, (face.points + 2).tolist(), face.box)
    Reviewer(workspace, "tester").judge({face.id: None}, "rejected", "a reason")
    rows = every_row(workspace)
    assert all(rows[table] for table in ("verdicts", "changed_rows", "models", "snapshot_faces"))
    upkeep.move_database(workspace, postgres())
    moved = Workspace(workspace.root)
    assert every_row(moved) == rows
    assert backups.backup(moved, silent, tmp_path / "all.zip")["files"] == count(moved, Image) + 1
    assert (tmp_path / "all.zip").stat().st_mode & 0o077 == 0
    backups.restore(tmp_path / "all.zip", tmp_path / "restored")
    assert every_row(Workspace(tmp_path / "restored")) == rows
    assert upkeep.check(Workspace(tmp_path / "restored"), silent)["ok"]


def test_backup_and_restore_keep_to_what_windows_allows(empty, tmp_path, monkeypatch):
    def sync(descriptor, sync=os.fsync):
        os.write(descriptor, b"")  # fails, as Windows' sync does, on a file that is open for reading only
        sync(descriptor)

    def not_onto_a_folder(move):
        def checked(source, target):
            if Path(target).is_dir():
                raise PermissionError(13, "Access is denied")
            move(source, target)

        return checked

    bring(empty, made_up.write_folder(tmp_path / "in", [1]))
    monkeypatch.setattr(os, "fsync", sync)
    for name in ("rename", "replace"):
        monkeypatch.setattr(os, name, not_onto_a_folder(getattr(os, name)))
    backups.backup(empty, silent, tmp_path / "all.zip")
    (tmp_path / "there already").mkdir()
    backups.restore(tmp_path / "all.zip", tmp_path / "there already")
    assert rows_of(Workspace(tmp_path / "there already"))[0].image.data()


def test_a_restore_overwrites_nothing_and_takes_only_a_backup(empty, tmp_path):
    backups.backup(empty, silent, tmp_path / "all.zip")
    with pytest.raises(CuratorError, match="already there"):
        backups.backup(empty, silent, tmp_path / "all.zip")
    with pytest.raises(CuratorError, match="not empty"):
        backups.restore(tmp_path / "all.zip", empty.root)
    photos = shutil.make_archive(tmp_path / "photos", "zip", made_up.write_folder(tmp_path / "in", [1]))
    with pytest.raises(CuratorError, match="not a workspace backup"):
        backups.restore(Path(photos), tmp_path / "new")
    assert backups.restore(tmp_path / "all.zip", tmp_path / "new") == {"workspace": str(tmp_path / "new")}
