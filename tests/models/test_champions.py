"""Training a student, choosing the champion, and keeping the models."""

import pytest

from curator_app.wording.training import training_summary, verdict_of
from curator_app.workflows.evaluation.scoring import Measure
from curator_app.workflows.models import managing, registry
from curator_app.workflows.training import history
from curator_app.workflows.training.history import timeline
from landmarks.errors import CuratorError
from tests.helpers import rows_of
from tests.models.helpers import add, train

CRUDE = {"stages": 1, "trees": 2, "depth": 2, "views": 40, "samples": 80}  # clearly worse than `ROUGH`


def test_a_better_model_is_promoted_and_a_worse_one_is_not(workspace):
    worse = train(workspace, "worse", changes=CRUDE)
    assert (worse["promoted"], worse["change"], registry.champion(workspace).name) == (False, "worse", "first")
    assert worse["against"] == "first"
    assert "Compared with first: worse on " in training_summary(worse)
    registry.promote(workspace, "worse", "by request")
    assert train(workspace, "better", "lbf")["promoted"]
    assert [row["model"] for row in timeline(workspace) if row["champion"]] == ["better"]

    general = [row for row in history.champion_history(workspace) if row["name"] == "general"]
    assert [row["model"] for row in general] == ["first", "worse", "better"]
    assert general[0]["mean"] < general[1]["mean"] > general[2]["mean"]
    worst = [face for one in history.champion_slices(workspace) for face in one["worst"]]
    assert {row.split for row in rows_of(workspace, ids=worst)} == {"validation"}


def test_more_points_are_no_reason_to_promote_a_poor_model(workspace):
    train(workspace, "eyes", points="eyes")
    assert registry.champion(workspace).name == "first"
    registry.promote(workspace, "eyes", "by request")
    poor = train(workspace, "poor", changes=CRUDE)
    assert (poor["promoted"], {row["points"] for row in poor["verdicts"]}) == (False, {12})
    assert verdict_of(poor).startswith("it has more points; on 12 points that they share: ")

    train(workspace, "poor eyes", changes=CRUDE, points="eyes")
    registry.promote(workspace, "poor eyes", "by request")
    good = train(workspace, "good", "lbf")
    assert good["promoted"]
    assert verdict_of(good | {"promoted": False}) == verdict_of(good)  # as a repeat gives it


def test_more_points_are_not_promoted_with_no_faces_to_compare_on(empty, few_faces):
    add(empty, few_faces, "few")
    assert train(empty, "eyes", points="eyes")["promoted"]
    assert not train(empty, "whole")["promoted"]


def test_training_again_says_that_nothing_was_trained(small):
    again = train(small, "mine")
    assert (again["trained"], again["promoted"]) == (False, False)
    assert training_summary(again).startswith("Nothing was trained")
    with pytest.raises(CuratorError, match="trained differently"):
        train(small, "mine", changes={"seed": 1})
    assert len(registry.list_models(small)) == len(list(small.folder("models").iterdir())) == 1


def test_a_scheme_is_learnt_whole_or_refused(small):
    with pytest.raises(CuratorError, match=r"only \d\d of the 98 points of the scheme wflw"):
        train(small, "wide", scheme="wflw")
    assert registry.find_model(small, "wide") is None
    assert train(small, "lips", scheme="wflw", points="mouth")["points"] == 20


def test_renaming_and_deleting(small, run):
    train(small, "second", changes={"seed": 1})
    run(small, "promote", "second")
    file = registry.resolve(small, "second").path
    assert run(small, "rename-model", "mine", "yours", "--json") == ({"model": "yours", "was": "mine"}, None)
    assert [(row["model"], row["against"]) for row in run(small, "models", "--json")[0]] == [
        ("second", "yours"),
        ("yours", None),
    ]
    for taken in ("second", "champion", "teacher", " "):
        assert run(small, "rename-model", "yours", taken)[1]
    assert "ships with the package" in run(small, "delete-model", "student", "--yes")[1]
    plan = managing.plan_deletion(small, "champion")
    assert (plan["deleted"], plan["champion"]) == ("second", "yours")
    assert run(small, "delete-model", "champion", "--yes", "--json")[0] == plan
    assert not file.exists()
    assert "yours (champion)" in run(small, "models")[0]

    registry.resolve(small, "yours").path.unlink()
    assert managing.delete_model(small, "yours")["champion"] is None


def test_the_first_student_is_compared_with_the_shipped_one(workspace):
    first = registry.find_model(workspace, "first").report
    assert first["promoted"]
    assert {row["measure"] for row in first["against_shipped"]["verdicts"]} == set(Measure)
    managing.delete_model(workspace, "first")
    poor = train(workspace, "poor", changes=CRUDE)
    assert (poor["promoted"], poor["against_shipped"]["change"]) == (True, "worse")
    assert f"against the shipped one: {verdict_of(poor['against_shipped'])}" in training_summary(poor)
    assert verdict_of(poor["against_shipped"]).startswith("worse on ")
