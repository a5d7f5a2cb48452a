"""Rules that retrain."""

import pytest

from curator_app import jobs, triggers
from curator_app.workflows.datasets.correcting import correct_dataset
from curator_app.workflows.datasets.erasing import erase
from curator_app.workflows.labels import labelling, reviewing
from curator_app.workflows.labels.reviewing import Reviewer
from curator_app.workflows.models import managing, registry
from curator_app.workflows.training import rules, students
from db.faces import FaceFilter
from db.workspace import Workspace
from tests import made_up
from tests.helpers import rows_of
from tests.models.helpers import add, train

pytestmark = pytest.mark.usefixtures("quick")
FAST = {"method": "ert", "preset": "fast"}
AT_ONCE = 1e-9  # hours


def retrain(workspace):
    return [run["model"] for run in rules.retrain_if_due(workspace, rules.RetrainRequest())["runs"]]


def test_a_burst_gives_one_run_and_an_unchanged_snapshot_none(small, run):
    me, faces = Reviewer(small, "tester"), rows_of(small)
    for _ in range(2):
        run(small, "rule", "add", "changes", 3, "--preset", "fast")
    for face in faces[:2]:
        me.judge({face.id: None}, "rejected")
    assert [(row["done"], row["amount"]) for row in rules.list_rules(small)] == [(2, 3)]
    assert "2 of 3" in run(small, "rule", "list")[0]
    assert retrain(small) == []
    for face in faces[2:4]:
        me.judge({face.id: None}, "rejected")
    restarted = Workspace(small.root)
    assert (retrain(restarted), retrain(restarted)) == (["auto-ert-1"], [])
    me.judge({face.id: None for face in faces[4:]}, "accepted")
    assert retrain(small) == [None]
    assert registry.find_model(small, "auto-ert-1").cause == "after 3 new verdicts or edits"


def test_a_trial_with_other_settings_does_not_cancel_a_due_rule(empty, few_faces):
    add(empty, few_faces, "few")
    rules.add_rule(empty, "schedule", AT_ONCE, FAST)
    students.train(empty, students.StudentRequest("ert", "trial", "fast", changes={"stages": 1}))
    assert (retrain(empty), retrain(empty)) == (["auto-ert-1"], [None])


def test_a_rule_that_cannot_run_does_not_block_the_next(small, tmp_path, run):
    for name, numbers in (("gone", range(20, 26)), ("tiny", range(30, 32))):
        add(small, made_up.write_folder(tmp_path / name, numbers), name, split="train")
    for datasets in (["gone"], ["tiny"], ["few", "gone"]):
        rules.add_rule(small, "schedule", AT_ONCE, {"method": "lbf", "preset": "fast", "datasets": datasets})
    erase(small, "gone")
    result, refusal = run(small, "retrain", "--json")
    assert [(own["rule"], own["model"]) for own in result["runs"]] == [(3, "auto-lbf-1")]
    assert refusal.startswith("rule 2 failed")
    paused, failed, _ = rules.list_rules(small)
    assert (paused["due"], paused["deleted_datasets"]) == (False, ["gone"])
    assert failed["due"]
    assert run(small, "rule", "list", "--json")[0][2]["last"] == result["runs"][0]


def test_only_the_rule_whose_run_was_cancelled_rests(small, monkeypatch):
    def cancelled(done, message):
        raise KeyboardInterrupt

    submitted = []
    monkeypatch.setattr(jobs, "submit", lambda workspace, request: submitted.append(request.rule))
    monkeypatch.setattr(rules, "QUIET_SECONDS", 0)
    rules.add_rule(small, "schedule", AT_ONCE, FAST)
    with pytest.raises(KeyboardInterrupt):
        jobs.run(small, rules.RetrainRequest(1), cancelled)
    rules.add_rule(small, "schedule", AT_ONCE, FAST | {"method": "lbf"})
    triggers.start_due(small, "retrain")
    assert submitted == [2]
    assert [bool(rule["resting_until"]) for rule in rules.list_rules(small)] == [True, False]
    monkeypatch.setattr(jobs, "_REST_SECONDS", 0)
    triggers.start_due(small, "retrain")
    assert submitted == [2, 1, 2]


def test_a_rule_counts_changes_in_its_own_datasets(workspace):
    rules.add_rule(workspace, "changes", 2, FAST | {"datasets": ["dark"]})
    faces = [*rows_of(workspace, "300w")[:3], rows_of(workspace, "dark")[0]]
    Reviewer(workspace, "tester").judge({face.id: None for face in faces}, "rejected")
    assert [(row["done"], row["due"]) for row in rules.list_rules(workspace)] == [(1, False)]


def test_the_same_datasets_in_another_order_are_the_same_rule(workspace):
    for datasets in (["dark", "300w", "dark"], ["300w", "dark"]):
        rules.add_rule(workspace, "changes", 2, FAST | {"datasets": datasets})
    assert [sorted(row["datasets"]) for row in rules.list_rules(workspace)] == [["300w", "dark"]]


def test_a_rules_student_can_be_shipped_in_the_champions_place(small):
    train(small, "eyes", changes={"target": "dlib"}, points="eyes")
    registry.promote(small, "eyes", "by request")
    rules.add_rule(small, "schedule", AT_ONCE, FAST)
    assert retrain(small) == [None]
    Reviewer(small, "tester").judge({rows_of(small)[0].id: None}, "rejected")
    new = registry.resolve(small, *retrain(small)).load()
    assert (new.settings.target, len(new.scheme)) == ("dlib", 12)


def test_the_other_rules_fall_due(small):
    for kind, amount in (("session", 1), ("labelling", 1), ("schedule", 5), ("schedule", AT_ONCE)):
        rules.add_rule(small, kind, amount, FAST)
    assert [rule["due"] for rule in rules.list_rules(small)] == [False, False, False, True]
    reviewing.start_session(small, "one", FaceFilter(), "as imported")
    reviewing.end_session(small, "one")
    jobs.run(small, labelling.LabelRequest())
    assert [rule["due"] for rule in rules.list_rules(small)] == [True, True, False, True]


def test_a_rule_keeps_to_its_dataset_and_not_to_the_name(empty, few_faces):
    def state():
        return [(rule["datasets"], rule["deleted_datasets"], rule["due"]) for rule in rules.list_rules(empty)]

    add(empty, few_faces, "few")
    rules.add_rule(empty, "schedule", AT_ONCE, FAST | {"datasets": ["few"]})
    correct_dataset(empty, "few", name="night")
    add(empty, few_faces, "few")
    assert state() == [(["night"], [], True)]
    erase(empty, "night")
    correct_dataset(empty, "few", name="night")
    assert state() == [([], ["night"], False)]
    rules.add_rule(empty, "schedule", AT_ONCE, FAST)
    assert state()[1:] == [([], [], True)]


def test_a_rules_last_run_follows_a_renamed_model(empty, few_faces, run):
    add(empty, few_faces, "few")
    rules.add_rule(empty, "schedule", AT_ONCE, FAST)
    retrain(empty)
    assert "auto-ert-1 became the champion: the first student" in run(empty, "rule", "list")[0]
    retrain(empty)
    managing.rename_model(empty, "auto-ert-1", "kept")
    assert "nothing to do: kept was trained on these very labels" in run(empty, "rule", "list")[0]
