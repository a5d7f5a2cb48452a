"""Verdicts, edits and undo, on SQLite and on PostgreSQL."""

import sqlite3
from dataclasses import replace

import numpy as np
import pytest
from sqlalchemy import event, text

from curator_app.workflows.admin import upkeep
from curator_app.workflows.labels import face_views, reviewing
from curator_app.workflows.labels.reviewing import ChangedSinceSeen, Reviewer
from db.changes import FaceVersion
from db.faces import FaceFilter
from db.labelling import store_labels
from db.labels import NewLabel
from db.tables.faces import Annotation, Face
from db.tables.log import LogEntry
from db.tables.reviews import VerdictEvent
from landmarks.errors import CuratorError
from landmarks.label import Label
from tests.helpers import count, current, rows_of, snapshot_ids
from training.progress import silent


def seen(face):
    return FaceVersion(face.annotation_id, face.verdict_id)


def state(workspace, face):
    now = current(workspace, face)
    return now.verdict, now.source, round(float(np.nanmean(now.points - face.points)))


def test_undo_and_redo_walk_through_edits_and_verdicts(any_workspace, me):
    face = rows_of(any_workspace, "dark")[0]
    steps = [
        lambda: me.judge({face.id: None}, "rejected"),
        lambda: me.edit(face.id, None, face.points + 1, face.box),
        lambda: me.judge({face.id: None}, "accepted"),
        lambda: me.restore(face.annotation_id),
    ]
    states = [state(any_workspace, face)]
    for step in steps:
        step()
        states.append(state(any_workspace, face))
    assert states == [
        ("unreviewed", "teacher", 0),
        ("rejected", "teacher", 0),
        ("unreviewed", "edited", 1),
        ("accepted", "edited", 1),
        ("unreviewed", "teacher", 0),
    ]
    for walk, expected in ((me.undo, states[-2::-1]), (me.redo, states[1:]), (me.undo, states[-2::-1])):
        assert [walk() and state(any_workspace, face) for _ in steps] == expected
        with pytest.raises(CuratorError, match="there is nothing to"):
            walk()
    assert current(any_workspace, face).made_by == "teacher"
    me.judge({face.id: None}, "accepted")
    with pytest.raises(CuratorError, match="nothing to redo"):
        me.redo()


def test_an_undo_leaves_what_someone_else_has_changed_since(any_workspace, me):
    other = Reviewer(any_workspace, "second reviewer")
    faces = me.accept_confident(FaceFilter(["dark"]), 0.5)["faces"]
    assert len(faces) == count(any_workspace, Face, Face.confidence >= 0.5) > 10
    other.judge({faces[0]: None}, "accepted")
    other.judge({faces[0]: None, faces[1]: None}, "rejected")
    other.undo()
    assert me.undo()["faces"] == faces[1:]
    assert count(any_workspace, Face, Face.verdict != "unreviewed") == 1

    face = rows_of(any_workspace, "300w")[0]
    me.edit(face.id, None, face.points + 1, face.box)
    other.judge({face.id: None}, "accepted")
    assert me.undo()["faces"] == []
    assert state(any_workspace, face) == ("accepted", "edited", 1)


def test_a_bulk_accept_keeps_to_its_filter_and_to_the_labels_that_were_counted(workspace):
    me = Reviewer(workspace, "ann")
    assert me.accept_confident(FaceFilter(sources=["imported"]), 0)["faces"] == []
    counted, _, newest = face_views.sample(workspace, reviewing.confident(FaceFilter(), 0), 3)
    face = rows_of(workspace, "dark")[0]
    Reviewer(workspace, "bob").edit(face.id, None, face.points, face.box + 2)
    assert len(me.accept_confident(FaceFilter(), 0, newest)["faces"]) == counted - 1


def test_a_request_sent_twice_acts_once_and_vouches_for_no_later_version(any_workspace, me):
    assert me.judge({5: None}, "rejected", token="same") == me.judge({5: None}, "rejected", token="same")
    assert count(any_workspace, VerdictEvent) == 1
    assert face_views.outcome(any_workspace, "same", [5]) == (
        "rejecting 1 face",
        {5: seen(rows_of(any_workspace, ids=[5])[0])},
    )
    Reviewer(any_workspace, "second reviewer").judge({5: None}, "accepted")
    _, left = face_views.outcome(any_workspace, "same", [5])
    with pytest.raises(ChangedSinceSeen):
        me.judge(left, "accepted")


