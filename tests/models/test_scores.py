"""A score carries its unit, its faces and its points, and every face is accounted for."""

import csv
import io
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from curator_app.wording.scores import where_it_changed, worded_comparison
from curator_app.workflows.datasets.schemes import schemes_of
from curator_app.workflows.evaluation import reports
from curator_app.workflows.evaluation.evaluating import EvaluateRequest, evaluations
from curator_app.workflows.evaluation.paired import PairedResults
from curator_app.workflows.evaluation.scoring import Scored, Shapes, scored_alike
from curator_app.workflows.labels import labelling
from curator_app.workflows.labels.reviewing import Reviewer
from landmarks.geometry import bounding_box, box_size
from landmarks.images import encode_image
from landmarks.label import Label
from landmarks.schemes import IBUG
from tests import made_up
from tests.helpers import rows_of
from tests.models.helpers import add, compare, evaluate, train, write_csv

PUPILS, OUTLINE = "% of the inter-pupil distance", "% of the size of the label's outline"


def test_a_model_of_the_mouth_is_compared_on_the_mouth_in_the_same_unit(workspace, run, tmp_path):
    train(workspace, "mouth", points="48-67")
    whole = evaluate(workspace, "first")
    found = evaluations(workspace, EvaluateRequest(["first", "mouth"]))
    result = worded_comparison(*found)
    overall = result["overall"]
    assert (overall["unit"], overall["points"], overall["faces"], result["verdict"]) == (PUPILS, 20, 40, "worse")
    assert overall["first"] == pytest.approx(np.mean(whole["by_point"][48:]), rel=1e-4)
    assert overall["second"] == pytest.approx(evaluate(workspace, "mouth")["error"])
    assert "Points: all → 20 points" in result["differences"]
    faces = list(csv.DictReader(io.StringIO(reports.as_csv(found).lstrip("\ufeff"))))
    assert np.mean([float(face["first"]) for face in faces]) == pytest.approx(overall["first"], abs=1e-3)

    printed, refusal = run(workspace, "compare", "first", "mouth", "--fail-if-worse", "--report", tmp_path / "r.html")
    assert refusal == "mouth is worse than first."
    assert PUPILS in printed
    assert "mouth is worse than first." in (tmp_path / "r.html").read_text()
    assert run(workspace, "compare", "mouth", "first", "--fail-if-worse")[1] is None
    assert run(workspace, "compare", "first", "mouth", "--json")[0]["sets"] == result["sets"]


@pytest.mark.parametrize("by", [None, "ocular", "box", "outline", "midline"])
def test_the_last_stage_is_the_result_in_any_unit(template, by):
    result = evaluate(template, "first", normalise=by)
    assert result["by_stage"][-1]["error"] == pytest.approx(result["error"], rel=1e-4)
    assert result["by_stage"][0]["error"] > result["error"]
    assert result["normalisations"][by or "pupil"] == pytest.approx(result["error"])


@pytest.fixture
def half_hidden(tmp_path):
    """Twelve faces, on six of which the left eye and the jaw beside it are out of sight."""
    labels = {number: made_up.face(number).points.copy() for number in range(100, 112)}
    for number in range(100, 106):
        labels[number][[*range(5), *range(36, 42)]] = np.nan
    return write_csv(tmp_path / "profiles", labels)


def test_faces_with_a_hidden_eye_are_a_set_of_their_own(empty, half_hidden):
    add(empty, half_hidden, "turned", split="test")
    result = evaluate(empty, "student")
    assert [
        (row["name"], row["faces"], row["points"], row["unit"], row["failure_above"]) for row in result["sets"]
    ] == [
        ("turned", 6, 68, PUPILS, 8),
        ("turned / eye hidden", 6, 57, OUTLINE, 5),
    ]
    assert (result["left_out"], result["faces"], result["boxes_from_labels"]) == ({}, 6, 12)

    rows = rows_of(empty)[:6]
    sizes = np.array([box_size(bounding_box(row.points)) for row in rows])
    off = np.array([4, 4, 4, 4, 6, 8]) / 100 * sizes
    predicted = np.nan_to_num(np.array([row.points for row in rows]) + off[:, None, None] * [0.6, 0.8])
    (score,) = Scored.of(predicted, IBUG, rows, schemes_of(empty)).table([["all"]] * 6)
    assert (score["mean"], score["failure_rate"]) == (pytest.approx(5, rel=1e-4), pytest.approx(100 / 3))


