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
from tests.browser.actions import Editor, jobs_held, pick, press, settle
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


def click_twice(page, button, between):
    """A double click whose second half comes once the page has moved on."""
    button.click()
    between()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)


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
    expect(page.locator("#saved")).to_have_text("Not saved")


def test_the_address_keeps_the_filter_and_the_page_and_no_face_is_passed_over(served, page):
    page.goto(f"{served.url}/review?dataset=300w&verdict=unreviewed")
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


def test_a_typed_name_and_a_double_click_start_one_session_under_that_name(served, page):
    page.goto(f"{served.url}/review?dataset=dark")
    page.get_by_label("Your name, for verdicts").fill("Zoë")
    with page.expect_event("load"):
        page.keyboard.press("Enter")
    press(page, "Start a session")
    page.get_by_role("dialog").get_by_label("Name", exact=True).fill("mine")
    page.get_by_label("Faces, at most").fill("4")
    page.get_by_role("button", name="Start", exact=True).dblclick(delay=50)
    editor = Editor(page)
    first, second = editor.ask("editor.lineup.faces.map((face) => face.id)")[:2]
    accept = page.locator("#verdicts").get_by_role("button", name="Accept")
    click_twice(page, accept, between=lambda: until(lambda: editor.ask("editor.ready && editor.face.id") == second))
    editor.keys("r")
    assert served.events([first, second]) == [(first, "accepted", "Zoë", ""), (second, "rejected", "Zoë", "")]
    assert [(row["name"], row["faces"]) for row in reviewing.sessions(served.workspace)] == [("mine", 4)]


def test_an_open_gallery_takes_up_a_models_new_labels_and_names_a_frames_video(served, page):
    row, other = served.take(2)
    with served.workspace.write() as session:
        frame = {"video": "cabin.mp4", "video_time": 62.5, "chosen_for": "shut eyes"}
        session.execute(update(Photo).where(Photo.id == row.photo_id).values(frame))
    page.goto(f"{served.url}/review?ids={row.id},{other.id}&order=as imported")
    expect(page.locator(".tile .frame")).to_have_text([re.compile(r"cabin\.mp4.*1:02\.5.*shut eyes")])
    page.locator("#all").click()
    with served.workspace.write() as session:
        label = NewLabel(row.label.placed_by(False), IBUG.name, Source.TEACHER, "teacher", confidence=0.42)
        append_labels(session, [(session.get(Face, row.id), label)])
        session.execute(update(Face).values(ranked="an earlier teacher"))
    expect(page.locator("#said")).to_contain_text("Learning")
    expect(page.locator(".tile").first).to_contain_text("42%")
    expect(page.locator(".tile.chosen")).to_have_count(1)

    reject = page.locator(".tile").first.get_by_role("button", name="Reject")
    click_twice(page, reject, between=lambda: expect(page.locator(".tile.rejected")).to_have_count(1))
    expect(page.locator("#saved")).to_have_text("Saved")
    assert len(served.events([row.id])) == 1
    page.locator("#undo").click()
    expect(page.locator(".tile.rejected")).to_have_count(0)


def test_requests_from_elsewhere_and_malformed_ones_are_refused(served, page):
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
    expect(page.locator("#progress")).to_contain_text("wrong labels left")
    (left,) = (summary["wrong_left"] for summary in reviewing.sessions(served.workspace) if summary["name"] == "new")
    assert 3 <= left < 4  # the planted ones, and the teacher's doubts about all the others
    expect(page.locator("#progress")).to_contain_text(f"about {int(left + 0.5)} wrong labels left")
    expect(page.locator("#why")).to_have_text("Nothing stands out")
    expect(gallery.locator(".why").first).to_have_text("Left and right are swapped")
    assert set(tiles(gallery)[:3]) == wrong
