"""The gallery, the sessions and the test-set step, in a browser."""

import re

import pytest
from playwright.sync_api import expect
from sqlalchemy import update

from curator_app.workflows.datasets.import_request import ImportRequest
from curator_app.workflows.datasets.importing import import_dataset
from curator_app.workflows.labels import reviewing
from db.faces import FaceFilter
from db.labels import NewLabel, append_labels
from db.tables.faces import Face, Photo
from db.tables.reviews import VerdictEvent
from landmarks.schemes import IBUG
from landmarks.vocabulary import Source
from tests import made_up
from tests.browser.actions import Editor, fill, jobs_held, pick, press, sees, settle
from tests.browser.reviewing import scored_copy, serving
from tests.helpers import count, rows_of, until


@pytest.fixture(scope="module")
def served(template, tmp_path_factory):
    with serving(scored_copy(template, tmp_path_factory.mktemp("gallery"))) as running:
        yield running


def tiles(page):
    expect(page.locator(".tile").first).to_be_visible()
    return page.locator(".tile").evaluate_all("tiles => tiles.map((tile) => Number(tile.dataset.face))")


def expect_first_tile(page, face):
    expect(page.locator(".tile").first).to_have_attribute("data-face", str(face))


def test_one_undo_serves_tiles_and_bulk_actions(served, page):
    rows = served.take(130)
    with served.workspace.write() as session:
        labels = [
            NewLabel(row.label.placed_by(False), IBUG.name, Source.TEACHER, "teacher", confidence=0.999) for row in rows
        ]
        append_labels(session, [(session.get(Face, row.id), label) for row, label in zip(rows, labels, strict=True)])
        session.execute(update(Face).values(ranked="an earlier teacher"))
    ids = [row.id for row in rows]
    page.goto(f"{served.url}/review?ids={ids[0]}-{ids[-1]}")
    rejected = tiles(page)[1:4]
    page.locator(".face").nth(1).click()
    page.locator(".face").nth(3).click(modifiers=["Shift"])
    page.get_by_label("Reason for rejecting").fill("blurred")
    page.keyboard.press("Enter")
    expect(page.locator(".tile.rejected .why")).to_have_text([re.compile(r"Rejected by .+: blurred")] * 3)

    press(page, "Accept all above…")
    expect(page.get_by_role("dialog").locator(".tile")).to_have_count(12)
    page.get_by_role("slider").press("End")
    expect(page.get_by_role("button", name="Accept 0 labels")).to_be_disabled()
    page.get_by_role("slider").press("ArrowLeft")
    page.get_by_role("button", name="Accept 127 labels").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    expect(page.locator("#said")).to_have_text("Accepted 127 labels.")
    expect(page.locator(".tile.accepted")).to_have_count(39)
    page.get_by_role("button", name="Undo accepting 127 faces").click()
    expect(page.locator("#said")).to_have_text("Undid accepting 127 faces.")
    expect(page.locator(".tile.accepted")).to_have_count(0)
    assert [key for key, verdict in zip(ids, served.verdicts(ids), strict=True) if verdict != "unreviewed"] == sorted(
        rejected
    )
    page.keyboard.press("z")
    expect(page.locator(".tile.rejected")).to_have_count(0)

    page.get_by_label("Reason for rejecting").fill("left over")
    page.keyboard.press("Escape")
    page.locator(".tile").first.get_by_role("button", name="Accept").click()
    expect(page.locator(".tile.accepted")).to_have_count(1)
    assert count(served.workspace, VerdictEvent, VerdictEvent.reason == "left over") == 0
    reviewing.Reviewer(served.workspace, "sam").judge({rejected[0]: None}, "accepted")
    page.locator(".tile").nth(1).get_by_role("button", name="Reject").click()
    expect(page.locator("#notice")).to_contain_text("has changed since you saw it: sam accepted it")
    expect(page.locator(".tile").nth(1)).to_contain_text("Accepted by sam")


