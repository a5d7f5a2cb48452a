"""The Points page's forms. Clicks on its face are tested in the browser."""

import pytest

from curator_app.workflows.datasets.schemes import schemes_of, working_scheme
from curator_app.workflows.models import registry
from landmarks.schemes import IBUG
from tests.schemes.test_making import import_points

SAVE = "Save and work in it"


def test_a_scheme_is_edited_saved_chosen_and_removed_in_an_empty_workspace(empty, open_page):
    page = open_page(empty, "points")
    page.press(SAVE)
    assert page.text("error") and working_scheme(empty) == IBUG
    page.set("Point", 0)
    page.press("Remove all of jaw")
    page.set("Point", 0)
    page.press("Remove the point")
    assert "right_brow_outer has no twin" in page.text()
    page.press("Undo")
    page.set("Point", 0)
    page.type("Its name", "right_tuft")
    page.press("Apply")
    assert page.text("error").endswith("'left_tuft'?")
    page.set("Point", 13)
    page.type("Its name", "nose base")
    page.press("Apply")
    assert "nose_base" in page.text("error")
    page.type("Its name", "Tip")  # saving takes it, with no Apply
    page.type("Name of the scheme", "wflw")
    page.press(SAVE)
    assert "wflw" in page.text("error")
    page.type("Name of the scheme", "inner")
    page.press(SAVE)
    assert working_scheme(empty).points == ["tip" if name == "nose_tip" else name for name in IBUG.points[17:]]
    assert registry.teacher_name(empty) == "inner-teacher-1"

    page = open_page(empty, "points?view=Choose a scheme")
    assert page.widget("Remove it").disabled
    page.set("Scheme", "300w")
    page.press("Work in this scheme")
    assert (working_scheme(empty), registry.teacher_name(empty)) == (IBUG, "teacher")
    page.set("Scheme", "inner")
    page.press("Remove it")
    assert "inner" not in schemes_of(empty)


@pytest.mark.parametrize("with_twin", [True, False])
def test_saving_adds_the_point_whose_name_was_typed(empty, open_page, with_twin):
    page = open_page(empty, "points")
    page.set("Start from", "five")
    draft = page.app.session_state["draft-from-five"]
    draft.choose(spot=draft.backdrop.points[2].tolist())
    page.run()
    page.type("Name of the new point", "left cheek")
    page.type("with-twin", with_twin)
    page.press(SAVE)
    assert working_scheme(empty).points[5:] == ["left_cheek", "right_cheek"][: 1 + with_twin]


def test_imported_points_are_described(empty, open_page, tmp_path):
    assert open_page(empty, "points?view=Describe imported points").text("info")
    name = import_points(empty, tmp_path, "own", [36, 45, 30, 48, 54], "--scheme", "plain")["working_scheme"]
    page = open_page(empty, "points?view=Describe imported points")
    page.set("They are the points of", "five")
    page.press("Undo")
    page.press("Save their meaning")
    assert page.text("error") and schemes_of(empty)[name].plain
    page.set("Point", 0)
    page.type("Its mirror twin", schemes_of(empty)[name].points[1])
    page.press("Save their meaning")
    assert schemes_of(empty)[name].twins[0] == schemes_of(empty)[name].points[1]
    page.press("Guess names and twins")
    page.press("Save their meaning")
    assert schemes_of(empty)[name].mirror.tolist() == [1, 0, 2, 4, 3]
