"""Two models are measured on the same task, and every figure of a comparison comes from one table."""

import csv
import io
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import training
from curator_app import Curator
from curator_app.workflows.datasets.schemes import schemes_of
from curator_app.workflows.evaluation import reports
from curator_app.workflows.evaluation.evaluating import EvaluateRequest, evaluations
from curator_app.workflows.evaluation.matching import matched
from curator_app.workflows.evaluation.paired import PairedResults, compare_on
from curator_app.workflows.evaluation.scoring import Measure, Scored, Shapes, scored_alike
from curator_app.workflows.evaluation.slices import slices_of, weakest
from landmarks.files import write_whole
from landmarks.geometry import bounding_box, box_iou
from landmarks.images import encode_image
from landmarks.pose import face_box
from landmarks.schemes import IBUG, Schemes
from tests import made_up
from tests.helpers import rows_of
from tests.models.helpers import add, compare, evaluate, write_csv
from training.library_models import DlibModel
from training.predictor import Prediction

NUMBERS = range(100, 110)
STOCK_DLIB = Path("/usr/share/dlib/shape_predictor_68_face_landmarks.dat")


@pytest.fixture
def tested(empty, tmp_path):
    add(empty, made_up.write_folder(tmp_path / "labelled", NUMBERS), "people", split="test")
    return empty


def test_points_that_a_model_leaves_out_count_against_it(tested, tmp_path):
    off = np.linspace(0, 4, 68)[:, None]
    whole = {number: made_up.face(number).points + np.roll(off, 7 * number, 0) for number in NUMBERS}
    gaps = {number: np.where(np.roll(off, 7 * number, 0) < 2, whole[number], np.nan) for number in NUMBERS}
    for name, points in (("whole", whole), ("gaps", gaps)):
        add(tested, write_csv(tmp_path / name, points), "people", made_by=name, read_as="as-is")
    result = evaluate(tested, "gaps")
    assert (result["missed_points"], result["overall"]["averaged_share"], result["failure_rate"]) == (340, 0.5, 100)
    assert "50%" in result["answer"] and any("340" in note for note in result["notes"])
    compared = compare(tested, "whole", "gaps")
    overall = compared["overall"]
    assert overall["first"] == pytest.approx(overall["second"]) == result["error"]
    assert (compared["verdict"], overall["missed_points"]) == ("worse", [0, 340])
    assert (compared["snapshots"], compared["differences"]) == (None, [])
    assert overall["failure_rates"][0] == evaluate(tested, "whole")["failure_rate"]


def test_against_imported_predictions_our_model_finds_the_faces_too(tested, tmp_path, run):
    write_whole(tmp_path / "more/blank.png", encode_image(np.full((192, 192), 9, np.uint8), ".png"))
    made_up.write_pts(tmp_path / "more/blank.pts", made_up.face(1).points)
    add(tested, tmp_path / "more", "people", split="test", read_as="as-is")
    theirs = {number: made_up.face(number).points + 1 for number in NUMBERS[2:]}
    add(tested, write_csv(tmp_path / "theirs", theirs), "people", made_by="rival")

    fair = compare(tested, "student", "rival")
    assert (fair["end_to_end"], fair["overall"]["missed"], fair["boxes_from_labels"]) == (True, [1, 3], 0)
    unfair = run(tested, "compare", "student", "rival", "--from-boxes", "--json")[0]
    assert (unfair["unequal_tasks"], unfair["overall"]["missed"]) == (True, [0, 3])
    alone = run(tested, "evaluate", "student", "--end-to-end", "--json")[0]
    assert (alone["missed"], evaluate(tested, "student")["missed"]) == (1, 0)
    assert Curator(tested.root).evaluate("student", end_to_end=True)["error"] == alone["error"] < 8

    found = evaluations(tested, EvaluateRequest(["student", "rival"]))
    faces = list(csv.DictReader(io.StringIO(reports.as_csv(found).lstrip("\ufeff"))))
    averaged = [float(face["student"]) for face in faces if face["in the means"] == "1"]
    result = found[0].to_json()
    means = [result["error"], result["sets"][0]["mean"], np.mean(result["by_point"]), np.mean(averaged)]
    assert means == pytest.approx([fair["overall"]["first"]] * 4, abs=1e-3)
    assert len(averaged) == fair["overall"]["averaged_faces"] == 8


@pytest.fixture(scope="module")
def rows(template):
    return rows_of(template, splits=["test"])[:8]


@given(st.integers(0, 99), st.floats(0, 0.5), st.floats(0, 0.5))
def test_whatever_each_model_misses_the_means_are_of_the_same_points(rows, seed, faces, points):
    rng = np.random.default_rng(seed)
    answer = np.array([row.points for row in rows]) + rng.normal(0, 2, (8, 68, 2))
    missed = (rng.random((2, 8, 1)) < faces) | (rng.random((2, 8, 68)) < points)
    missed[:, 0] = False
    answers = [Shapes(np.where(own[..., None], np.nan, answer), IBUG) for own in missed]
    overall = PairedResults(*scored_alike(answers, rows, Schemes())).overall
    assert overall["first"] == pytest.approx(overall["second"])
    assert overall["averaged_faces"] == (~missed).all(0).any(1).sum()
    assert overall["missed"] == missed.all(2).sum(1).tolist()
    assert (np.array(overall["failure_rates"]) >= 100 * missed.any(2).mean(1) - 1e-6).all()