def test_faces_with_a_hidden_eye_count_in_choosing_the_champion(workspace, half_hidden):
    add(workspace, half_hidden, "turned", split="validation", domain="profile")
    (row,) = [row for row in train(workspace, "next")["verdicts"] if row["name"] == "profile / eye hidden"]
    assert (row["faces"], row["unit"], row["verdict"]) == (6, OUTLINE, "worse")


def test_teacher_labels_give_agreement_and_their_outlines_are_counted(empty, tmp_path):
    folder = made_up.write_folder(tmp_path / "in", range(3), labelled=False)
    (folder / "blank.png").write_bytes(encode_image(np.zeros((99, 99), np.uint8), ".png"))
    add(empty, folder, "own", split="test")
    labelling.label(empty, labelling.LabelRequest())
    result = evaluate(empty, "student")
    assert (result["error"], result["agreement"]["faces"], result["boxes_from_labels"]) == (None, 3, 3)
    assert result["left_out"] == {"photos with no face found": 1}
    assert "error" not in result["answer"]

    row = rows_of(empty)[0]
    Reviewer(empty, "tester").edit(row.id, row.annotation_id, [[9, 9], *row.points[1:].tolist()], row.box)
    assert any("1 corrected label keeps some of a model's" in note for note in evaluate(empty, "student")["notes"])


def test_an_outside_models_missed_faces_are_failures(empty, tmp_path, run):
    add(empty, made_up.write_folder(tmp_path / "labelled", range(100, 112)), "people", split="test")
    add(empty, made_up.write_folder(tmp_path / "elsewhere", range(120, 122)), "others", split="test")
    found = {number: made_up.face(number).points + np.array([0.3, 0.4]) for number in range(100, 106)}
    add(empty, write_csv(tmp_path / "theirs", found), "people", made_by="rival")
    result = evaluate(empty, "rival")
    assert (result["faces"], result["missed"], result["failure_rate"], result["megabytes"]) == (12, 6, 50, None)
    assert 0.5 < result["error"] < 2
    assert result["left_out"] == {"faces that rival was not run on": 2}
    compared = compare(empty, "student", "rival")
    assert compared["answer"] == "Against student, rival is more exact, but misses more faces."
    overall = compared["overall"]
    assert overall["second"] < overall["first"]
    assert (overall["missed"], overall["verdict"]) == ([0, 6], "mixed")
    assert run(empty, "compare", "student", "rival", "--fail-if-worse", "--report", tmp_path / "r.html")[1]
    assert "6 of them missed" in run(empty, "evaluate", "rival")[0]


@given(st.sets(st.integers(0, 67), min_size=2), st.sets(st.integers(0, 67), min_size=2), st.integers(0, 99))
def test_models_with_the_same_answers_tie_whichever_points_each_has(template, first, second, seed):
    rows = rows_of(template, splits=["test"])[:6]
    points = np.array([row.points for row in rows]) + np.random.default_rng(seed).normal(0, 2, (6, 68, 2))
    subsets = [sorted(own | {30}) for own in (first, second)]
    both = scored_alike([Shapes(points[:, own], IBUG.subset(own)) for own in subsets], rows, schemes_of(template))
    row = PairedResults(*both).overall
    assert (row["points"], row["unit"]) == (len(first & second | {30}), PUPILS)
    assert row["difference"] == pytest.approx(0, abs=1e-4)


def test_a_scheme_of_profiles_is_scored_by_its_outline(template):
    scheme = schemes_of(template)["menpo39"]
    points = np.random.default_rng(0).uniform(0, 100, (39, 2))
    row = replace(rows_of(template, splits=["test"])[0], scheme=scheme.name, label=Label.of(points, by_people=True))
    (score,) = Scored.of(points[None] + np.array([3, 4]), scheme, [row], schemes_of(template)).table([["all"]])
    assert (score["name"], score["unit"]) == ("all / eye hidden", OUTLINE)
    assert score["mean"] == pytest.approx(500 / box_size(bounding_box(points)))


def test_an_answer_names_no_subset_of_a_set_that_it_names():
    verdicts = {
        "better": ["aflw / eye hidden", "aflw / profile / eye hidden", "300w / common"],
        "worse": ["aflw", "aflw / frontal"],
    }
    rows = [{"name": name, "verdict": verdict} for verdict, names in verdicts.items() for name in names]
    assert where_it_changed(rows) == "better on aflw / eye hidden and 300w / common; worse on aflw"
