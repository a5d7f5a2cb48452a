import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect

from curator_app import jobs
from curator_app.workflows import labelling, models, students
from curator_app.workflows.accounts import set_account
from db.tables import Face, Verdict
from landmarks.images import encode_image
from tests.browser.actions import Editor, fill, go, pick, press, settle
from tests.helpers import TINY, count, rows_of, running_app, until
from training.progress import silent


def tile(page, face):
    return page.locator(f".tile[data-face='{face}']")


def test_the_whole_loop_on_real_faces(empty, small_300w, dark_photos, page, tmp_path):
    photos = shutil.copytree(dark_photos, tmp_path / "dark")
    (photos / "wall.png").write_bytes(encode_image(np.full((200, 200), 90, np.uint8), ".png"))
    (photos / "broken.jpg").write_text("not a photo")
    with running_app(empty.root) as url:
        page.goto(url)
        expect(page.get_by_role("button", name="Run the demonstration")).to_be_visible()

        go(page, "Import")
        fill(page, "Dataset name", "typed first")
        fill(page, "A folder, a label file, a video or a zip on this machine", small_300w)
        expect(page.get_by_text("Found 200 photos in the format pts")).to_be_visible()
        press(page, "Import")
        expect(page.get_by_text("Imported into typed first")).to_contain_text("200 new faces")
        page.reload()
        fill(page, "Dataset name", "dark")
        pick(page, "Domain", "low light")
        page.locator("input[type=file]").first.set_input_files(sorted(photos.iterdir()))
        expect(page.get_by_text("Found 32 photos")).to_be_visible()
        press(page, "Import")
        expect(page.get_by_text("1 files have a problem")).to_be_visible()

        go(page, "Label")
        press(page, "Label")
        page.goto(f"{url}/label")  # the job outlives the page that started it
        expect(page.get_by_text("It searched 31 photos")).to_be_visible()
        expect(page.get_by_text("wall.png")).to_be_visible()

        go(page, "Review")
        pick(page, "Datasets", "dark")
        taught = sorted(rows_of(empty, "dark"), key=lambda row: row.confidence)
        expect(page.locator(".tile").first).to_have_attribute("data-face", str(taught[0].id))
        rejected, kept = [row for row in taught if row.split == "train"][-2:]
        tile(page, rejected.id).get_by_text("Reject").click()
        expect(tile(page, rejected.id).locator(".badge")).to_have_text("rejected")

        go(page, "Train")
        expect(page.get_by_text("1: rejected in review")).to_be_visible()
        fill(page, "Model name", "mine")
        pick(page, "Method", "LBF")
        pick(page, "Preset", "fast")
        page.get_by_text("GTX parts, with a preview").click()
        expect(page.get_by_test_id("stImage")).to_have_count(8)
        press(page, "Train")
        expect(page.get_by_text("It is the new champion")).to_be_visible()
        trained_on = {row.id for row in rows_of(empty, snapshot=models.champion(empty).snapshot_id)}
        assert kept.id in trained_on and rejected.id not in trained_on

        go(page, "Evaluate")
        expect(page.get_by_text("on 40 test faces")).to_be_visible()
        pick(page, "Compared with", "student")
        expect(page.get_by_text("mine against student")).to_be_visible()
        for view in ("Histogram", "By domain", "By pose", "By point", "By stage", "Displacement", "Steadiness"):
            page.get_by_text(view, exact=True).click()
            settle(page)
        with page.expect_download() as download:
            page.get_by_role("button", name="Report, HTML").click()
        assert "Most harmed" in download.value.path().read_text()
        page.get_by_role("button", name="· Review").last.click()
        assert Editor(page).ask("editor.face.split") == "test"

        go(page, "Overview")
        expect(page.get_by_text("LBF, trained in")).to_be_visible()


def test_the_gallery_selects_many_and_one_undo_takes_a_bulk_action_back(workspace, app, page):
    page.goto(f"{app}/review")
    page.locator(".face").nth(1).click()
    page.locator(".face").nth(4).click(modifiers=["Shift"])
    page.get_by_label("Reason").fill("blurred")
    page.locator("#reject").click()
    expect(page.locator(".tile.rejected")).to_have_count(4)
    assert count(workspace, Verdict, Verdict.reason == "blurred") == 4
    page.keyboard.press("z")
    expect(page.locator(".tile.rejected")).to_have_count(0)

    press(page, "Accept all above…")
    expect(page.get_by_role("dialog").locator(".tile").first).to_be_visible()
    page.get_by_role("button", name=re.compile(r"Accept \d+ labels")).click()
    until(lambda: count(workspace, Face, Face.verdict == "accepted"))
    expect(page.get_by_role("dialog")).to_have_count(0)
    page.locator("#undo").click()
    assert until(lambda: count(workspace, Face, Face.verdict != "unreviewed") == 0)