def test_a_neighbours_face_is_not_taken_for_a_missed_one_and_a_mouth_alone_is_matched(template):
    row = rows_of(template, splits=["test"])[0]
    neighbour = Shapes(row.points + np.array([0.7 * (row.box[2] - row.box[0]), 0]), IBUG)
    mouth = Shapes(row.points[48:], IBUG.subset(range(48, 68)))
    assert np.isnan(matched([row], {row.image_id: [neighbour]}, IBUG)).all()
    assert np.allclose(matched([row], {row.image_id: [neighbour, mouth]}, IBUG)[0, 48:], mouth.points)


def test_steadiness_is_measured_on_the_faces_that_are_scored(small, few_faces, tmp_path):
    add(small, few_faces, "again", split="test")
    add(small, made_up.write_folder(tmp_path / "new", NUMBERS[:4]), "new", split="test")
    assert evaluate(small, "student")["steadiness_faces"] == 13
    shipped, mine = (one.behaviour for one in evaluations(small, EvaluateRequest(["student", "mine"])))
    assert shipped["steadiness_faces"] == mine["steadiness_faces"] == 4
    assert shipped["la_msd"] == evaluate(small, "student", datasets=["new"])["la_msd"]


@pytest.mark.parametrize("visible", [[36, 45], [36, 45, 30], [30, 48, 54], [36, 39, 42, 45]])
def test_a_few_visible_points_give_the_whole_faces_box(visible):
    face = made_up.face(1)
    points = np.where(np.isin(np.arange(68), visible)[:, None], face.points, np.nan)
    assert box_iou(face_box(points, IBUG), bounding_box(face.points)) > 0.55


def test_a_face_whose_box_is_the_outline_of_three_points_starts_from_the_whole_face(empty, tmp_path):
    face = made_up.face(1)
    points = np.where(np.isin(np.arange(68), [36, 45, 30])[:, None], face.points, np.nan)
    write_csv(tmp_path / "in", {1: points})
    boxes = tmp_path / "boxes.csv"
    boxes.write_text(f"file,x0,y0,x1,y1\np1.jpg,{','.join(map(str, bounding_box(points)))}\n")
    add(empty, tmp_path / "in", "few", split="test", boxes=str(boxes), read_as="as-is")
    result = evaluate(empty, "student")
    assert result["overall"]["mean"] < 10 and result["boxes_from_labels"] == 1


def test_dlibs_stock_model_gets_its_own_detectors_kind_of_box():
    dlib = pytest.importorskip("dlib")
    if not STOCK_DLIB.exists():
        pytest.skip("needs dlib's stock model, from Debian's libdlib-data")
    model = DlibModel(STOCK_DLIB)
    given = []
    model._model = lambda image, box: given.append(box) or dlib.full_object_detection(box, [dlib.point(0, 0)] * 68)
    detect = dlib.get_frontal_face_detector()
    overlaps = []
    for face in map(made_up.face, range(6)):
        ours = bounding_box(face.points)
        model.predict(face.image, ours)
        for found in detect(face.image.copy())[:1]:
            theirs, mapped = (np.array([r.left(), r.top(), r.right(), r.bottom()]) for r in (found, given[-1]))
            overlaps.append([box_iou(ours, theirs), box_iou(mapped, theirs)])
    before, after = np.mean(overlaps, 0)
    assert after > before


def test_two_loaded_models_are_compared_on_chosen_faces(template):
    rows = rows_of(template, "dark", labelled=True)[:8]
    truth = [Prediction(row.points) for row in rows]
    exact = SimpleNamespace(scheme=IBUG, predictions=lambda images, boxes: truth)
    paired = compare_on(template, training.load_student(), exact, rows)
    assert (paired.overall["measure"], paired.overall["verdict"]) == (Measure.AGREEMENT, "better")
    best = paired.most_improved()[0]
    gains = paired.first.errors - paired.second.errors
    assert gains[best] == gains.max() and paired.first.shape(best).points.shape == (68, 2)


@pytest.mark.parametrize(("turned", "times", "named"), [(10, 2, "yaw over 30°"), (10, 1, None), (39, 2, None)])
def test_a_weakest_slice_is_named_only_if_it_is_clearly_worse(template, turned, times, named):
    rows = rows_of(template, splits=["test"])
    rows = [replace(row, yaw=40 if index * 7 % 40 < turned else 0) for index, row in enumerate(rows)]
    noise = np.random.default_rng(0).normal(0, 0.02, (40, 68, 2))
    sizes = np.array([(times if row.yaw else 1) * np.linalg.norm(row.points[36] - row.points[45]) for row in rows])
    predicted = np.array([row.points for row in rows]) + noise * sizes[:, None, None]
    found = weakest(slices_of(template, Scored.of(predicted, IBUG, rows, schemes_of(template))))
    assert (found and found["score"]["name"]) == named
