"""The demonstration, and what every page shares, in a browser."""

import shutil
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from curator_app import jobs
from curator_app.workflows import story
from curator_app.workflows.datasets import erasing
from curator_app.workflows.datasets.import_request import ImportRequest
from curator_app.workflows.demonstration import DATASETS
from curator_app.workflows.evaluation.evaluating import EvaluateRequest, evaluations
from curator_app.workflows.labels import labelling
from curator_app.workflows.models import registry
from tests import made_up
from tests.browser.actions import Editor, button, go, jobs_held, press, sees, view
from tests.helpers import SMALLEST, rows_of, running_app, until

PAGES = ("Import", "Label", "Review", "Train", "Models", "Datasets", "Teachers", "Points", "Track", "Experiments")


def test_the_demonstration_tells_its_story_and_runs_again_once_deleted(empty, page, tmp_path, monkeypatch):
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
        press(page, "Hide")
        expect(page.get_by_text("The demonstration has ended")).to_have_count(0)
        expect(page.get_by_text("same two people")).to_be_visible()
        press(page, "See where it fails")
        expect(page.get_by_role("dialog").locator("img").first).to_be_visible()
        page.keyboard.press("Escape")
        for title in (*PAGES, "Overview"):
            go(page, title)
        page.get_by_role("button", name="Evaluate").click()
        expect(page.get_by_text("same two people")).to_be_visible()
        until(lambda: not jobs.active(empty), 300)
        go(page, "Overview")
        with jobs_held(empty) as requests:
            press(page, "Run the demonstration again")
            assert requests(1) == [story.SampleRequest()]
            press(page, "Cancel")
            sees(page, "The demonstration was cancelled")
    assert evaluations(empty, EvaluateRequest(["champion"]))[0].to_json()["error"] is None

    for name in DATASETS:
        erasing.erase(empty, name)
    monkeypatch.setattr(story, "_SMALL", SMALLEST)
    for photos in ("_FIRST", "_LATER"):
        monkeypatch.setattr(story, photos, [replace(some, count=6) for some in getattr(story, photos)])
    assert story.run_sample(empty, story.SampleRequest())["model"] == "demonstration-ert-2"


def test_an_empty_workspace_says_what_is_missing_and_leads_to_importing(empty, visit, page):
    visit(empty)
    press(page, "Import a dataset or photos")
    expect(page.get_by_role("heading", level=1)).to_have_text("Import")
    for title in ("Label", "Review", "Train", "Evaluate", "Datasets", "Experiments"):
        go(page, title)
        sees(page, "There are no faces here yet")
    page.get_by_role("link", name="Import a dataset or photos").click()
    sees(page, "Give a path or upload files")
    go(page, "Models")
    sees(page, "There is no champion yet")
    expect(button(page, "Export")).to_be_enabled()
    go(page, "Track")
    expect(button(page, "Track")).to_be_disabled()
    go(page, "Teachers")
    expect(page.get_by_text("labelled by the built-in teacher")).to_be_in_viewport()
    for tab, name in {"Teacher": "Train the network", "Detector": "Train a detector", "pose3d": "Train pose3d"}.items():
        view(page, tab)
        expect(button(page, name)).to_be_disabled()


def test_a_job_is_cancelled_and_run_again_and_shows_its_log(workspace, visit, page, tiny_presets):
    with jobs_held(workspace) as requests:
        visit(workspace, "train")
        press(page, "Train")
        requests(1)
        press(page, "Cancel")
        sees(page, "Training ert-1 was cancelled")
    press(page, "Run again")
    sees(page, "Evaluate it on the test faces")

    jobs.submit(workspace, ImportRequest("nowhere", "a"))
    until(lambda: not jobs.active(workspace))
    go(page, "Overview")
    page.get_by_role("button", name="Log").click()
    expect(page.get_by_test_id("stCode")).to_contain_text("there is no file or folder")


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
