"""Who placed each point of an edited label."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from curator_app.workflows.datasets.schemes import use_scheme
from curator_app.workflows.labels import face_views
from curator_app.workflows.labels.editing import Edit, edited
from curator_app.workflows.labels.reviewing import Reviewer
from curator_app.workflows.labels.scheme_making import save_scheme
from db.labels import NewLabel
from db.tables.faces import Face
from db.workspace import Workspace
from landmarks.errors import CuratorError
from landmarks.label import Label, indices_of, mask_of
from landmarks.scheme_edits import without_points
from landmarks.schemes import IBUG
from landmarks.vocabulary import Source
from tests import made_up
from tests.helpers import current, rows_of
from tests.schemes import gazing

BOX = [10, 10, 150, 150]
MAKER = 1000  # a model's id
SOME_POINTS = st.sets(st.integers(0, 67), max_size=6)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """Makes a label's row."""
    with Workspace(tmp_path_factory.mktemp("editing") / "workspace").write() as session:
        yield lambda label: label.row(session, Face(id=1))


def first_label(source, **origin):
    label = Label.of(made_up.face(1).points, box=BOX, **{"by_people": source == Source.IMPORTED} | origin)
    return NewLabel(label, IBUG.name, source, "the maker", MAKER)


@given(st.sampled_from([Source.TEACHER, Source.IMPORTED]), st.lists(st.tuples(SOME_POINTS, SOME_POINTS), max_size=5))
def test_a_point_is_a_persons_exactly_if_a_person_moved_it_last(stored, source, steps):
    label, pins = first_label(source), []
    people = set(range(68)) if source == Source.IMPORTED else set()
    dragged = set()
    for by_hand, fitted in steps:
        fitted -= dragged | by_hand
        points = label.label.points + np.isin(np.arange(68), list(by_hand | fitted))[:, None]
        dragged |= by_hand
        people = (people - fitted) | by_hand
        label, pins = edited(stored(label), pins, Edit(points, BOX, sorted(dragged)), IBUG, "ann")
        assert set(pins) == dragged
        assert set(indices_of(stored(label).label.by_people)) == people
        assert source != Source.TEACHER or label.made_by == MAKER


def test_hiding_covering_and_mirroring_carry_each_points_origin(stored):
    base = first_label(Source.TEACHER, by_people=mask_of([0], 68), covered=mask_of([1], 68), box_is_outline=True)
    points = base.label.points.copy()
    points[2] = np.nan
    label, pins = edited(stored(base), [0], Edit(points, BOX), IBUG, "ann")
    assert (indices_of(label.label.by_people), indices_of(label.label.covered), label.label.box_is_outline) == (
        [0, 2],
        [1],
        True,
    )
    assert np.array_equal(label.label.estimates[2], base.label.points[2])
    label, pins = edited(stored(label), pins, Edit(points[IBUG.mirror], BOX, mirrored=True), IBUG, "ann")
    assert (indices_of(label.label.by_people), pins, indices_of(label.label.covered)) == ([14, 16], [14, 16], [15])
    assert np.array_equal(label.label.estimates[14], base.label.points[2])


@pytest.mark.parametrize("points", [[None] * 68, [[1, 2]] * 67, [[1e9, 0]] * 68, [["a", "b"]] * 68])
def test_points_that_are_no_label_are_refused(points):
    with pytest.raises(CuratorError, match="a label"):
        edited(None, [], Edit(points, BOX), IBUG, "ann")


def test_moving_only_the_box_leaves_the_points_the_teachers(workspace):
    me = Reviewer(workspace, "ann")
    face = rows_of(workspace, "dark")[0]
    me.edit(face.id, None, face.points, face.box + 3)
    moved = current(workspace, face)
    assert (moved.source, moved.made_by, moved.confidence) == ("teacher", "teacher", face.confidence)
    assert not moved.by_people.any() and not moved.label.box_is_outline and np.allclose(moved.box, face.box + 3)
    me.undo()
    assert current(workspace, face).label == face.label
    stories = [event["story"] for event in face_views.history(workspace, face.id)]
    assert stories == ["Labelled by the model 'teacher'", "ann moved the box", "ann undid a change to the label"]


def test_a_label_corrected_before_a_change_of_scheme_can_be_given_the_new_points(workspace):
    me = Reviewer(workspace, "ann")
    face = rows_of(workspace, "dark")[0]
    me.edit(face.id, None, face.points + mask_of([8], 68)[:, None], face.box)
    corrected = current(workspace, face)
    with pytest.raises(CuratorError, match="already"):
        me.convert(face.id)
    use_scheme(workspace, save_scheme(workspace, without_points(gazing.SCHEME, [0]), "gaze").name)
    assert face_views.describe(workspace, [face.id])["schemes"]["300w"]["converts_to"] == "gaze"

    me.convert(face.id)
    label = current(workspace, face).label
    assert np.array_equal(label.points[:67], corrected.points[1:])
    assert (indices_of(label.hidden), indices_of(label.by_people)) == ([67, 68], [7])
    (view,) = face_views.describe(workspace, [face.id])["faces"]
    assert view["pinned"] == [7]
    assert np.linalg.norm(view["ghosts"][67] - corrected.points[36:42].mean(0)) < 5
    me.edit(face.id, None, view["ghosts"], face.box)
    assert indices_of(current(workspace, face).by_people) == [7, 67, 68]
    me.undo()
    me.undo()
    assert (current(workspace, face).scheme, current(workspace, face).label) == ("300w", corrected.label)
