"""The fit itself, on exact anchors with a little noise, so that no network runs."""

from dataclasses import replace

import numpy as np
import pytest

from labeling.own_points.adapter import Adapter
from labeling.own_points.fitting import fit_adapter, unlearnt_adapter
from labeling.own_points.promotion import FitVerdict, errors_on, verdict_on
from labeling.own_points.reliability import Reliability
from labeling.own_points.views import Example, View
from labeling.quality.assist import refit
from landmarks.places import usual_places
from landmarks.schemes import IBUG, Scheme, Schemes
from tests.schemes import gazing
from tests.schemes.gazing import PUPILS, SCHEME
from training.model_file import ModelFile
from training.predictor import Prediction

NEW_FACES = range(40, 60)


def view_of(number, scheme=SCHEME, hidden=(), flipped=False):
    image, points = gazing.face(number)
    anchors = points[:68] + np.random.default_rng(number).normal(0, 0.3, (68, 2))
    if flipped:
        image, anchors = (
            np.ascontiguousarray(image[:, ::-1]),
            ([image.shape[1] - 1, 0] + anchors * [-1, 1])[IBUG.mirror],
        )
    return View.of(image, Prediction(anchors, 1.0, np.isin(np.arange(68), hidden), np.ones(68)), scheme)


def examples_of(numbers, scheme=SCHEME, label=lambda points: points):
    placed = np.ones(len(scheme), bool)
    return [Example.of(view_of(number, scheme), label(gazing.face(number)[1]), placed) for number in numbers]


def gaze_of(points):
    across = points[39] - points[36]
    return (points[68] - points[36]) @ across / (across @ across)


@pytest.fixture(scope="module")
def adapter():
    return fit_adapter(examples_of(range(20)), SCHEME).adapter


def test_new_points_look_at_the_picture(adapter):
    found = [gaze_of(adapter.predict(view_of(number)).points) for number in NEW_FACES]
    assert np.corrcoef(found, [gaze_of(gazing.face(number)[1]) for number in NEW_FACES])[0, 1] > 0.9


def test_a_point_is_hidden_with_its_anchors(adapter):
    hidden = adapter.predict(view_of(40, hidden=range(36, 42))).hidden
    assert np.flatnonzero(hidden).tolist() == [*range(36, 42), 68]


def test_the_file_keeps_the_answers_and_replaces_an_earlier_adapter(adapter):
    network = ModelFile("teacher", {}, {"calibration": {"threshold": 0.5}})
    file = adapter.added_to(unlearnt_adapter(Schemes()["wflw"]).added_to(network))
    before, after = adapter.predict(view_of(40)), Adapter.from_file(file).predict(view_of(40))
    assert np.allclose(before.points, after.points, atol=1e-3)
    assert after.confidence == pytest.approx(before.confidence, abs=1e-4)


def test_confidence_follows_the_errors_on_faces_held_out(adapter):
    rng = np.random.default_rng(0)
    careless = fit_adapter(examples_of(range(20), label=lambda points: points + rng.normal(0, 6, (70, 2))), SCHEME)
    view = view_of(40)
    assert adapter.predict(view).confidence > 0.95
    assert careless.adapter.predict(view).confidence < 0.2
    assert adapter.predict(replace(view, confidence=0.3)).confidence == 0.3
    assert unlearnt_adapter(SCHEME).predict(view).confidence == 0
    assert unlearnt_adapter(Schemes()["five"]).predict(view).confidence == 1
    assert Reliability(0, 0.3, 20).confidence(0.035, 0.05) < Reliability(0, 0.3, 100).confidence(0.035, 0.05)


@pytest.mark.parametrize(("placed_on", "least", "most"), [(0, 0, 0), (3, 0, 0), (6, 0.5, 0.89), (12, 0.9, 0.93)])
@pytest.mark.parametrize("others", ["left alone", "missing"])
def test_a_label_is_no_surer_than_the_faces_on_which_each_new_point_was_placed(placed_on, least, most, others):
    examples = [replace(one, placed=one.placed.copy()) for one in examples_of(range(14))]
    for example in examples[placed_on:]:
        example.placed[69] = False
        example.points[69] += np.nan if others == "missing" else 0
    adapter = fit_adapter(examples, SCHEME).adapter
    assert least <= adapter.predict(view_of(40)).confidence <= most
    assert adapter.predict(view_of(40, hidden=range(42, 48))).confidence > 0.9


def test_one_new_point_that_is_placed_all_over_is_not_lost_in_the_mean():
    rng = np.random.default_rng(0)
    scatter = np.where(np.arange(70) == 69, 15, 0)[:, None]
    examples = examples_of(range(14), label=lambda points: points + rng.normal(size=(70, 2)) * scatter)
    assert fit_adapter(examples, SCHEME).adapter.predict(view_of(40)).confidence < 0.7


