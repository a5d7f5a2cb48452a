"""The demonstration, and what every page shares, in a browser."""

import shutil

import pytest
from playwright.sync_api import expect

from curator_app import jobs
from curator_app.workflows.datasets.import_request import ImportRequest
from curator_app.workflows.evaluation.evaluating import EvaluateRequest, evaluations
from curator_app.workflows.labels import labelling
from curator_app.workflows.models import registry
from tests import made_up
from tests.browser.actions import Editor, press, sees
from tests.helpers import rows_of, running_app


def test_the_demonstration_tells_its_story_and_is_removed(empty, page, tmp_path):
    with running_app(empty.root) as url:
        page.goto(url)
        page.get_by_role("button", name="Run the demonstration").dblclick()
        expect(page.get_by_text("The demonstration has ended")).to_be_visible(timeout=400_000)
        (job,) = jobs.recent(empty, "sample")
        dark = next(row for row in job.result["domains"] if row["name"] == "low light")
        assert dark["first"] > 8 > dark["second"] and job.result["wrong_label"]["place"] == 1
        assert registry.champion(empty).name == job.result["model"]
        assert len(rows_of(empty)) == 100  # one face a photo, and no neck
        expect(page.get_by_test_id("stImage")).to_have_count(3)

        press(page, "Try your own photo")
        made_up.write_face(tmp_path / "mine.jpg", 1, labelled=False)
        page.locator("input[type=file]").set_input_files(tmp_path / "mine.jpg")
        expect(page.get_by_text("1 face").first).to_be_visible()
        press(page, "Back to the story")
        expect(page.get_by_text("same two people").first).to_be_visible()
        press(page, "See where it fails")
        expect(page.get_by_role("dialog").locator("img").first).to_be_visible()
        page.keyboard.press("Escape")
        assert evaluations(empty, EvaluateRequest(["champion"]))[0].to_json()["error"] is None
        press(page, "Remove the demonstration")
        sees(page, "Or see a demonstration")
    assert (rows_of(empty), registry.list_models(empty)) == ([], [])


def test_users_text_stays_text(workspace, dark_photos, tmp_path, visit, page):
    name = "<img src=x onerror=alert(1)> ![a](x) :red[b] **c**"
    (tmp_path / "in").mkdir()
    shutil.copyfile(next(dark_photos.iterdir()), tmp_path / "in" / f"{name}.jpg")
    jobs.run(workspace, ImportRequest(str(tmp_path / "in"), name))
    labelling.label(workspace, labelling.LabelRequest())
    visit(workspace, "import")
    expect(page.get_by_test_id("stAlert").first).to_contain_text("<img src=x onerror=alert(1)> ![a](x)")
    visit(workspace, f"review?faces={rows_of(workspace, name)[0].id}")
    Editor(page)
    expect(page.locator("#name")).to_have_text(f"{name}.jpg")
    assert page.locator("img[src=x]").count() == 0


@pytest.mark.slow
def test_the_apps_jobs_go_to_the_scheduler_named_in_its_environment(workspace, page, monkeypatch):
    monkeypatch.setenv("CURATOR_SCHEDULER", "misspelt://127.0.0.1")
    with running_app(workspace.root) as url:
        page.goto(f"{url}/experiments")
        page.get_by_role("button", name="Run", exact=True).click()
        expect(page.get_by_text("no Dask scheduler answers").first).to_be_visible()
