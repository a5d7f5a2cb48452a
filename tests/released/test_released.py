"""What earlier releases stored opens whole."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from sqlalchemy import update
from sqlalchemy.exc import DBAPIError

from curator_app.workflows.admin import backups, upkeep
from curator_app.workflows.datasets import duplicates
from db.tables.faces import Annotation, Photo
from db.workspace import Workspace
from landmarks.errors import CuratorError
from landmarks.pose import pose_columns
from landmarks.schemes import IBUG
from tests import made_up
from tests.datasets.people import bring, by_name, held_back
from tests.helpers import count, snapshot_ids
from tests.released.make import as_stored
from tests.released.opening import opened
from training import load_student
from training.progress import silent

HERE = Path(__file__).parent


@pytest.mark.parametrize("archive", sorted(HERE.glob("workspace-*.zip")), ids=lambda path: path.stem)
def test_each_released_format_opens_whole(archive, tmp_path):
    backups.restore(archive, tmp_path / "old")
    workspace = Workspace(tmp_path / "old")
    assert upkeep.check(workspace, silent)["ok"]
    assert as_stored(workspace) == json.loads(archive.with_suffix(".json").read_text())


@pytest.mark.parametrize(("archive", "blink"), [("0001-model-1", False), ("0002-model-2", True)])
def test_an_old_student_was_trained_without_later_parts_of_gtx(archive, blink, tmp_path):
    shutil.unpack_archive(HERE / f"workspace-{archive}.zip", tmp_path)
    gtx = load_student(next(tmp_path.glob("models/*.lcm"))).settings.gtx
    assert (gtx.mirror, gtx.blink, gtx.worn) == (True, blink, False)


@pytest.fixture(params=["sqlite", "postgresql"])
def faulty(request, tmp_path):
    """Format 0001 on each kind of database, just migrated."""
    yield from opened(HERE / "faulty-0001.zip", "0001", request, tmp_path / "old")


def test_old_labels_are_given_their_origins(faulty):
    faces = by_name(faulty)
    origins = {
        name: (
            face.source,
            np.flatnonzero(face.by_people).tolist(),
            face.made_by,
            bool(face.label and face.label.box_is_outline),
        )
        for name, face in faces.items()
    }
    everything = list(range(68))
    assert origins["p1.jpg"] == ("imported", everything, None, True)
    assert origins["p2.jpg"] == ("edited", everything, None, False)
    assert origins["p20.jpg"] == ("teacher", [], "teacher", False)  # only its box was moved
    assert origins["p21.jpg"] == ("edited", [8, 30], "teacher", True)
    assert origins["p22.jpg"] == origins["p23.jpg"] == ("teacher", [], "teacher", True)  # an undone edit, and none
    assert faces["p20.jpg"].confidence > 0 and "p20.jpg" in by_name(faulty, sources=["teacher"])
    assert faces["p1.jpg"].pitch == pytest.approx(
        pose_columns(faces["p1.jpg"].points, IBUG, faces["p1.jpg"].size)["pitch"]
    )
    assert list(faulty.root.glob("backups/before-migration-from-0001.sqlite"))
    with pytest.raises((DBAPIError, CuratorError), match="append-only"), faulty.write() as session:
        session.execute(update(Annotation).values(author="someone else"))


def test_check_finds_an_old_workspaces_leaks(faulty):
    assert held_back(faulty) == ["p4.jpg"]
    report = upkeep.check(faulty, silent)
    assert report["ok"] and report["repaired"]["faces"] == 0
    assert report["leaks"] == {
        "held_back": 3,
        "newly_found": 2,
        "examples": ["p1.jpg", "p3.jpg", "p4.jpg"],
        "models_trained_on_them": ["leaky"],
    }
    groups = sorted(sorted(copy.name for copy in group) for group in duplicates.list_groups(faulty))
    assert groups == [["crop.jpg", "p3.jpg"], ["p4.jpg", "small.jpg"]]
    trained = snapshot_ids(faulty, datasets=["people"])
    assert [name for name, face in by_name(faulty).items() if face.id in trained] == ["p2.jpg"]


@pytest.mark.parametrize("faulty", ["sqlite"], indirect=True)
def test_an_old_import_is_corrected_by_importing_it_again(faulty, tmp_path):
    made_up.write_pts(tmp_path / "in/val/p6.pts", by_name(faulty)["val/p6.jpg"].points + 0.5)
    (tmp_path / "in/val/p6.jpg").write_bytes(by_name(faulty)["val/p6.jpg"].image.data())
    result = bring(faulty, tmp_path / "in", "folders")
    assert (result["faces"], result["updated"], result["moved"]) == (0, 1, 1)
    assert by_name(faulty)["val/p6.jpg"].split == "validation"


@pytest.mark.parametrize(("cut", "named"), [(1, 6), (3, 0)])
def test_old_folders_are_people_unless_the_split_cuts_through_most(tmp_path, cut, named):
    shutil.unpack_archive(HERE / "workspace-0001-model-1.zip", root := tmp_path / "old")
    with closing(sqlite3.connect(root / "curator.sqlite")) as database, database:
        database.execute(
            "UPDATE photos SET subject = ((id + 1) / 2), name = ((id + 1) / 2) || '/' || name WHERE id <= 6"
        )
        database.execute("UPDATE faces SET split = 'test' WHERE photo_id IN (2, 4, 6) AND photo_id <= ?", [2 * cut])
    assert count(Workspace(root), Photo, Photo.subject_is_named) == named
