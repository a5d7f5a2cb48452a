"""Nothing acknowledged is lost, and nothing is left half-written. CURATOR_KILLS=200 runs the whole series."""

import os
import random
import resource
import shutil
import signal
import sqlite3
import subprocess
import time
from contextlib import closing, suppress

import pytest

import db.workspace
from curator_app.workflows import overview
from curator_app.workflows.admin import upkeep
from curator_app.workflows.labels.reviewing import Reviewer
from db import migrate
from db.tables.faces import Annotation, Face
from db.tables.log import LogEntry
from db.tables.models import Model
from db.tables.reviews import VerdictEvent
from db.workspace import Workspace
from landmarks.errors import CuratorError
from tests import made_up
from tests.datasets import killable
from tests.datasets.people import bring
from tests.forking import forking
from tests.helpers import command, count, refusal
from training import load_student, model_file
from training.progress import silent

KILLS = int(os.environ.get("CURATOR_KILLS", "10"))
NEXT_MIGRATION = """
import sqlalchemy as sa
from alembic import op
revision, down_revision = "next", "{head}"
def upgrade():
    for number in range(6):
        with op.batch_alter_table("faces", recreate="always") as faces:
            faces.add_column(sa.Column(f"extra{{number}}", sa.Integer))
"""


class Child:
    """A job in a process of its own. It is forked from one that has done the imports, so a kill falls in the work."""

    def __init__(self, kind, root, source):
        self.lines, theirs = forking.Pipe(duplex=False)
        self.process = forking.Process(target=killable.run, args=(kind, root, source, theirs))
        self.process.start()
        theirs.close()
        self.lines.recv()

    def acknowledged(self):
        """The faces whose verdicts it has reported as saved, once it has ended."""
        self.process.join()
        faces = []
        with suppress(EOFError):
            while True:
                faces.append(self.lines.recv())
        return faces


def state(root):
    opened = Workspace(root)
    report = upkeep.check(opened, silent)
    assert (report["problems"], report["repaired"]["faces"]) == ([], 0)
    tables = (Annotation, VerdictEvent, Model, LogEntry)
    found = (overview.status(opened)["datasets"], [count(opened, table) for table in tables])
    opened.engine.dispose()
    return found


def source_for(kind, workspace, folder, monkeypatch):
    if kind == "label":
        bring(workspace, made_up.write_folder(folder, range(100, 114), labelled=False), "bare")
    if kind == "migrate":
        shutil.copytree(migrate.MIGRATIONS, folder)
        (folder / "versions/next.py").write_text(NEXT_MIGRATION.format(head=db.workspace.FORMAT))
        monkeypatch.setattr(migrate, "MIGRATIONS", folder)
        monkeypatch.setattr(db.workspace, "FORMAT", "next")
    if kind == "import":  # new photos, and corrections of stored ones
        made_up.write_folder(folder, range(20, 50))
        for number in range(20, 30):
            made_up.write_pts(folder / f"p{number}.pts", made_up.face(number).points + 0.5)
    return folder


@pytest.mark.parametrize("kind", killable.JOBS)
def test_a_killed_job_loses_nothing_and_is_finished_by_running_it_again(empty, tmp_path, monkeypatch, kind):
    bring(empty, made_up.write_folder(tmp_path / "first", range(killable.FACES)))
    source = source_for(kind, empty, tmp_path / "source", monkeypatch)
    empty.engine.dispose()
    whole = Child(kind, shutil.copytree(empty.root, tmp_path / "whole"), source)
    began = time.monotonic()
    whole.acknowledged()
    seconds = time.monotonic() - began
    assert whole.process.exitcode == 0
    expected = state(tmp_path / "whole")
    rng = random.Random(kind)
    kills = 0
    while kills < KILLS // len(killable.JOBS):
        root = shutil.copytree(empty.root, tmp_path / "killed")
        child = Child(kind, root, source)
        child.process.join(rng.uniform(0, seconds))
        child.process.kill()
        acknowledged = child.acknowledged()
        assert child.process.exitcode in (0, -signal.SIGKILL)
        kills += child.process.exitcode != 0  # a job that had already ended does not count
        state(root)
        survivor = Workspace(root)
        assert count(survivor, Face, Face.id.in_(acknowledged), Face.verdict == "rejected") == len(acknowledged)
        killable.JOBS[kind](survivor, source, lambda face: None)
        survivor.engine.dispose()
        assert state(root) == expected
        assert kind != "migrate" or list((root / "backups").glob("before-migration-*.sqlite"))
        shutil.rmtree(root)


def no_room():
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))


def test_a_full_disk_leaves_an_earlier_export_whole(empty, tmp_path):
    (earlier := tmp_path / "out" / "teacher.lcm").parent.mkdir()
    earlier.write_bytes(b"an earlier export")
    assert "File too large" in refusal(empty.root, "export-model", "teacher", "--out", earlier, preexec_fn=no_room)
    assert [path.read_bytes() for path in earlier.parent.iterdir()] == [b"an earlier export"]


def test_a_full_disk_is_named_and_work_goes_on_afterwards(empty, small_300w):
    assert "disk" in refusal(empty.root, "import", small_300w, "--name", "d", preexec_fn=no_room)
    bring(empty, small_300w)
    assert (count(empty, Face), upkeep.check(empty, silent)["ok"]) == (200, True)


def test_a_read_only_folder_is_named(workspace):
    workspace.engine.dispose()
    for path in (workspace.root, workspace.root / "curator.sqlite"):
        path.chmod(0o555)
    # Root may write anywhere, unless it gives that power up.
    launcher = ["setpriv", "--bounding-set", "-dac_override"] if os.geteuid() == 0 else []
    done = subprocess.run([*launcher, *command(workspace.root, "review", "reject", 1)], capture_output=True, text=True)
    assert done.returncode == 1 and "readonly" in done.stderr and len(done.stderr.splitlines()) == 1
    for path in workspace.root.glob("curator.sqlite*"):
        path.chmod(0o644)
    workspace.root.chmod(0o755)
    assert Reviewer(Workspace(workspace.root), "tester").judge({1: None}, "rejected")["faces"] == [1]


def test_a_newer_workspace_or_model_is_refused_and_left_untouched(workspace, tmp_path, monkeypatch):
    workspace.engine.dispose()
    with closing(sqlite3.connect(workspace.root / "curator.sqlite")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '9999'")
    before = (workspace.root / "curator.sqlite").read_bytes()
    with pytest.raises(CuratorError, match=r"newer release \(workspace format 9999"):
        Workspace(workspace.root)
    assert (workspace.root / "curator.sqlite").read_bytes() == before
    student = load_student()
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "FORMAT_VERSION", 99)
        student.save(tmp_path / "model")
    with pytest.raises(CuratorError, match=r"newer release \(model format 99"):
        load_student(tmp_path / "model")