def test_an_earlier_file_trusts_only_the_points_that_its_faces_had(adapter):
    network = ModelFile("teacher", {}, {"calibration": {"threshold": 0.5}})
    for doubt, is_trusted in ((adapter.doubt, True), (np.append(adapter.doubt[:69], 1), False)):
        file = replace(adapter, doubt=doubt).added_to(network)
        del file.info["adapter"]["evidence"]
        assert (Adapter.from_file(file).predict(view_of(40)).confidence > 0.9) == is_trusted


def test_missing_points_and_one_wild_label_do_little_harm(adapter):
    examples = examples_of(range(20))
    for example in examples[:8]:
        example.points[68] = np.nan
    for example in examples:
        example.points[[0, 16]] = np.nan
    examples[10].points[:] += 0.5
    new = examples_of(NEW_FACES)
    spoilt = fit_adapter(examples, SCHEME).adapter
    errors = [errors_on(new, np.array([own.locate(one.view) for one in new])).mean() for own in (adapter, spoilt)]
    assert errors[1] < errors[0] + 0.7


@pytest.mark.parametrize("count", [1, 2])
def test_one_or_two_faces_place_the_points_but_promise_nothing(count):
    scheme = Scheme.numbered("own", 2)
    found = fit_adapter(examples_of(range(count), scheme, lambda points: points[PUPILS]), scheme).adapter.predict(
        view_of(40)
    )
    assert np.linalg.norm(found.points - gazing.face(40)[1][PUPILS], axis=1).max() < 10
    assert found.confidence == 0


def test_a_profile_scheme_serves_either_side():
    scheme = replace(Scheme.numbered("side", 1), profile=True)
    example = Example.of(view_of(0, scheme), gazing.face(0)[1][[2]], np.ones(1, bool))
    x, y = gazing.face(0)[1][2]
    found = fit_adapter([example], scheme).adapter.predict(view_of(0, scheme, flipped=True))
    assert found.points[0] == pytest.approx([191 - x, y], abs=1)


@pytest.mark.parametrize(
    ("errors", "verdict", "with_more_evidence"),
    [
        ([2, 2.1, 1.9, 2, 2, 2], FitVerdict.BETTER, FitVerdict.BETTER),
        ([1, 4, 2, 4, 1, 4], FitVerdict.NOT_BETTER, FitVerdict.MORE_EVIDENCE),
        ([2.9999] * 6, FitVerdict.NOT_BETTER, FitVerdict.MORE_EVIDENCE),
        ([4, 4.1, 3.9, 4, 4, 4], FitVerdict.NOT_BETTER, FitVerdict.NOT_BETTER),
        ([1, 1, 1, 1, np.nan, np.nan], FitVerdict.TOO_FEW, FitVerdict.TOO_FEW),
    ],
)
def test_a_fit_takes_over_for_a_clear_gain_or_for_evidence(adapter, errors, verdict, with_more_evidence):
    before = np.full(6, 3.0)
    assert verdict_on(adapter, np.array(errors), adapter, before, 0.9) == verdict
    assert verdict_on(adapter, np.array(errors), unlearnt_adapter(SCHEME), before, 0.9) == with_more_evidence


def test_a_fit_on_more_faces_need_only_not_look_worse(adapter):
    earlier = replace(adapter, reliability=replace(adapter.reliability, faces=10))
    for errors, promotes in (([1, 4, 2, 4, 1, 4], True), ([2, 5, 2, 4, 2, 4], False)):
        assert verdict_on(adapter, np.array(errors), earlier, np.full(6, 3.0), 0.9).promotes == promotes


def test_assisted_fit_takes_a_new_point_along_with_its_neighbours():
    start = gazing.face(0)[1]
    pinned = np.full_like(start, np.nan)
    pinned[[37, 40]] = start[[37, 40]] + [0, 3]
    for scheme, places in ((SCHEME, None), (Scheme.numbered("own", 70), usual_places(SCHEME))):
        moves = refit(start, pinned, scheme, places) - start
        assert np.allclose(moves[[37, 40]], [0, 3], atol=1e-4)
        assert moves[68, 1] > 1.5 > moves[8, 1]


def test_dragging_a_pupil_moves_nothing_else():
    start = np.float32(gazing.face(0)[1])
    pinned = np.full_like(start, np.nan)
    pinned[[8, 68]] = start[[8, 68]] + [[0, 0], [3, 0]]  # the chin was placed earlier
    for scheme, places in ((SCHEME, None), (Scheme.numbered("own", 70), usual_places(SCHEME))):
        assert np.flatnonzero((refit(start, pinned, scheme, places) != start).any(1)).tolist() == [68]
