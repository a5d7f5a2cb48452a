"""Reviews, snapshots and sessions, on SQLite and on PostgreSQL."""

import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
from alembic import command
from sqlalchemy import text, update
from sqlalchemy.exc import DBAPIError

from curator_app.workflows import (
    backups,
    duplicates,
    erasing,
    face_views,
    labelling,
    overview,
    pose,
    ranking,
    reviewing,
    upkeep,
)
from curator_app.workflows.duplicates import list_duplicates
from curator_app.workflows.importing import import_dataset
from curator_app.workflows.reviewing import Reviewer
from curator_app.workflows.snapshots import freeze, snapshot_rule
from db.faces import FaceFilter
from db.migrate import alembic_config
from db.tables import Annotation, Face, Image, Verdict
from db.tally import KeptTally
from db.workspace import Workspace
from labeling.formats import listing
from landmarks.errors import CuratorError
from landmarks.images import encode_image
from tests.helpers import command as curator_command
from tests.helpers import count, curator, rows_of
from training.progress import silent


@pytest.fixture
def me(any_workspace):
    return Reviewer(any_workspace, "first reviewer")


def current(workspace, face):
    return rows_of(workspace, ids=[face.id])[0]


def snapshot_ids(workspace, **rule):
    return {row.id for row in freeze(workspace, snapshot_rule(workspace, **rule)).rows}


def test_the_migrations_make_the_tables_that_the_code_describes(any_workspace):
    with any_workspace.engine.connect() as connection:
        (config := alembic_config()).attributes["connection"] = connection
        command.check(config)
    assert count(any_workspace, Face) > 200


@pytest.mark.parametrize("table", [Annotation, Verdict])
def test_history_cannot_be_overwritten(any_workspace, me, table):
    me.judge({1: None}, "accepted")
    with pytest.raises((DBAPIError, CuratorError), match="append-only"), any_workspace.write() as session:
        session.execute(update(table).values(author="someone else"))


def test_what_a_snapshot_takes(any_workspace, me):
    taught = sorted(rows_of(any_workspace, "dark", splits=["train"]), key=lambda row: row.confidence)
    people, threshold = rows_of(any_workspace, "300w", splits=["train"]), taught[4].confidence
    me.judge({taught[0].id: None}, "accepted")
    me.edit(taught[1].id, taught[1].annotation_id, taught[1].points.tolist(), taught[1].box)
    me.judge({taught[-1].id: None, people[0].id: None}, "rejected")
    frozen = freeze(any_workspace, snapshot_rule(any_workspace, min_confidence=threshold))
    leaks = count(any_workspace, Face, Face.leaks, Face.split == "train")
    assert {row.id for row in frozen.rows} <= {row.id for row in [*people[1:], *taught[:2], *taught[4:-1]]}
    assert len(frozen.rows) == len(people) + len(taught) - 4 - leaks
    assert {fate: frozen.snapshot.counts[fate] for fate in ("accepted", "edited", "rejected", "unsure")} == {
        "accepted": 1,
        "edited": 1,
        "rejected": 2,
        "unsure": 2,
    }


def test_a_snapshot_is_frozen_and_an_unchanged_one_is_used_again(any_workspace, me):
    first = freeze(any_workspace, snapshot_rule(any_workspace))
    assert freeze(any_workspace, snapshot_rule(any_workspace)).snapshot.id == first.snapshot.id
    face = first.rows[0]
    me.edit(face.id, face.annotation_id, (face.points + 5).tolist(), face.box)
    assert freeze(any_workspace, snapshot_rule(any_workspace)).snapshot.digest != first.snapshot.digest
    assert np.array_equal(rows_of(any_workspace, snapshot=first.snapshot.id)[0].points, face.points)


