"""Real drags and keys, with the database checked after each."""

import numpy as np
import pytest
from playwright.sync_api import expect
from sqlalchemy import update

from curator_app.workflows.labels import reviewing
from curator_app.workflows.labels.reviewing import Reviewer
from db.tables.faces import Annotation, Face
from landmarks.label import indices_of
from landmarks.schemes import IBUG
from tests.browser.actions import Editor
from tests.browser.reviewing import scored_copy, serving
from tests.helpers import count, current, free_port, rows_of, until

STEP = np.array([6, 4])
# Where the canvas begins, at each width of the editor: with the usual status, and with a long one.
_CANVAS_TOPS = """canvas => {
  const root = canvas.closest(".root");
  const topWith = (status) => {
    root.querySelector("#saved").textContent = status;
    return canvas.getBoundingClientRect().top;
  };
  return Array.from({ length: 100 }, (_, step) => {
    root.style.width = `${400 + 10 * step}px`;
    return [topWith("Saved"), topWith("Not saved yet, trying again: the server does not answer")];
  });
}"""


@pytest.fixture(scope="module")
def served(template, tmp_path_factory):
    with serving(scored_copy(template, tmp_path_factory.mktemp("editor"))) as running:
        yield running


def moved(before, after):
    return np.flatnonzero(np.abs(after - before).max(1) > 0.01).tolist()


def test_dragging_selecting_and_the_editing_keys(served, page):
    (face,) = served.take(1)
    with served.workspace.write() as session:
        session.execute(update(Face).where(Face.id == face.id).values(score=0.9, reason="the chin is too low"))

    def stored():
        return current(served.workspace, face)

    editor, points = Editor(page, f"{served.url}/review?faces={face.id}"), face.points
    expect(page.locator("#legend")).to_contain_text("out of sight")
    assert page.locator(".root:has(#canvas) button:visible").count() == 7
    editor.drag(points[8], points[8] + STEP)
    assert (moved(points, stored().points), stored().source) == ([8], "edited")
    assert np.allclose(stored().points[8], points[8] + STEP, atol=0.5)
    expect(page.locator("#history li").first).to_contain_text("moved 1 point")
    editor.keys("z")
    assert (moved(points, stored().points), stored().source) == ([], "imported")
    assert count(served.workspace, Face, Face.id == face.id, Face.score == 0.9) == 1
    expect(page.locator("#why")).to_have_text("The chin is too low")
    editor.keys("y")
    assert moved(points, stored().points) == [8]
    editor.keys("Control+z")

    editor.drag(points[36:42].min(0) - 4, points[36:42].max(0) + 4)
    editor.keys("ArrowRight", "Shift+ArrowDown", "ArrowLeft", "ArrowLeft", "ArrowUp", "c")
    assert moved(points, stored().points) == indices_of(stored().label.covered) == list(range(36, 42))
    assert np.allclose((stored().points - points)[36:42] * editor.ask("editor.view.scale"), [-2, 8], atol=0.01)

    points = stored().points
    page.mouse.click(*editor.spot(points[48]))
    page.get_by_text("More edits").click()
    page.get_by_role("button", name="Select the whole feature").click()
    editor.drag(points[48], points[48] + STEP)
    assert moved(points, stored().points) == list(range(48, 68))

    page.mouse.dblclick(*editor.spot(points[17]))
    editor.keys("h")
    assert np.flatnonzero(np.isnan(stored().points[:, 0])).tolist() == list(range(17, 22))
    editor.keys("h")
    assert np.allclose(stored().points[17:22], points[17:22])

    points = stored().points
    editor.keys("m")
    assert np.array_equal(stored().points, points[IBUG.mirror]) and indices_of(stored().label.covered) == list(
        range(42, 48)
    )
    editor.keys("Control+a", "ArrowRight", "Escape", "ArrowRight")
    assert np.allclose((stored().points - points[IBUG.mirror]) * editor.ask("editor.view.scale"), [2, 0], atol=0.01)

    corner = face.box[:2]
    editor.drag(corner, corner - STEP)
    assert np.allclose(stored().box, [*(corner - STEP), *face.box[2:]], atol=0.5)
    expect(page.locator("#history li").first).to_contain_text("moved the box")
    page.locator("#history li").last.get_by_text("Show").click()
    expect(page.locator("#legend")).to_contain_text("an earlier label")
    page.locator("#history li").last.get_by_text("Restore").click()
    until(lambda: stored().source == "imported")
    assert np.array_equal(stored().points, face.points)


