"""Fine-tuning in a workspace, for every kind of student."""

from dataclasses import replace

import pytest

from curator_app.workflows.models import lineage, recognising, registry
from curator_app.workflows.models.snapshots import as_faces, snapshot_rule
from curator_app.workflows.training.students import StudentRequest, prepare, train_candidate
from landmarks.errors import CuratorError
from landmarks.schemes import IBUG
from landmarks.vocabulary import Verdict
from tests.helpers import in_process, rows_of
from training.gtx.settings import Gtx
from training.gtx.weights import face_weights

BRIEF = {"views": 100, "samples": 200}


@pytest.mark.parametrize(
    ("method", "start", "options"),
    [
        ("ert", "first", ("--from", "first", "--samples", 200)),
        ("lbf", "student", ("--from", "student", "--samples", 200)),
        ("cnn", "student-cnn", ("--steps", 2, "--batch", 4, "--scheme", "five")),
    ],
)
def test_the_starts_terms_and_pictures_carry_over(workspace, method, start, options):
    command = (workspace.root, "train", method, "--name", "tuned", "--dataset", "dark", "--views", 100, *options)
    result = in_process(*command)
    assert (result["trained"], result["start"], result["points"]) == (True, start, 5 if method == "cnn" else 68)
    assert not in_process(*command)["trained"]

    tuned, parent = (registry.resolve(workspace, name) for name in ("tuned", start))
    assert tuned.kind == method == tuned.load().kind
    assert registry.parent_of(workspace, tuned).name == start
    assert set(recognising.trained_on(workspace, parent)) < set(recognising.trained_on(workspace, tuned))
    inherited, own = ({part["name"] for part in lineage.of_model(workspace, model)} for model in (parent, tuned))
    assert inherited | {start, "dark"} <= own
    assert not list(workspace.folder("checkpoints").iterdir())


def test_a_candidate_is_not_crowned(workspace):
    made = train_candidate(workspace, StudentRequest("lbf", "tuned", start="student", changes=BRIEF))
    assert (made.model.name, registry.champion(workspace).name) == ("tuned", "first")
    assert not made.model.settings["gtx"]["teacher"]  # the teacher's labels are not held to a share


@pytest.mark.parametrize(
    ("method", "options", "cause"),
    [
        ("ert", {"start": "student"}, "LBF"),
        ("cnn", {"start": "teacher"}, "teacher"),
        ("lbf", {"start": "student", "changes": {"stages": 3}}, "stages"),
        ("lbf", {"start": "student", "changes": {"target": "dlib"}}, "dlib"),
        ("lbf", {"start": "student", "changes": {"rate": float("nan")}}, "rate"),
        ("lbf", {"start": "student", "preset": "LBF555"}, "preset"),
        ("lbf", {"start": "student", "points": "eyes"}, "68 points"),
        ("lbf", {"start": "student", "scheme": "five"}, "68 points"),
        ("lbf", {"changes": {"steps": 3}}, "steps"),
        ("cnn", {"changes": {"trees": 3}}, "trees"),
        ("svm", {}, "ert, lbf, cnn"),
    ],
)
def test_what_cannot_work_is_refused_before_any_training(empty, method, options, cause):
    with pytest.raises(CuratorError, match=cause):
        prepare(empty, StudentRequest(method, "new", **options))


def test_unreviewed_labels_count_as_far_as_the_teacher_is_sure(workspace):
    row = rows_of(workspace, "dark", splits=["train"])[0]
    doubted = replace(row, confidence=0.6)
    rows = [doubted, replace(row, confidence=0.99), replace(doubted, verdict=Verdict.ACCEPTED)]
    shares = face_weights(as_faces(workspace, rows, IBUG), Gtx())
    assert shares[0] < shares[1] < shares[2]
    assert snapshot_rule(workspace).min_confidence == 0.5