@pytest.mark.parametrize("copy_is_test", [True, False])
def test_a_near_duplicate_across_the_split_stays_out(any_workspace, tmp_path, copy_is_test):
    original = rows_of(any_workspace, "300w", splits=["train" if copy_is_test else "test"])[15]
    (tmp_path / "in").mkdir()
    (tmp_path / "in/copy.jpg").write_bytes(encode_image(original.image.pixels()[:, ::-1] // 3))
    import_dataset(any_workspace, silent, str(tmp_path / "in"), "copy", split="test" if copy_is_test else "train")
    labelling.label(any_workspace, silent)
    held_back = [original] if copy_is_test else rows_of(any_workspace, "copy")
    assert held_back and not {row.id for row in held_back} & snapshot_ids(any_workspace, min_confidence=0)
    assert any(pair["crosses"] and pair["second"]["image"] == "copy.jpg" for pair in list_duplicates(any_workspace))


def test_validation_faces_are_fixed_and_splits_keep_subjects_whole(any_workspace, data, tmp_path):
    before = {row.id: row.split for row in rows_of(any_workspace)}
    assert {row.domain for row in rows_of(any_workspace, splits=["validation"])} == {"general", "low light"}
    for person in sorted((data / "pitch/pool").glob("person*")):
        (tmp_path / "in" / person.name).mkdir(parents=True)
        for photo in sorted(person.iterdir())[60:63]:
            shutil.copyfile(photo, tmp_path / "in" / person.name / photo.name)
    import_dataset(any_workspace, silent, str(tmp_path / "in"), "pitch", domain="extreme pitch")
    assert overview.split_dataset(any_workspace, "pitch", 0.2) == 6
    labelling.label(any_workspace, silent)
    sides = {(row.name[:8], row.split) for row in rows_of(any_workspace, "pitch")}
    assert sorted(split for _, split in sides) == ["test"] * 2 + ["train"] * 6 + ["validation"]
    assert before.items() <= {row.id: row.split for row in rows_of(any_workspace)}.items()


def test_undo_and_redo_walk_through_edits_and_verdicts(any_workspace, me):
    face = rows_of(any_workspace, "dark")[0]
    me.edit(face.id, face.annotation_id, (face.points + 1).tolist(), face.box)
    me.judge({face.id: None}, "accepted")
    me.judge({face.id: None}, "rejected")
    states, undone = [], None
    for _ in range(3):
        undone = me.undo()
        states.append((current(any_workspace, face).verdict, current(any_workspace, face).source))
    assert states == [("accepted", "edited"), ("unreviewed", "edited"), ("unreviewed", "teacher")]
    assert np.array_equal(current(any_workspace, face).points, face.points)
    with pytest.raises(CuratorError, match="nothing to undo"):
        me.undo()
    me.undo(undone["token"])
    assert np.array_equal(current(any_workspace, face).points, face.points + 1)
    assert len(face_views.history(any_workspace, face.id)) == 8


def test_one_undo_takes_a_bulk_action_back_but_not_someone_elses_later_verdict(any_workspace, me):
    faces = me.accept_confident(FaceFilter(["dark"]), 0.5)["faces"]
    assert len(faces) == count(any_workspace, Face, Face.confidence >= 0.5) > 10
    Reviewer(any_workspace, "second reviewer").judge({faces[0]: None}, "accepted")
    assert me.undo()["faces"] == faces[1:]
    assert count(any_workspace, Face, Face.verdict != "unreviewed") == 1


def test_a_request_sent_twice_acts_once(any_workspace, me):
    assert me.judge({5: None}, "rejected", token="same") == me.judge({5: None}, "rejected", token="same")
    assert count(any_workspace, Verdict) == 1


def test_two_edits_of_one_label_are_both_kept_as_a_conflict(any_workspace, me):
    face = rows_of(any_workspace, "dark")[0]
    mine = me.edit(face.id, face.annotation_id, (face.points + 1).tolist(), face.box)["labels"][face.id]
    Reviewer(any_workspace, "second reviewer").edit(face.id, face.annotation_id, (face.points + 2).tolist(), face.box)
    assert [row.id for row in rows_of(any_workspace, conflicts=True)] == [face.id]
    with pytest.raises(CuratorError, match="changed since you saw it"):
        me.judge({face.id: mine}, "accepted")
    me.restore(mine)
    assert np.array_equal(current(any_workspace, face).points, face.points + 1)
    assert rows_of(any_workspace, conflicts=True) == []


def test_labelling_again_never_replaces_a_persons_work(any_workspace, me):
    edited, accepted, rejected, *others = rows_of(any_workspace, "dark")
    me.edit(edited.id, edited.annotation_id, (edited.points + 1).tolist(), edited.box)
    me.judge({accepted.id: None}, "accepted")
    me.judge({rejected.id: None}, "rejected")
    kept = {row.id: row.annotation_id for row in rows_of(any_workspace) if row.id not in {other.id for other in others}}
    assert labelling.label(any_workspace, silent, again=True)["faces"] == len(others)
    assert kept.items() <= {row.id: row.annotation_id for row in rows_of(any_workspace)}.items()


def test_a_session_is_shared_resumed_and_summed_up(any_workspace, me):
    reviewing.start_session(any_workspace, "dark ones", FaceFilter(["dark"]), "least trusted", 20)

    def dealt(holder):
        return [face["id"] for face in face_views.deal(any_workspace, "dark ones", holder, [])["faces"]]

    mine, theirs = dealt("one"), dealt("two")
    assert (len(mine), len(theirs), set(mine) & set(theirs), dealt("one")) == (12, 8, set(), mine)
    assert mine[0] == min(rows_of(any_workspace, "dark"), key=lambda row: row.confidence).id
    expected = reviewing.sessions(any_workspace)[0]["wrong_left"]
    me.judge(dict.fromkeys(mine), "accepted")
    assert reviewing.sessions(any_workspace)[0]["wrong_left"] < expected / 3
    me.skip("dark ones", theirs[0])
    me.judge(dict.fromkeys(theirs[1:]), "rejected")
    summary = reviewing.sessions(any_workspace)[0]
    assert [summary[what] for what in ("accepted", "rejected", "skipped", "open", "ended")] == [12, 7, 1, 0, True]
    reviewing.end_session(any_workspace, "dark ones", resume=True)
    assert dealt("two") == theirs[:1]


def test_a_guided_test_set_leaves_training(any_workspace):
    assert reviewing.start_test_set(any_workspace, "own test", FaceFilter(["dark"]), 5)["faces"] == 5
    tests = {row.id for row in rows_of(any_workspace, "dark", splits=["test"])}
    assert len(tests) >= 5 and not tests & snapshot_ids(any_workspace, min_confidence=0)


def test_outliers_come_worst_first_with_reasons(any_workspace, me):
    face = rows_of(any_workspace, "300w", splits=["test"])[20]
    me.edit(face.id, face.annotation_id, face.points[np.r_[16:-1:-1, 17:68]].tolist(), face.box)
    assert ranking.rank(any_workspace, silent, ["300w"])["scored"] == 200
    worst = ranking.outliers(any_workspace, ["300w"])
    assert (worst[0]["image"], worst[0]["reason"]) == (face.name, "the points of the jaw run backwards")
    assert ranking.rank(any_workspace, silent, ["300w"])["scored"] == 0
    assert len(ranking.outliers(any_workspace, ["300w"], "most to learn from", 5)) == 5
    assert sum(cell["faces"] for cell in pose.pose_map(any_workspace, FaceFilter(["300w"]))) == 200


def test_deleting_for_good_removes_the_pixels_and_names_the_models(any_workspace):
    face = rows_of(any_workspace, snapshot=1)[0]
    assert erasing.erase(any_workspace, "300w", face.name) == {
        "images": 1,
        "faces": 1,
        "models_trained_on_it": ["first"],
    }
    dark = [row.image.path for row in rows_of(any_workspace, "dark")]
    erasing.erase(any_workspace, "dark")
    assert not any(path.exists() for path in [face.image.path, *dark])
    assert list(overview.status(any_workspace)["datasets"]) == ["300w"]
    assert upkeep.check(any_workspace, silent)["ok"]


def test_check_repairs_a_faces_cached_state(any_workspace, me):
    me.judge({3: None}, "rejected")
    with any_workspace.write() as session:
        session.execute(text("UPDATE faces SET verdict = 'accepted', annotation_id = NULL WHERE id = 3"))
    assert upkeep.check(any_workspace, silent)["repaired"]["faces"] == 2
    assert [(row.verdict, row.source) for row in rows_of(any_workspace, ids=[3])] == [("rejected", "imported")]


WRITER = """
import sys
from curator_app.workflows.reviewing import Reviewer
from db.workspace import Workspace
reviewer = Reviewer(Workspace(sys.argv[1]), sys.argv[2])
print(flush=True)
input()
for face in range(1, 41):
    reviewer.judge({face: None}, "accepted")
"""


def test_eight_writers_and_a_backup_beside_an_import(any_workspace, data, tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER, any_workspace.root, f"writer {number}"], **pipes)
        for number in range(8)
    ]
    for writer in writers:
        writer.stdout.readline()
    importer = subprocess.Popen(
        curator_command(any_workspace.root, "import", data / "300w/helen", "--name", "helen"), **pipes
    )
    while "Importing" not in importer.stderr.readline():
        assert importer.poll() is None
    for writer in writers:
        print(file=writer.stdin, flush=True)
    time.sleep(0.3)
    backups.backup(any_workspace, silent, tmp_path / "backup.zip")
    assert [(writer.communicate()[1], writer.returncode) for writer in writers] == [("", 0)] * 8
    assert importer.wait() == 0
    assert count(any_workspace, Verdict) == 8 * 40

    backups.restore(tmp_path / "backup.zip", tmp_path / "restored")
    report = upkeep.check(Workspace(tmp_path / "restored"), silent)
    assert (report["ok"], report["models"], report["repaired"]["faces"]) == (True, 1, 0)
    assert report["images"] > 230
    with pytest.raises(CuratorError, match="not empty"):
        backups.restore(tmp_path / "backup.zip", any_workspace.root)