def test_assisted_fit_never_moves_a_point_that_was_placed_by_hand(served, page):
    face = rows_of(served.workspace, "dark")[0]
    editor = Editor(page, f"{served.url}/review?faces={face.id}")

    def drag(point):
        before = current(served.workspace, face)
        editor.drag(before.points[point], before.points[point] + STEP)
        after = current(served.workspace, face)
        assert np.allclose(after.points[point], before.points[point] + STEP, atol=0.5)
        assert not set(moved(before.points, after.points)) & set(indices_of(before.by_people))
        assert (
            indices_of(after.by_people) == sorted([*indices_of(before.by_people), point]) and after.made_by == "teacher"
        )
        return moved(before.points, after.points)

    assert drag(8) == [8]
    editor.keys("f")
    assert len(drag(7)) > 10
    drag(9)
    editor.keys("z")
    drag(6)
    page.reload()
    editor.wait()
    assert len(drag(10)) > 10
    expect(page.locator("#about")).to_contain_text("4 of 68 points by people")


def test_a_correction_needs_no_mouse_and_a_click_moves_nothing_at_any_width(served, page):
    (face,) = rows_of(served.workspace, ids=served.session("narrow", 1))
    editor = Editor(page, f"{served.url}/review?session=narrow")
    editor.keys(*"+++++", "e", "q", "w", "w", "e", "e", "Shift+ArrowDown")
    assert moved(face.points, current(served.workspace, face).points) == [19]
    expect(page.locator("#chosen")).to_contain_text(IBUG.points[19])
    assert (np.array(editor.ask("editor.view.toScreen(editor.face.points[19])")) > 0).all()

    tops = editor.canvas.evaluate(_CANVAS_TOPS)
    assert len({idle for idle, _ in tops}) > 1, "the bar wraps at some width"
    assert all(idle == editing for idle, editing in tops)


def test_viewing_keys_change_no_label_and_a_phone_shows_the_face(served, page):
    (face,) = served.take(1)
    editor = Editor(page, f"{served.url}/review?faces={face.id}")
    editor.drag(face.points[8], face.points[8] + STEP)
    for key in "tuvpkl].[,+-+0":
        before = editor.ask("editor.canvas.toDataURL()")
        editor.keys(key)
        assert until(lambda before=before: editor.ask("editor.canvas.toDataURL()") != before)
    page.get_by_text("Overlays and light").click()
    page.get_by_label("Brightness").fill("1")
    assert editor.ask("editor.view.light.brightness") == 1
    origin = editor.ask("editor.view.origin")
    page.keyboard.down(" ")
    editor.drag(face.points[30], face.points[30] + STEP)
    page.keyboard.up(" ")
    assert editor.ask("editor.view.origin") != origin
    editor.keys("?")
    expect(page.locator("#help")).to_contain_text("Swap left and right")
    editor.keys("Escape")
    assert count(served.workspace, Annotation, Annotation.face_id == face.id) == 2

    page.set_viewport_size({"width": 390, "height": 800})
    assert until(lambda: 250 < editor.canvas.bounding_box()["width"] <= 390)
    assert editor.canvas.bounding_box()["height"] > 250


def test_each_button_does_what_its_key_does(served, page):
    first, second, third = served.take(3)
    editor = Editor(page, f"{served.url}/review?faces={first.id},{second.id},{third.id}")

    def click(*names):
        for name in names:
            page.locator(".root:has(#canvas)").get_by_role("button", name=name).click()
            editor.wait()

    page.get_by_text("More edits").click()
    page.get_by_text("Overlays and light").click()
    page.get_by_label("Gamma").fill("1")
    assert editor.ask("editor.view.light.gamma") == 1
    for switch in page.locator("button[aria-pressed]").all():
        for state in ("true", "false"):
            switch.click()
            expect(switch).to_have_attribute("aria-pressed", state)
    click("Keys")
    expect(page.locator("#help")).to_be_visible()
    click("Keys")

    editor.canvas.scroll_into_view_if_needed()
    page.mouse.click(*editor.spot(first.points[8]))
    click("Covered, or not")
    assert indices_of(current(served.workspace, first).label.covered) == [8]
    click("Out of sight", "Swap left and right", "Undo", "Redo")
    assert np.array_equal(current(served.workspace, first).points[0], first.points[16])
    assert np.isnan(current(served.workspace, first).points[8]).all()
    click("Skip", "Back", "Accept", "Reject", "Not a face")
    assert [(value, reason) for _, value, _, reason in served.events([first.id, second.id, third.id])[-3:]] == [
        ("accepted", ""),
        ("rejected", ""),
        ("rejected", "not a face"),
    ]


def test_undo_takes_back_the_last_thing_in_this_session(served, page):
    first, second, third = served.session("earlier", 3)
    editor = Editor(page, f"{served.url}/review?session=earlier")
    editor.keys("a", "s", "z")
    assert (editor.ask("editor.face.id"), served.verdicts([first, second])) == (second, ["accepted", "unreviewed"])
    assert not reviewing.sessions(served.workspace)[0]["skipped"]

    page.get_by_role("button", name="Reject").focus()
    editor.keys("Enter")
    page.get_by_label("Reason for rejecting").fill("blurred")
    editor.keys("Escape", "a")
    assert [(value, reason) for _, value, _, reason in served.events([second, third])] == [
        ("rejected", ""),
        ("accepted", ""),
    ]
    expect(page.locator("#end")).to_have_text("The session has ended: 2 accepted, 0 corrected, 1 rejected, 0 skipped.")
    editor.keys("z")
    assert editor.ask("editor.face.id") == third and not reviewing.sessions(served.workspace)[0]["ended"]
    page.get_by_label("Reason for rejecting").press("Enter")
    editor.wait()
    editor.keys("b")
    expect(page.locator("#verdict")).to_contain_text(": blurred")
    expect(page.get_by_label("Reason for rejecting")).to_have_value("")

    served.session("later", 3)
    Editor(page, f"{served.url}/review?session=later").keys("z")
    expect(page.locator("#notice")).to_have_text("There is nothing to undo in this session.")
    assert served.verdicts([first, second, third]) == ["accepted", "rejected", "rejected"]