def test_the_address_keeps_the_filter_and_the_page_and_no_face_is_passed_over(served, page):
    page.goto(f"{served.url}/review")
    pick(page, "Datasets", "300w")
    pick(page, "Order", "as imported")
    waiting = sorted(row.id for row in rows_of(served.workspace, "300w", verdicts=["unreviewed"]))
    expect_first_tile(page, waiting[0])
    page.locator("#all").click()
    page.locator("#accept").click()
    expect(page.locator(".tile.accepted")).to_have_count(42)
    page.get_by_role("button", name="Next").last.click()
    expect_first_tile(page, waiting[42])
    second_page = page.url
    assert "dataset=300w" in second_page and "after=" in second_page

    page.locator(".tile").nth(1).get_by_role("button", name="Edit").click()
    assert Editor(page).ask("editor.face.id") == waiting[43]
    page.go_back()
    expect_first_tile(page, waiting[42])
    page.go_forward()
    Editor(page)
    press(page, "Gallery")
    page.reload()
    assert (tiles(page), page.url) == (waiting[42:84], second_page)
    page.get_by_role("button", name="Previous").first.click()
    settle(page)
    assert tiles(page) == waiting[42:84] and "after=" not in page.url

    page.get_by_role("button", name="More").click()
    page.get_by_text("Only faces that two people changed at once").click()
    expect(page.get_by_text("0 faces have no verdict yet")).to_be_visible()
    fill(page, "A field from the labels' file", "camera=051")
    assert "conflicts=true" in page.url and "field=camera%3D051" in page.url


def test_each_filter_narrows_the_gallery(served, page):
    page.goto(f"{served.url}/review")
    pick(page, "Verdicts", "accepted")
    where = {"verdicts": ["unreviewed", "accepted"]}
    sees(page, f"{len(rows_of(served.workspace, **where))} faces match this filter")
    further = {"Splits": ("splits", "train"), "Domains": ("domains", "low light"), "Measured as": ("tags", "low_light")}
    for label, (name, value) in further.items():
        page.get_by_role("button", name="More").click()
        pick(page, label, value.replace("_", " "))
        page.keyboard.press("Escape")
        where[name] = [value]
        sees(page, f"{len(rows_of(served.workspace, **where))} faces match this filter")
    page.locator(".face").first.click()
    page.locator("#reject").click()
    expect(page.locator(".tile.rejected")).to_have_count(1)
    page.locator("#undo").click()
    expect(page.locator(".tile.rejected")).to_have_count(0)


def test_sessions_are_started_listed_renamed_ended_and_removed(served, page):
    for number in range(12):
        reviewing.start_session(served.workspace, f"old {number}", FaceFilter(["dark"]), "as imported", 2)
    page.goto(f"{served.url}/review?dataset=dark&yaw=-90,90")
    page.get_by_role("button", name="Only yaw -90° to 90°").click()
    page.get_by_label("Your name, for verdicts").fill("Zoë")
    with page.expect_event("load"):
        page.keyboard.press("Enter")
    press(page, "Start a session")
    page.get_by_role("dialog").get_by_label("Name", exact=True).fill("mine")
    page.get_by_label("Faces, at most").fill("4")
    page.get_by_role("button", name="Start", exact=True).dblclick(delay=50)
    editor = Editor(page)
    page.reload()
    editor.wait()
    face = editor.ask("editor.face.id")
    editor.keys("r")
    assert served.events([face])[-1] == (face, "rejected", "Zoë", "")
    press(page, "End the session…")
    assert not reviewing.find_session(served.workspace, "mine").ended_at
    press(page, "End it")
    expect(page.get_by_role("button", name="Remove")).to_have_count(13)

    row = page.locator(f".st-key-session-{reviewing.find_session(served.workspace, 'old 0').id}")
    row.get_by_role("button", name="Rename").click()
    page.get_by_role("textbox", name="New name").fill("*night*")
    press(page, "Rename it")
    expect(row).to_contain_text("*night*")
    row.get_by_role("button", name="Remove").click()
    press(page, "Remove it")
    expect(row).to_have_count(0)
    press(page, "Reopen")
    Editor(page)
    expect(page.locator("#progress")).to_contain_text("1 of 4 done")
    assert len(reviewing.sessions(served.workspace)) == 12

    for number in range(9):
        reviewing.start_session(served.workspace, f"newer {number}", FaceFilter(["dark"]), "as imported", 2)
    press(page, "Gallery")
    press(page, "Sessions")
    page.get_by_test_id("stPagination").get_by_text("2").click()
    expect(page.get_by_role("button", name="Remove")).to_have_count(1)
    page.get_by_role("button", name="Gallery").click()
    expect(page.get_by_role("button", name="Remove", exact=True)).to_have_count(0)
    press(page, "Resume")
    Editor(page)