def test_a_backup_is_private_and_restores_past_the_limits_of_an_import(workspace, tmp_path, monkeypatch):
    monkeypatch.setattr(listing, "MAX_ARCHIVE_BYTES", 1000)
    monkeypatch.setattr(listing, "MAX_ARCHIVE_ENTRIES", 10)
    assert backups.backup(workspace, silent, tmp_path / "all.zip")["files"] == count(workspace, Image) + 1
    assert (tmp_path / "all.zip").stat().st_mode & 0o077 == 0
    backups.restore(tmp_path / "all.zip", tmp_path / "restored")
    assert upkeep.check(Workspace(tmp_path / "restored"), silent)["ok"]


def test_an_app_left_running_cannot_write_to_a_database_that_has_moved(workspace, postgres):
    upkeep.move_database(Workspace(workspace.root), postgres())
    with pytest.raises(CuratorError, match="has moved"):
        Reviewer(workspace, "late").judge({1: None}, "rejected")


def test_a_leak_follows_splitting_and_deleting(any_workspace, tmp_path, monkeypatch):
    monkeypatch.setattr(duplicates, "_SHARE", 7)
    originals = [row for row in rows_of(any_workspace, "300w", splits=["train"]) if "lfpw" in row.name][-4:]
    (tmp_path / "in").mkdir()
    for row in originals:
        (tmp_path / f"in/{row.id}.jpg").write_bytes(encode_image(row.image.pixels()[:, ::-1]))
    assert import_dataset(any_workspace, silent, str(tmp_path / "in"), "copy", domain="own")["near_duplicates"] == 4
    leaking = (Face.leaks, Face.id.in_([row.id for row in originals]))
    assert count(any_workspace, Face, *leaking) == 0
    assert overview.split_dataset(any_workspace, "copy", 0.5) == count(any_workspace, Face, *leaking) == 2
    erasing.erase(any_workspace, "copy")
    assert count(any_workspace, Face, *leaking) == 0


def test_a_kept_tally_follows_the_writes_of_this_process_and_of_others(any_workspace):
    kept = KeptTally(any_workspace.engine)

    def counts():
        return overview.status(any_workspace, kept)["datasets"]

    assert counts()["300w"]["rejected"] == 0
    assert (counts() is counts()) == any_workspace.is_sqlite
    Reviewer(any_workspace, "tester").judge({1: None}, "rejected")
    assert counts()["300w"]["rejected"] == 1
    curator(any_workspace.root, "review", "reject", 2)
    assert counts()["300w"]["rejected"] == 2
    assert counts() == overview.status(any_workspace)["datasets"]