def test_a_person_resumes_at_the_next_face_in_a_new_tab(served, page):
    ids = served.session("resumed", 20)
    Editor(page, f"{served.url}/review?session=resumed").keys(*"aaaaa")
    tab = page.context.new_page()
    page.close()
    editor = Editor(tab, f"{served.url}/review?session=resumed")
    for key in ids[5:]:
        assert editor.ask("editor.face.id") == key
        editor.keys("a")
    expect(tab.locator("#end")).to_contain_text("The session has ended: 20 accepted")


def test_fast_keys_fall_once_each_on_faces_that_were_shown(served, page):
    ids = served.session("fast", 80)
    editor = Editor(page, f"{served.url}/review?session=fast")
    editor.ask(
        "(function watch() { (window.shown ??= new Set()).add(editor.face?.id); requestAnimationFrame(watch); })()"
    )
    for delay in (0, 40):
        page.keyboard.type("ar" * 15, delay=delay)
    editor.wait()
    page.keyboard.down("a")
    editor.wait()
    judged = [event[0] for event in served.events(ids)]
    for _ in range(5):
        page.keyboard.down("a")  # held, so it repeats
        editor.wait()
    assert [event[0] for event in served.events(ids)] == judged == ids[: len(judged)] and len(judged) > 2
    assert set(judged) <= set(page.evaluate("[...window.shown]"))


def test_a_stale_verdict_is_refused_and_a_stale_edit_is_kept(served, page):
    corrected, rejected = served.take(2)
    editor = Editor(page, f"{served.url}/review?faces={corrected.id},{rejected.id}")
    other = Reviewer(served.workspace, "sam")
    other.edit(corrected.id, None, corrected.points + 1, corrected.box)
    other.judge({corrected.id: None}, "accepted")
    page.keyboard.press("r")
    expect(page.locator("#refused")).to_contain_text("has changed since you saw it: sam accepted it")
    expect(page.locator("#verdict")).to_have_text("Accepted by sam")
    page.keyboard.press("r")  # in a hurry: it counts for nothing until the refusal has been answered
    page.get_by_role("button", name="Leave it and go on").click()
    editor.wait()
    assert (editor.ask("editor.face.id"), served.verdicts([corrected.id])) == (rejected.id, ["accepted"])

    for choice, verdict, changed in (("Keep this label", "rejected", []), ("Use my edit", "unreviewed", [8])):
        other.judge({rejected.id: None}, "rejected", choice)
        editor.drag(rejected.points[8], rejected.points[8] + STEP, release=False)
        page.mouse.up()
        expect(page.locator("#refused")).to_contain_text("sam rejected it")
        expect(page.locator("#verdict")).to_contain_text("Rejected by sam")
        assert [row.verdict for row in rows_of(served.workspace, conflicts=True)] == ["rejected"]
        page.get_by_role("button", name=choice).click()
        editor.wait()
        now = current(served.workspace, rejected)
        assert (now.verdict, moved(rejected.points, now.points)) == (verdict, changed)
        assert rows_of(served.workspace, conflicts=True) == []
    other.judge({rejected.id: None}, "rejected")
    page.keyboard.press("a")
    page.get_by_role("button", name="Judge it again").click()
    editor.wait()
    editor.keys("a")
    assert served.verdicts([rejected.id]) == ["accepted"]


def test_an_unsaved_edit_waits_for_its_own_workspace_through_a_restart(template, tmp_path, page):
    port = free_port()
    own, another = (scored_copy(template, tmp_path / name) for name in ("own", "another"))
    face = rows_of(own, "dark")[0]
    with serving(own, port=port) as running:
        address = f"{running.url}/review?faces={face.id}"
        editor = Editor(page, address)
    editor.drag(face.points[0], face.points[0] + STEP, release=False)
    page.mouse.up()
    expect(page.locator("#saved")).to_contain_text("Not saved yet")
    with serving(another, port=port):
        page.wait_for_event("load")  # the tab sees by itself that the workspace is another
        editor.wait()
        page.goto("about:blank")
    assert count(another, Annotation, Annotation.face_id == face.id) == 1
    with serving(own, port=port):
        Editor(page, address)
        assert moved(face.points, current(own, face).points) == [0]
        assert count(own, Annotation, Annotation.face_id == face.id) == 2
