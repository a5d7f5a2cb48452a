import numpy as np
import pytest

from landmarks.schemes import IBUG
from training import metrics, stability


@pytest.mark.parametrize(
    ("by", "expected"),
    [("pupil", 5 / 60), ("ocular", 5 / 80), ("box", 5 / 100), ("midline", 5 / 50), ("outline", 5 / 4000**0.5)],
)
def test_each_normalisation(by, expected):
    truth = np.zeros((1, 68, 2))
    truth[0, 36:42, 0], truth[0, 42:48, 0], truth[0, 48:, 1] = (
        [-40, -30, -30, -20, -30, -30],
        [20, 30, 30, 40, 30, 30],
        50,
    )
    truth[0, 3] = np.nan
    errors = metrics.face_errors(np.nan_to_num(truth) + np.array([3, 4]), truth, np.array([[0, 0, 50, 200]]), IBUG, by)
    assert errors == pytest.approx([100 * expected])


def test_a_failure_is_above_eight():
    assert metrics.summary(np.array([0, 4, 8, 12])) == {
        "mean": 6,
        "failure_rate": 25,
        "auc": 0.375,
        "faces": 4,
        "missed": 0,
    }
    assert metrics.ced(np.array([1, 2, 3, 4]), np.array([0, 2, 9])).tolist() == [0, 0.5, 1]


def test_a_missed_face_is_a_failure_and_has_no_part_in_the_mean():
    figures = metrics.summary(np.array([2, 4, 6, np.inf]), failure_above=5)
    assert figures == {"mean": 4, "failure_rate": 50, "auc": pytest.approx(0.2), "faces": 4, "missed": 1}


@pytest.mark.parametrize(("change", "verdict"), [(-0.2, "better"), (0, "no clear change"), (0.2, "worse")])
def test_pairing_sees_a_small_change_among_very_different_faces(change, verdict):
    rng = np.random.default_rng(1)
    first = rng.uniform(2, 30, 300)
    assert metrics.paired_difference(first, first + change + rng.normal(0, 0.4, 300)).verdict == verdict


def test_steadiness_falls_in_proportion_to_the_jitter_as_in_table_13():
    noise = np.random.default_rng(0).uniform(-1, 1, (5, 12, 68, 2))
    scores = {percent: stability.steadiness(noise * percent / 100 * 60, np.full(5, 60)) for percent in (0.5, 1, 10)}
    assert scores[1] == pytest.approx(1 / np.sqrt(2 / 3), rel=0.03)
    assert [score * percent for percent, score in scores.items()] == pytest.approx([scores[1]] * 3)


def test_a_set_is_clearly_worse_only_by_a_margin_and_beyond_chance():
    rng = np.random.default_rng(0)
    errors = rng.lognormal(1.5, 0.4, 400)
    assert metrics.clearly_higher(1.6 * errors[:40], errors[40:]) == pytest.approx(1.6, rel=0.15)
    assert metrics.clearly_higher(np.full(8, np.inf), errors)
    assert not metrics.clearly_higher(1.1 * errors, errors)
    assert not metrics.clearly_higher(3 * errors[:19], errors[19:20])
    by_chance = [metrics.clearly_higher(*np.split(rng.permutation(errors), [10])) for _ in range(500)]
    assert np.mean([ratio is not None for ratio in by_chance]) < 0.015


def test_la_msd_is_measured_from_the_first_frame():
    shapes = np.zeros((3, 68, 2))
    shapes[1:] += [3, 4]
    assert (stability.la_msd(shapes), stability.jitter(shapes)) == (25, 2.5)