def test_building_a_test_set_says_what_it_takes(served, page):
    page.goto(f"{served.url}/review?dataset=dark")
    press(page, "Build a test set")
    expect(page.get_by_text("That is fewer than 50 because")).to_be_visible()
    fill(page, "Faces to correct", 4)
    pick(page, "Labels", "teacher")
    expect(page.locator(".tile")).to_have_count(4)
    previewed = tiles(page)
    promised = re.search(r"(\d+) faces in \d+ photos will move", page.get_by_text("It takes 4 varied").inner_text())
    assert rows_of(served.workspace, "dark", splits=["test"]) == []
    fill(page, "Name", "night test")
    press(page, "Set aside and correct 4 faces")
    Editor(page)
    assert "session=night" in page.url
    expect(page.get_by_text("Correct every face")).to_be_visible()
    moved = {row.id for row in rows_of(served.workspace, splits=["test"], sources=["teacher"], domains=["low light"])}
    assert moved >= set(previewed) and len(moved) == int(promised[1])


def test_wrong_addresses_are_explained(served, page):
    for address in ("photo=", "faces=nan", "session=gone", "dataset=gone&after=x"):
        page.goto(f"{served.url}/review?{address}")
        expect(page.get_by_test_id("stAlertContentError")).to_be_visible()
    press(page, "Show the unreviewed faces")
    assert tiles(page)
    for headers in ({"Host": "other.example"}, {"Origin": "http://other.example"}, {"X-Forwarded-For": "127.0.0.2"}):
        assert page.request.get(f"{served.url}/api/thumbnail/1", headers=headers).status in (400, 403)
    assert page.request.post(f"{served.url}/api/faces", data={"ids": [2**70]}).status == 400


def test_a_drawn_face_is_there_after_a_reload_and_is_not_added_twice(served, page, tmp_path):
    made_up.write_folder(tmp_path, [31_000, 31_001], labelled=False)
    import_dataset(served.workspace, ImportRequest(str(tmp_path), "missed"))
    with served.workspace.write() as session:
        session.execute(update(Photo).where(Photo.state == "new").values(state="no face"))
    box = made_up.detector_box(31_000)
    page.goto(f"{served.url}/review")
    press(page, "Photos in which no face was found")
    editor = Editor(page)
    first = editor.ask("editor.face.photo_id")
    editor.drag(box[:2], box[2:])
    page.reload()
    editor.wait()
    (added,) = rows_of(served.workspace, "missed")
    assert (editor.ask("editor.face.id"), added.source) == (added.id, "teacher")
    editor.keys("n")
    editor.drag(box[:2], box[2:])
    expect(page.locator("#notice")).to_contain_text("That face is here already")
    editor.keys("Delete")
    assert served.events([added.id])[-1][1::2] == ("rejected", "not a face")
    press(page, "Next photo")
    assert until(lambda: editor.ask("editor.face?.photo_id") == first + 1)
    assert len(rows_of(served.workspace, "missed")) == 1


def test_new_labels_are_scored_unasked_and_never_called_fine_before(served, page, tmp_path):
    numbers = range(32_000, 32_020)
    made_up.write_folder(tmp_path, numbers)
    planted = sorted(tmp_path.glob("*.pts"))[-3:]
    for path, number in zip(planted, numbers[-3:], strict=True):
        made_up.write_pts(path, made_up.face(number).points[IBUG.mirror])
    import_dataset(served.workspace, ImportRequest(str(tmp_path), "second import"))
    wrong = {row.id for row in rows_of(served.workspace, "second import")[-3:]}
    made = reviewing.start_session(served.workspace, "new", FaceFilter(["second import"]), "as imported")
    assert made["unscored"] == 20
    gallery = page.context.new_page()
    with jobs_held(served.workspace):
        gallery.goto(f"{served.url}/review?dataset=second import")
        expect(gallery.get_by_text("20 labels have not been checked")).to_be_visible()
        expect(gallery.locator(".why")).to_have_text(["Not scored yet"] * 20)
        Editor(page, f"{served.url}/review?session=new")
        expect(page.locator("#why")).to_have_text("Not scored yet")
        expect(page.locator("#progress")).to_contain_text("20 faces not scored yet")
    expect(page.locator("#progress")).to_contain_text("about 3 wrong labels left")
    expect(page.locator("#why")).to_have_text("Nothing stands out")
    expect(gallery.locator(".why").first).to_have_text("Left and right are swapped")
    assert set(tiles(gallery)[:3]) == wrong
