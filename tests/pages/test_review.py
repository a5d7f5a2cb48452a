"""The Review page's filters, sessions and dialogs. The gallery and the editor themselves need a browser."""

import pytest
from sqlalchemy import update

from curator_app.workflows.labels import reviewing
from db.faces import FaceFilter
from db.tables.faces import Face
from tests.browser.reviewing import scored_copy
from tests.helpers import rows_of


@pytest.fixture
def scored(template, tmp_path):
    return scored_copy(template, tmp_path)


def in_dialog(page, opener, button, **fields):
    """`AppTest` draws the whole page again, so the dialog's opener is pressed again too."""
    page.press(opener)
    for name, value in fields.items():
        page.type(name, value)
    page.type(opener, True)
    page.press(button)


def test_each_filter_narrows_the_gallery_and_goes_into_the_address(scored, open_page):
    page = open_page(scored, "review?yaw=-90,90")
    page.press("Only yaw -90° to 90°")
    where = {}
    steps = {
        "verdicts": ["unreviewed", "accepted"],
        "splits": ["train"],
        "domains": ["low light"],
        "sources": ["teacher"],
        "tags": ["low_light"],
        "conflicts": True,
    }
    for name, value in steps.items():
        page.set(f"review-{name}", value)
        where[name] = value
        assert f"**{len(rows_of(scored, **where))} faces" in page.text("markdown")
    page.set("review-datasets", ["dark"])
    page.set("review-fields", "camera=051")
    assert {
        "dataset",
        "conflicts",
        "field",
        "tag",
    } <= page.app.query_params.keys() and "yaw" not in page.app.query_params


def test_wrong_addresses_are_explained(scored, open_page):
    for address in ("photo=x", "faces=nan", "session=gone", "dataset=gone&after=x"):
        page = open_page(scored, f"review?{address}")
        assert page.text("error")
    page.press("Show the unreviewed faces")
    assert not page.text("error") and not page.app.query_params


def test_sessions_are_listed_renamed_ended_reopened_and_removed(scored, open_page):
    for number in range(21):
        reviewing.start_session(scored, f"old {number}", FaceFilter(["dark"]), "as imported", 2)
    page = open_page(scored, "review?session=old 20")
    in_dialog(page, "End the session…", "End it")
    assert reviewing.find_session(scored, "old 20").ended_at
    assert [button.label for button in page.app.button].count("Remove") == 20

    in_dialog(page, "rename-20", "Rename it", **{"New name": "*night*"})
    assert reviewing.find_session(scored, "*night*").id == 20
    in_dialog(page, "remove-20", "Remove it")
    assert len(reviewing.sessions(scored)) == 20
    page.press("Reopen")
    assert not reviewing.find_session(scored, "old 20").ended_at and "session" in page.app.query_params


def test_a_test_set_is_built_with_the_size_and_the_name_on_the_screen(scored, open_page):
    page = open_page(scored, "review?dataset=dark")
    page.press("Build a test set")
    assert "fewer than 50" in page.text() and rows_of(scored, "dark", splits=["test"]) == []
    page.type("Faces to correct", 4)
    page.type("Name", "night test")
    page.press("build-test-set")
    assert [(row["name"], row["faces"]) for row in reviewing.sessions(scored)] == [("night test", 4)]
    assert len(rows_of(scored, "dark", splits=["test"])) >= 4 and "Correct every face" in page.text()


def test_a_bulk_accept_uses_the_confidence_on_the_screen(scored, open_page):
    with scored.write() as session:
        session.execute(update(Face).where(Face.source == "teacher").values(confidence=Face.id % 10 / 10))
    confident = rows_of(scored, "dark", min_confidence=0.5)
    assert len(confident) == 15
    page = open_page(scored, "review")
    page.press("Accept all above…")
    page.type("Accept all above…", True)
    page.set("Confidence", 0.8)
    page.type("Confidence", 0.5)
    page.press("accept-confident")
    assert [row.id for row in rows_of(scored, verdicts=["accepted"])] == [row.id for row in confident]
