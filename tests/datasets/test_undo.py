"""One log holds every change, and one undo takes any of them back."""

import random
from contextlib import suppress

import numpy as np
import pytest

from curator_app.workflows.datasets import copy_actions, correcting, duplicates, undoing
from curator_app.workflows.datasets.splitting import SplitRequest, split_photos
from curator_app.workflows.labels.reviewing import Reviewer
from db import models, outside
from db.changes import FaceVersion
from landmarks.errors import CuratorError
from tests import made_up
from tests.datasets.people import bring, held_back, sides, write_copy, write_people
from tests.helpers import in_process, rows_of


@pytest.fixture
def folder(tmp_path):
    return made_up.write_folder(tmp_path / "in", [1, 2, 3])


def predict(workspace, folder, shift):
    """Import the model `theirs`, whose points are off by `shift` pixels."""
    made_up.write_folder(folder, [1, 2, 3])
    for number in (1, 2, 3):
        made_up.write_pts(folder / f"p{number}.pts", made_up.face(number).points + shift)
    return bring(workspace, folder, "unused", made_by="theirs")


def predicted_shift(workspace):
    face = rows_of(workspace)[0]
    with workspace.read() as session:
        if not (model := models.named(session, "theirs")):
            return None
        ((_, points),) = outside.predictions(session, model.id, [face.image_id])[face.image_id]
    return round(float(np.mean(points - face.points)))


def test_a_bare_undo_after_predictions_and_a_mistyped_path_takes_back_the_predictions(any_empty, folder, tmp_path):
    bring(any_empty, folder)
    predict(any_empty, tmp_path / "first", 1)
    predict(any_empty, tmp_path / "second", 2)
    assert predict(any_empty, tmp_path / "second", 2)["change"] is None
    with pytest.raises(CuratorError):
        bring(any_empty, tmp_path / "mistyped")
    assert predicted_shift(any_empty) == 2
    assert undoing.undo(any_empty)["predictions_removed"] == 3
    assert predicted_shift(any_empty) == 1
    assert undoing.undo(any_empty)["models_removed"] == ["theirs"]
    assert (predicted_shift(any_empty), len(rows_of(any_empty))) == (None, 3)
    predict(any_empty, tmp_path / "first", 1)
    assert undoing.undo(any_empty, 1)["photos_removed"] == 3


def test_predictions_that_became_labels_go_with_their_undo(empty, folder, tmp_path):
    bring(empty, made_up.write_folder(tmp_path / "bare", [1, 2, 3], labelled=False))
    assert bring(empty, folder, made_by="theirs")["faces"] == 3
    Reviewer(empty, "ann").judge({1: None}, "accepted")
    undone = undoing.undo(empty)
    assert (undone["faces_removed"], undone["photos_removed"], undone["kept"]) == (2, 0, 1)


def test_work_that_was_undone_does_not_hold_up_an_imports_undo(any_empty, folder):
    bring(any_empty, folder)
    ann = Reviewer(any_empty, "ann")
    face = rows_of(any_empty)[0]
    ann.judge({1: None, 2: None, 3: None}, "accepted")
    ann.edit(face.id, None, face.points + 1, face.box)
    for step in (ann.undo, ann.redo, ann.undo, ann.undo):
        step()
    assert undoing.undo(any_empty)["photos_removed"] == 3
    assert correcting.details(any_empty) == {}


def test_an_undo_that_left_faces_can_be_run_again_once_they_are_free(any_empty, folder):
    bring(any_empty, folder, terms="first")
    original = [row.points for row in rows_of(any_empty)]
    for number in (1, 2, 3):
        made_up.write_pts(folder / f"p{number}.pts", made_up.face(number).points + 2)
    change = bring(any_empty, folder, terms="second")["change"]
    ann = Reviewer(any_empty, "ann")
    ann.judge({1: None}, "accepted")
    undone = undoing.undo(any_empty)
    assert (undone["labels_restored"], undone["kept"], undone["dataset_restored"]) == (2, 1, [])
    assert undoing.find_change(any_empty, change) is None
    ann.undo()
    undone = undoing.undo(any_empty)
    assert (undone["labels_restored"], undone["kept"], undone["dataset_restored"]) == (1, 0, ["terms"])
    assert np.array_equal([row.points for row in rows_of(any_empty)], original)
    assert undoing.undo(any_empty)["photos_removed"] == 3


