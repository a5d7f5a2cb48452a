"""Teachers of other schemes in a workspace, and learning from corrections."""

import numpy as np
import pytest

from curator_app import jobs, triggers
from curator_app.workflows.datasets.schemes import working_scheme
from curator_app.workflows.labels import learning
from curator_app.workflows.labels.reviewing import Reviewer
from curator_app.workflows.models import registry
from labeling import load_teacher
from landmarks.errors import CuratorError
from landmarks.geometry import bounding_box
from landmarks.vocabulary import ModelKind, Source
from tests import made_up
from tests.helpers import in_process, rows_of, until
from tests.pipeline.conftest import write_video
from tests.schemes import gazing
from tests.schemes.conftest import PHOTOS
from tests.schemes.gazing import PUPILS
from training import load_student

CHIN = 8


def with_pupils(workspace):
    in_process(workspace.root, "scheme", "new", "gaze", "--add", "left_pupil", "--add", "right_pupil")
    return in_process(workspace.root, "scheme", "use", "gaze")


def unreviewed(workspace, **where):
    return rows_of(workspace, sources=[Source.TEACHER], verdicts=["unreviewed"], **where)


def correct(workspace, count, change):
    rows = unreviewed(workspace, splits=["train"])[:count]
    for row in rows:
        Reviewer(workspace, "reviewer").edit(row.id, row.annotation_id, change(row).tolist(), row.box)
    return rows


def pupils_home(row):
    return np.vstack([row.points[:68], gazing.truth_of(row)[PUPILS]])


def moved(row, index, by):
    points = row.points.copy()
    points[index] += by
    return points


def test_corrections_improve_the_unreviewed_labels_and_no_others(photos, tiny_presets, tmp_path):
    assert with_pupils(photos) == {"scheme": "gaze", "teacher": "gaze-teacher-1", "relabelled": PHOTOS}
    assert {(row.scheme, row.confidence, row.made_by) for row in rows_of(photos)} == {("gaze", 0, "gaze-teacher-1")}

    correct(photos, 10, pupils_home)
    accepted, rejected, *others = unreviewed(photos)
    Reviewer(photos, "reviewer").judge({accepted.id: None}, "accepted")
    Reviewer(photos, "reviewer").judge({rejected.id: None}, "rejected")
    before = {row.id: row.annotation_id for row in rows_of(photos)}
    result = in_process(photos.root, "learn")

    assert (result["teacher"], result["promoted"], result["faces"]) == ("gaze-teacher-2", True, 10)
    assert result["gain"] is None, "corrected faces are no fair measure"
    redone = [row for row in rows_of(photos) if row.annotation_id != before[row.id]]
    assert {row.id for row in redone} == {row.id for row in others}
    assert gazing.pupil_error(redone) < 0.6 * gazing.pupil_error(others)
    assert all(row.confidence > 0.5 and not row.by_people.any() for row in redone)

    in_process(photos.root, "train", "lbf", "--name", "s")
    in_process(photos.root, "export-model", "s", "--out", tmp_path / "s.lcm")
    image, truth = gazing.face(100)
    misses = np.linalg.norm(load_student(tmp_path / "s.lcm").predict(image, bounding_box(truth)) - truth, axis=1)
    assert misses[PUPILS].max() < 0.3 * np.linalg.norm(truth[68] - truth[69])

    again = in_process(photos.root, "learn")
    assert (again["teacher"], again["promoted"]) == ("gaze-teacher-2", False)
    assert in_process(photos.root, "scheme", "use", "300w")["teacher"] == "teacher"
    assert {row.scheme for row in rows_of(photos, ids=[row.id for row in others])} == {"300w"}
    assert in_process(photos.root, "scheme", "use", "gaze")["teacher"] == "gaze-teacher-2"


def test_a_few_corrections_earn_no_trust_and_nor_do_points_that_nobody_placed(photos):
    with_pupils(photos)
    correct(photos, 3, pupils_home)
    result = in_process(photos.root, "learn")
    assert (result["promoted"], result["gain"]) == (False, None)
    assert {row.confidence for row in unreviewed(photos)} == {0}

    correct(photos, 7, pupils_home)
    in_process(photos.root, "learn")
    assert min(row.confidence for row in unreviewed(photos)) > 0.8
    lobes = ["--add", "left_lobe=2", "--add", "right_lobe=14"]
    in_process(photos.root, "scheme", "new", "ears", "--from", "gaze", *lobes)
    in_process(photos.root, "scheme", "use", "ears")
    assert {(row.scheme, row.confidence) for row in unreviewed(photos)} == {("ears", 0)}


def test_a_gain_is_measured_on_imported_labels_that_were_held_out(photos, tmp_path):
    with_pupils(photos)
    before = unreviewed(photos)
    folder = gazing.write_photos(tmp_path / "own", range(100, 112), labelled=True)
    in_process(photos.root, "import", folder, "--name", "own", "--scheme", "gaze", "--split", "train")
    gain = in_process(photos.root, "learn")["gain"]

    def error(rows):
        return np.mean([np.linalg.norm(row.points - gazing.truth_of(row), axis=1) for row in rows])

    assert gain == pytest.approx(1 - error(unreviewed(photos)) / error(before), abs=0.1)