def test_a_rule_retrains_compares_and_promotes_with_no_further_click(workspace, app, page):
    students.train(workspace, silent, "ert", "weak", "fast", changes=TINY | {"stages": 1})
    models.promote(workspace, "weak", "by request")
    page.goto(f"{app}/models")
    fill(page, "N", 3)
    pick(page, "Preset", "fast")
    press(page, "Add the rule")
    faces = ",".join(str(row.id) for row in rows_of(workspace, snapshot=1)[:5])
    Editor(page, f"{app}/review?faces={faces}").keys(*"rrrrr")
    page.goto(f"{app}/models")
    expect(page.get_by_text("last: auto-ert-1")).to_contain_text("better on general")
    assert (models.champion(workspace).name, len(jobs.recent(workspace, "retrain"))) == ("auto-ert-1", 1)
    go(page, "Evaluate")
    expect(page.get_by_text("auto-ert-1 against weak")).to_be_visible()


def test_the_other_pages(workspace, app, page, data):
    page.goto(f"{app}/models")
    pick(page, "Format", "c")
    press(page, "Export")
    with page.expect_download() as download:
        page.get_by_role("button", name="first.h").click()
    assert "first_predict" in download.value.path().read_text()

    go(page, "Track")
    fill(page, "A video on this machine, or a camera's number", data / "video/demo-sbr.mp4")
    press(page, "Track")
    page.wait_for_function("document.querySelector('video')?.duration > 9")

    go(page, "Teachers")
    go(page, "Experiments")
    go(page, "Datasets")
    for view in ("Near-duplicates", "Split", "Relink", "Delete", "Export", "Poses"):
        page.get_by_text(view, exact=True).click()
        settle(page)
    chart = page.get_by_test_id("stVegaLiteChart").bounding_box()
    page.mouse.move(chart["x"] + 0.45 * chart["width"], chart["y"] + 0.3 * chart["height"])
    page.mouse.down()
    page.mouse.move(chart["x"] + 0.7 * chart["width"], chart["y"] + 0.6 * chart["height"])
    page.mouse.up()
    expect(page.locator(".tile").first).to_be_visible()
    assert "yaw=" in page.url


def test_users_text_stays_text(workspace, dark_photos, tmp_path, app, page):
    name = "<img src=x onerror=alert(1)> ![a](x) :red[b] **c**"
    (tmp_path / "in").mkdir()
    shutil.copyfile(next(dark_photos.iterdir()), tmp_path / "in" / f"{name}.jpg")
    jobs.work(workspace, jobs.create(workspace, "import", {"path": str(tmp_path / "in"), "name": name}))
    labelling.label(workspace, silent)
    page.goto(f"{app}/import")
    expect(page.get_by_test_id("stAlert")).to_contain_text("<img src=x onerror=alert(1)> ![a](x)")
    Editor(page, f"{app}/review?faces={rows_of(workspace, name)[0].id}")
    expect(page.locator("#name")).to_have_text(f"{name}.jpg")
    assert page.locator("img[src=x]").count() == 0


@pytest.mark.parametrize(
    "headers", [{"Host": "other.example"}, {"Origin": "http://other.example"}, {"X-Forwarded-For": "127.0.0.2"}]
)
def test_requests_by_another_name_or_through_a_proxy_are_refused(app, page, headers):
    assert page.request.get(f"{app}/api/thumbnail/1").ok
    assert page.request.get(f"{app}/api/thumbnail/1", headers=headers).status in (400, 403)


def test_a_team_server_shows_nothing_before_signing_in(workspace, page):
    set_account(workspace, "admin", "a long password", "administrator")
    set_account(workspace, "reviewer", "another password", "reviewer")

    def sign_in(name, password):
        page.get_by_label("Name").fill(name)
        page.get_by_label("Password").fill(password)
        page.get_by_role("button", name="Sign in").click()

    with running_app(workspace.root, "--public-name", "curator.example") as url:
        for path in ("", "review", "api/thumbnail/1", "api/picture/1", "media/a.jpg", "ui/editor.js", "_stcore/health"):
            assert page.request.get(f"{url}/{path}").status == 401
        page.goto(url)
        opens = (
            "new Promise((say) => Object.assign(new WebSocket(`ws://${location.host}/_stcore/stream`), {onopen: "
            "() => say(true), onerror: () => say(false)}))"
        )
        assert not page.evaluate(opens)
        for _ in range(4):
            sign_in("admin", "a wrong guess")
        expect(page.get_by_role("alert")).to_contain_text("Too many tries")

        sign_in("reviewer", "another password")
        expect(page.get_by_test_id("stSidebarNav").get_by_role("link")).to_have_count(2)
        page.goto(f"{url}/import")
        expect(page.get_by_role("heading", level=1)).to_have_text("Landmark Curator")
        Editor(page, f"{url}/review?faces=1").keys("r")
        forged = {"type": "judge", "token": "t", "seen": {"2": None}, "verdict": "rejected", "reviewer": "admin"}
        assert page.request.post(f"{url}/api/act", data=forged).ok
        assert count(workspace, Verdict, Verdict.author == "reviewer") == 2
        set_account(workspace, "reviewer", "a changed password", "reviewer")
        assert page.request.get(f"{url}/api/thumbnail/1").status == 401


def test_the_apps_jobs_go_to_the_scheduler_named_in_its_environment(workspace, page, monkeypatch):
    monkeypatch.setenv("CURATOR_SCHEDULER", "misspelt://127.0.0.1")
    with running_app(workspace.root) as url:
        page.goto(f"{url}/experiments")
        page.get_by_role("button", name="Run", exact=True).click()
        expect(page.get_by_text("no Dask scheduler answers").first).to_be_visible()
