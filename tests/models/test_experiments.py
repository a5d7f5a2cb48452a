"""Experiments: their variants, their faces and their kept results."""

import pytest

from curator_app.wording.experiments import conclusions
from curator_app.workflows.evaluation import experiments
from curator_app.workflows.evaluation.experiments import ExperimentRequest, run_experiment
from curator_app.workflows.labels import labelling
from landmarks.errors import CuratorError
from tests import made_up
from tests.models.helpers import add
from training.gtx.settings import PARTS

pytestmark = pytest.mark.usefixtures("quick")


@pytest.fixture
def tested(empty, few_faces, tmp_path):
    add(empty, few_faces, "few")
    add(empty, made_up.write_folder(tmp_path / "held", range(100, 103)), "held", split="test")
    return empty


def test_a_variant_is_named_by_the_teacher_labels_that_there_are(tested, tmp_path):
    with pytest.raises(CuratorError, match="both people's labels and teacher labels"):
        experiments.estimate(tested, ExperimentRequest("teacher"))
    add(tested, made_up.write_folder(tmp_path / "bare", range(40, 43), labelled=False), "bare", domain="other")
    labelling.label(tested, labelling.LabelRequest())
    assert experiments.estimate(tested, ExperimentRequest("teacher"))["trainings"] == 8
    result = run_experiment(tested, ExperimentRequest("teacher"))
    table = {row["variant"]: row for row in experiments.as_table(result)}
    assert [(name, row["teacher_labels"]) for name, row in table.items() if name.startswith("LBF")] == [
        ("LBF base", 0),
        ("LBF base + 3", 3),
        ("LBF GTX", 0),
        ("LBF GTX + all", 3),
    ]
    assert table["teacher"]["held: error"] < table["LBF base"]["held: error"]
    assert f"from {table['LBF base']['held: error']:.2f} to" in conclusions(result)[0]


def test_results_are_kept_with_their_settings_and_a_refusal_hides_none(tested, run):
    table, _ = run(tested, "experiment", "gtx", "--dataset", "few", "--json")
    assert {row["variant"] for row in table} == {"all of GTX", "base"} | {
        f"without {part}" for part in PARTS if part != "teacher"
    }
    assert len({row["held: error"] for row in table}) > len(table) / 2
    assert "nowhere" in run(tested, "experiment", "gtx", "--dataset", "nowhere")[1]
    (kept,) = run(tested, "experiments", "--json")[0]
    assert (kept["preset"], kept["datasets"], experiments.as_table(kept)) == ("fast", ["few"], table)
    assert conclusions(kept)[0] in run(tested, "experiments")[0]


def test_sizes_grow_as_their_names_say(tested, monkeypatch):
    monkeypatch.setattr("curator_app.workflows.evaluation.questions._SIZES", ("LBF213", "LBF314"))
    small, large = run_experiment(tested, ExperimentRequest("sizes"))["rows"]
    assert (small["variant"], large["variant"]) == ("LBF213", "LBF314")
    assert small["sets"][0]["mean"] != large["sets"][0]["mean"]


@pytest.mark.slow
def test_the_joint_fit_beats_the_box_alone(tested):
    (scores,) = experiments.by_set(run_experiment(tested, ExperimentRequest("pose3d"))["rows"]).values()
    assert len(scores) == 6
    assert scores["joint fit from both"]["mean"] > scores["the box alone"]["mean"]