@pytest.mark.parametrize("change", ["verdict", "label"])
def test_a_late_write_never_replaces_a_persons_newer_one(workspace, change):
    me, other = Reviewer(workspace, "ann"), Reviewer(workspace, "bob")
    face, untouched = rows_of(workspace, "dark", splits=["train"])[:2]
    if change == "verdict":
        other.judge({face.id: seen(face)}, "rejected", "blurred")
    else:
        other.edit(face.id, seen(face), face.points + 2, face.box)
    theirs = state(workspace, face)
    version = seen(current(workspace, face))
    for verdict in ("accepted", "rejected"):
        with pytest.raises(ChangedSinceSeen, match=r"bob (rejected it \(blurred\)|moved \d+ points)"):
            me.judge({untouched.id: seen(untouched), face.id: seen(face)}, verdict)
    with pytest.raises(ChangedSinceSeen):
        me.restore(face.annotation_id, seen=seen(face))
    assert current(workspace, untouched).verdict == "unreviewed"

    def conflicts():
        return [row.id for row in rows_of(workspace, conflicts=True)]

    late = me.edit(face.id, seen(face), face.points + 1, face.box)
    assert late["late"] and (seen(current(workspace, face)), conflicts()) == (version, [face.id])
    assert face_views.history(workspace, face.id)[-1]["label"] == late["labels"][face.id]
    assert (face.id in snapshot_ids(workspace, min_confidence=0)) == (change == "label")
    me.keep_current(face.id, version)
    assert (state(workspace, face), conflicts()) == (theirs, [])
    me.undo()
    assert conflicts() == [face.id]
    me.restore(late["labels"][face.id], seen=version)
    assert (state(workspace, face), conflicts()) == (("unreviewed", "edited", 1), [])
    me.undo()
    assert state(workspace, face) == theirs
    assert other.undo()["faces"] == [face.id]
    assert state(workspace, face) == ("unreviewed", "teacher", 0)
    assert upkeep.check(workspace, silent)["repaired"]["faces"] == 0


def test_a_write_is_late_after_an_undo_of_what_was_seen_but_not_after_a_change_with_its_undo(workspace):
    me, other = Reviewer(workspace, "ann"), Reviewer(workspace, "bob")
    face = rows_of(workspace, "dark")[0]
    other.edit(face.id, None, face.points + 2, face.box)
    edited = current(workspace, face)
    other.undo()
    with pytest.raises(ChangedSinceSeen, match="bob undid"):
        me.judge({face.id: seen(edited)}, "accepted")
    me.judge({face.id: seen(face)}, "accepted")
    assert other.redo()["faces"] == []
    me.undo()
    assert other.undo()["faces"] == []
    assert state(workspace, face) == ("unreviewed", "teacher", 0)


def relabel(workspace, face, shift):
    with workspace.write() as session:
        old = NewLabel.like(session.get(Annotation, face.annotation_id))
        new = replace(old, label=Label.of(face.points + shift, box=face.box))
        assert store_labels(session, {face.id: new}, {face.id: session.get(Face, face.id).annotation_id})


def test_a_person_wins_over_a_models_newer_label(any_workspace, me):
    judged, edited = rows_of(any_workspace, "dark")[:2]
    for face in (judged, edited):
        relabel(any_workspace, face, 5)
    me.judge({judged.id: seen(judged)}, "accepted")
    assert state(any_workspace, judged) == ("accepted", "teacher", 0)
    me.undo()
    assert state(any_workspace, judged) == ("unreviewed", "teacher", 5)
    relabel(any_workspace, judged, 7)
    me.redo()
    assert state(any_workspace, judged) == ("accepted", "teacher", 0)
    assert not me.edit(edited.id, seen(edited), edited.points + 1, edited.box)["late"]
    assert state(any_workspace, edited) == ("unreviewed", "edited", 1)


def test_a_redo_is_on_the_label_that_was_judged(workspace):
    me = Reviewer(workspace, "ann")
    face = rows_of(workspace, "dark")[0]
    me.judge({face.id: seen(face)}, "accepted")
    me.undo()
    relabel(workspace, face, 5)
    me.redo()
    assert state(workspace, face) == ("accepted", "teacher", 0)


def test_the_same_verdict_twice_is_one_action(workspace):
    me = Reviewer(workspace, "ann")
    face = rows_of(workspace, "dark")[0]
    entries = count(workspace, LogEntry)
    me.judge({face.id: seen(face)}, "rejected", "blurred")
    for version in (seen(face), seen(current(workspace, face))):
        assert me.judge({face.id: version}, "rejected")["faces"] == []
    assert (count(workspace, LogEntry), count(workspace, VerdictEvent)) == (entries + 1, 1)
    assert me.judge({face.id: None}, "rejected", "not a face")["faces"] == [face.id]


def test_lists_of_faces_may_be_longer_than_sqlites_limit_on_variables(workspace):
    """At 100 here, for Debian's build hides the usual 32,766."""
    workspace.engine.dispose()
    event.listen(workspace.engine, "connect", lambda own, _: own.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, 100))
    with pytest.raises(CuratorError, match="too many SQL variables"), workspace.read() as session:
        session.execute(text(f"SELECT {', '.join(f':n{n}' for n in range(101))}"), {f"n{n}": n for n in range(101)})
    ids = [row.id for row in rows_of(workspace)]
    me = Reviewer(workspace, "ann")
    assert len(ids) > 200
    assert reviewing.start_session(workspace, "all", FaceFilter(ids=ids), "as imported")["faces"] == len(ids)
    assert len(face_views.deal(workspace, 1, "ann")["held"]) == 12
    assert me.judge(dict.fromkeys(ids), "accepted")["faces"] == sorted(ids)
    assert len(rows_of(workspace, ids=ids, verdicts=["accepted"])) == len(face_views.describe(workspace, ids)["faces"])
    Reviewer(workspace, "bob").judge(dict.fromkeys(ids[10:]), "rejected")
    assert me.undo()["faces"] == sorted(ids[:10])
