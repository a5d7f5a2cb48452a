"""The database's own promises, on SQLite and on PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from alembic import command
from sqlalchemy import update
from sqlalchemy.exc import DBAPIError

from curator_app.workflows import overview
from curator_app.workflows.admin import backups, upkeep
from curator_app.workflows.datasets import importing, splitting
from curator_app.workflows.labels.reviewing import Reviewer
from db.migrate import alembic_config
from db.tables.faces import Annotation, Face
from db.tables.reviews import VerdictEvent
from db.tally import CachedTally
from db.workspace import Workspace
from landmarks.errors import CuratorError
from tests import made_up
from tests.datasets.people import bring
from tests.helpers import count, rows_of, until
from training.progress import silent


def test_the_migrations_make_the_tables_that_the_code_describes(any_empty):
    with any_empty.engine.connect() as connection:
        (config := alembic_config()).attributes["connection"] = connection
        command.check(config)


def test_history_cannot_be_overwritten(any_empty, tmp_path):
    bring(any_empty, made_up.write_folder(tmp_path / "in", [1]))
    Reviewer(any_empty, "tester").judge({1: None}, "accepted")
    for table in (Annotation, VerdictEvent):
        with pytest.raises((DBAPIError, CuratorError), match="append-only"), any_empty.write() as session:
            session.execute(update(table).values(author="someone else"))


def test_validation_faces_are_drawn_for_each_domain_and_then_stay(workspace, tmp_path):
    before = {row.id: row.split for row in rows_of(workspace)}
    assert {row.domain for row in rows_of(workspace, splits=["validation"])} == {"general", "low light"}
    for number in range(18):
        made_up.write_face(tmp_path / f"in/person{number // 2}/{number}.jpg", number)
    bring(workspace, tmp_path / "in", "pitch", domain="extreme pitch")
    assert splitting.split_photos(workspace, splitting.SplitRequest("pitch", 0.2))["photos_moved"] == 4
    sides = {(row.name[:7], row.split) for row in rows_of(workspace, "pitch")}
    assert sorted(split for _, split in sides) == ["test"] * 2 + ["train"] * 6 + ["validation"]
    assert before.items() <= {row.id: row.split for row in rows_of(workspace)}.items()


def judge_all(root, name, start):
    reviewer = Reviewer(Workspace(root), name)
    start.wait()
    for face in range(1, 11):
        reviewer.judge({face: None}, "accepted")


def test_eight_writers_and_a_backup_beside_an_import(any_workspace, small_300w, tmp_path, monkeypatch):
    monkeypatch.setattr(importing, "_BATCH", 10)
    start = Barrier(10)
    with ThreadPoolExecutor(9) as pool:
        writers = [pool.submit(judge_all, any_workspace.root, f"writer {number}", start) for number in range(8)]
        importer = pool.submit(lambda: (start.wait(), bring(Workspace(any_workspace.root), small_300w / "afw"))[1])
        start.wait()
        until(lambda: importer.done() or count(any_workspace, Face) > 230)
        backups.backup(any_workspace, silent, tmp_path / "backup.zip")
        assert [writer.result() for writer in writers] == [None] * 8
        assert importer.result()["faces"] == 40
    assert count(any_workspace, VerdictEvent) == 8 * 10

    backups.restore(tmp_path / "backup.zip", tmp_path / "restored")
    report = upkeep.check(restored := Workspace(tmp_path / "restored"), silent)
    assert (report["ok"], report["models"], report["repaired"]["faces"]) == (True, 1, 0)
    assert count(restored, Face) > 230


def test_a_kept_tally_follows_the_writes_of_any_connection(any_workspace):
    kept = CachedTally(any_workspace.engine)

    def counts():
        return overview.status(any_workspace, kept)["datasets"]

    assert counts()["300w"]["rejected"] == 0
    assert (counts() is counts()) == any_workspace.is_sqlite
    Reviewer(any_workspace, "tester").judge({1: None}, "rejected")
    assert counts()["300w"]["rejected"] == 1
    Reviewer(Workspace(any_workspace.root), "other").judge({2: None}, "rejected")
    assert counts()["300w"]["rejected"] == 2
    assert counts() == overview.status(any_workspace)["datasets"]
