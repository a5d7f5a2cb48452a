"""Every operation on a label keeps a point's place, state and author together."""

import numpy as np
import pytest

from landmarks.errors import CuratorError
from landmarks.geometry import invert
from landmarks.label import Label, State, mask_of
from landmarks.schemes import IBUG, Schemes

SCHEMES = Schemes()
FLIP = np.array([[-1.0, 0, 300], [0, 1, 0]])


def any_label(count: int, seed: int) -> Label:
    rng = np.random.default_rng(seed)
    places = rng.integers(0, 300, (count, 2)).astype(float)
    hidden, covered, by_people, estimated = rng.random((4, count, 1)) < 0.3
    return Label.of(
        np.where(hidden, np.nan, places),
        by_people=by_people[:, 0],
        covered=covered[:, 0],
        estimates=np.where(estimated, places, np.nan),
        uncertainty=rng.random(count),
        box=[10, 20, 110, 140],
    )


def described(label: Label, index: int) -> tuple[object, ...]:
    return str(label.places[index]), label.states[index], label.by_people[index]


def test_a_label_cannot_be_changed_nor_does_it_follow_its_input():
    points = np.ones((3, 2), np.float32)
    label = Label.of(points)
    points[0] = 5
    assert (label.points == 1).all()
    for values in (label.points, label.states, label.by_people):
        with pytest.raises(ValueError, match="read-only"):
            values[0] = 0


def test_a_hidden_point_has_no_place_but_may_have_an_estimate():
    label = Label.of([[1, 2], [np.nan, 3], [4, 5]], covered=mask_of([1, 2], 3), estimates=np.full((3, 2), 9))
    assert label.states.tolist() == [State.VISIBLE, State.HIDDEN, State.COVERED]
    np.testing.assert_array_equal(label.points, [[1, 2], [np.nan, np.nan], [4, 5]])
    np.testing.assert_array_equal(label.estimates, [[np.nan, np.nan], [9, 9], [np.nan, np.nan]])
    with pytest.raises(CuratorError, match="0 to 2"):
        mask_of([3], 3)


@pytest.mark.parametrize("name", [name for name in SCHEMES if SCHEMES[name].mirror is not None])
def test_a_reflection_takes_each_points_state_and_author_to_its_twin(name):
    scheme = SCHEMES[name]
    label = any_label(len(scheme), len(name))
    flipped = label.transformed(FLIP, scheme)
    assert (flipped.states[scheme.mirror] == label.states).all()
    assert (flipped.by_people[scheme.mirror] == label.by_people).all()
    assert flipped.box.tolist() == [190, 20, 290, 140]
    assert flipped != label and flipped.transformed(invert(FLIP), scheme) == label


@pytest.mark.parametrize("name", list(SCHEMES))
def test_another_scheme_has_the_shared_points_as_they_were_and_the_others_unplaced(name):
    target = SCHEMES[name]
    label = any_label(len(IBUG), len(name))
    converted = label.converted(IBUG, target)
    np.testing.assert_array_equal(converted.points, IBUG.convert(label.points, target))
    for index, point in enumerate(target.points):
        if point in IBUG.points:
            assert described(converted, index) == described(label, IBUG.points.index(point))
        elif not IBUG.members(point):
            assert converted.hidden[index] and not converted.by_people[index]


def test_reordering_can_leave_gaps_and_overlaying_fills_them():
    label = any_label(5, 0)
    partial = label.reordered([0, -1, 2, -1, 4])
    assert partial.hidden[[1, 3]].all() and not partial.by_people[[1, 3]].any()
    whole = partial.overlaid(label, mask_of([1, 3], 5))
    assert [described(whole, index) for index in range(5)] == [described(label, index) for index in range(5)]