def test_a_datasets_edit_is_undone_whole_and_holds_up_no_other_undo(any_empty, tmp_path):
    bring(any_empty, write_people(tmp_path / "a", {1: "ann", 2: "bob"}), "a", terms="mine")
    bring(any_empty, write_people(tmp_path / "b", {3: "cy"}), "b")
    split = split_photos(any_empty, SplitRequest("a", to="test", subjects=["ann"]))["change"]
    edit = correcting.correct_dataset(any_empty, "a", "night", "dusk", "theirs", own_subjects=True)["change"]
    assert correcting.correct_dataset(any_empty, "night", "night", "dusk", "theirs")["change"] is None
    undoing.undo(any_empty, split)
    assert set(sides(any_empty).values()) == {"train"}
    correcting.correct_dataset(any_empty, "b", "a")
    with pytest.raises(CuratorError, match="already a dataset 'a'"):
        undoing.undo(any_empty, edit)
    undoing.undo(any_empty)
    assert in_process(any_empty.root, "undo")["dataset_restored"] == ["name", "terms", "own_subjects"]
    details = correcting.details(any_empty)["a"]
    assert (details.terms, details.own_subjects) == ("mine", False)
    assert {row.domain for row in rows_of(any_empty)} == {"general"}


def test_copies_that_were_told_apart_are_copies_again_after_an_undo(empty, tmp_path):
    bring(empty, made_up.write_folder(tmp_path / "a", [1]), "a")
    bring(empty, write_copy(tmp_path / "b/small.jpg", 1, "resized"), "b", split="test")
    copy_actions.set_apart(empty, 1)
    assert held_back(empty) == []
    undoing.undo(empty)
    assert (held_back(empty), len(duplicates.list_groups(empty))) == (["p1.jpg"], 1)


@pytest.mark.parametrize("seed", range(3))
def test_two_reviewers_undos_only_ever_reverse_their_own_latest_write(empty, folder, seed):
    """Each face has a stack of the writes that made it. Versions are remembered, so many writes are late."""
    bring(empty, folder)
    rng = random.Random(seed)
    people = [Reviewer(empty, name) for name in ("ann", "bob")]

    def states():
        return {row.id: (row.points.tobytes(), row.verdict) for row in rows_of(empty)}

    stacks = {face: [(None, state)] for face, state in states().items()}
    remembered = rows_of(empty)
    for _ in range(50):
        person = rng.choice(people)
        before = states()
        step = rng.choice(["edit", "judge", "undo", "undo", "redo"])
        face = rng.choice(remembered[-6:])
        seen = FaceVersion(face.annotation_id, face.verdict_id)
        with suppress(CuratorError):  # a late verdict, or nothing to undo
            if step == "edit":
                person.edit(face.id, seen, face.points + rng.random(), face.box)
            elif step == "judge":
                verdict = "rejected" if before[face.id][1] == "accepted" else "accepted"
                person.judge({face.id: seen}, verdict)
            else:
                getattr(person, step)()
        for key, state in states().items():
            if state == before[key]:
                continue
            if step == "undo":
                assert (stacks[key].pop()[0], state) == (person.name, stacks[key][-1][1])
            else:
                assert step == "redo" or before[key] == (face.points.tobytes(), face.verdict)
                stacks[key].append((person.name, state))
        remembered += rows_of(empty)
    assert undoing.undo(empty)["kept"] == sum(len(stack) > 1 for stack in stacks.values())