def test_the_68_points_take_on_a_habit_even_to_one_side(photos):
    correct(photos, 6, lambda row: moved(row, CHIN, [4, 3]))
    before = unreviewed(photos)
    assert in_process(photos.root, "learn")["promoted"]
    moves = np.mean([new.points - old.points for old, new in zip(before, unreviewed(photos), strict=True)], 0)
    # Mirrored faces confirm the move down, but speak against the one sideways, which is learnt more slowly.
    assert moves[CHIN] / [4, 3] == pytest.approx([0.7, 1], abs=0.2)
    assert np.abs(np.delete(moves, CHIN, 0)).max() < 0.5


def test_corrections_with_nothing_in_common_leave_the_teacher_in_place(photos):
    rng = np.random.default_rng(0)
    correct(photos, 8, lambda row: moved(row, rng.choice(68, 5, replace=False), rng.normal(0, 6, (5, 2))))
    result = in_process(photos.root, "learn")
    assert (result["teacher"], result["promoted"], result["relabelled"]) == ("teacher", False, 0)
    assert not registry.list_models(photos)


def test_learning_starts_by_itself_when_it_is_due_and_switched_on(photos, monkeypatch):
    submitted = []
    monkeypatch.setattr(jobs, "submit", lambda workspace, request: submitted.append(request))
    correct(photos, 4, lambda row: moved(row, CHIN, [0, 4]))
    assert learning.corrections_to_go(photos) == 1
    correct(photos, 1, lambda row: moved(row, CHIN, [0, 4]))
    in_process(photos.root, "learn", "--no-auto")
    assert not learning.is_due(photos)
    in_process(photos.root, "learn", "--auto")
    triggers.check(photos, "learn")
    assert until(lambda: submitted, 10) == [learning.LearnRequest()]
    learning.learn(photos, learning.LearnRequest())
    assert learning.corrections_to_go(photos) == 3


def test_old_quick_fits_are_deleted_but_stay_in_the_lineage(photos):
    with_pupils(photos)
    for count in (5, 6):
        correct(photos, count, pupils_home)
        in_process(photos.root, "learn")
    names = [model.name for model in registry.list_models(photos, ModelKind.TEACHER)]
    assert len(names) == 2
    assert "gaze-teacher-1" not in names
    shaped_by = {(part["role"], part["name"]) for part in in_process(photos.root, "terms", names[0])["shaped_by"]}
    assert {("teacher", "gaze-teacher-1"), ("starting weights", "teacher"), ("dataset", "photos")} <= shaped_by


def test_a_teacher_of_imported_unnamed_points_labels_bare_photos_and_works_from_its_file(photos, tmp_path):
    for number in range(100, 112):
        gazing.write_photos(tmp_path / "own", [number])
        made_up.write_pts(tmp_path / f"own/{number}/p{number}.pts", gazing.face(number)[1][[69, 68, 30, 8, 0, 16, 57]])
    in_process(photos.root, "import", tmp_path / "own", "--name", "own", "--read-as", "as-is")
    scheme = working_scheme(photos)
    assert (len(scheme), scheme.plain) == (7, True)
    with pytest.raises(CuratorError, match="no training face has people's points in the scheme five"):
        in_process(photos.root, "train", "teacher", "--name", "t", "--from", "teacher", "--scheme", "five")

    result = in_process(photos.root, "train", "teacher", "--name", "t", "--from", "teacher", "--scheme", scheme.name)
    assert (result["points"], result["promoted"], result["relabelled"]) == (7, True, PHOTOS)
    assert result["error"] < 4
    in_process(photos.root, "export-model", "t", "--out", tmp_path / "t.lcm")
    image, truth = gazing.face(200)
    found = load_teacher(tmp_path / "t.lcm").predict(image, bounding_box(truth))
    assert np.linalg.norm(found.points - truth[[69, 68, 30, 8, 0, 16, 57]], axis=1).mean() < 4
    assert found.hidden.shape == found.uncertainty.shape == (7,)

    clip = write_video(tmp_path / "clip.avi", [np.roll(image, shift, axis=1) for shift in (0, 2, 4)])
    tracks = in_process(photos.root, "track", "t", clip, "--overlay", tmp_path / "drawn.webm")["tracks"]
    assert [face["id"] for face in tracks] == [1, 1, 1]
    assert np.linalg.norm(tracks[-1]["points"] - found.points - [4, 0], axis=1).mean() < 2
    assert tracks[-1]["pose"]["yaw"] is not None

    in_process(photos.root, "import", gazing.write_photos(tmp_path / "more", [201]), "--name", "more")
    assert in_process(photos.root, "label")["teacher"] == "t"
    assert [row.scheme for row in rows_of(photos, "more")] == [scheme.name]
