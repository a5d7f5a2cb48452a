"""Format 0002's actions and changes are one log afterwards, and can be undone as before."""

import json
from pathlib import Path

import pytest

from curator_app.workflows.admin import upkeep
from curator_app.workflows.datasets import correcting, undoing
from curator_app.workflows.labels import face_views, reviewing
from curator_app.workflows.labels.reviewing import Reviewer
from tests.helpers import rows_of
from tests.released.opening import opened
from training.progress import silent

SAMPLE = Path(__file__).with_name("history-0002.zip")


@pytest.fixture(params=["sqlite", "postgresql"])
def migrated(request, tmp_path):
    yield from opened(SAMPLE, "0002", request, tmp_path / "old")


def faces(workspace):
    return sorted(rows_of(workspace), key=lambda row: row.id)


def test_an_old_history_reads_the_same_and_is_undone_to_its_start(migrated):
    stored = json.loads(SAMPLE.with_suffix(".json").read_text())
    histories = [face_views.history(migrated, row.id) for row in faces(migrated)]
    assert [[[event["who"], event["what"]] for event in events] for events in histories] == stored["history"]
    predictions, *changes = undoing.list_changes(migrated)
    assert [[row["change"], row["title"]] for row in changes] == stored["changes"]
    assert upkeep.check(migrated, silent)["repaired"]["faces"] == 0

    ann, bob = Reviewer(migrated, "ann"), Reviewer(migrated, "bob")
    assert ann.redo()["faces"] == ann.undo()["faces"] == [5]
    late = faces(migrated)[3].points
    assert ann.undo()["faces"] == [4]
    assert (late - faces(migrated)[3].points).mean() == pytest.approx(1)  # bob's edit, which hers had replaced
    assert (bob.undo()["faces"], ann.undo()["faces"]) == ([4], [3])

    assert undoing.undo(migrated, predictions["change"])["models_removed"] == ["theirs"]
    assert [undoing.undo(migrated)["kept"] for _ in changes[:-2]] == [0] * 5
    assert reviewing.sessions(migrated) == []
    assert correcting.details(migrated)["people"].terms == "first terms"
    assert ann.undo()["faces"] == [2]
    assert [round(float(row.points.sum())) for row in faces(migrated)] == stored["first"]
    assert [row.verdict for row in faces(migrated)] == ["rejected"] + ["unreviewed"] * 6
    assert {(row.split, row.domain) for row in faces(migrated)} == {("train", "general")}

    assert bob.undo()["faces"] == [1]
    assert [undoing.undo(migrated)["photos_removed"] for _ in range(2)] == [1, 6]
