"""The demonstration, and what every page shares, in a browser."""

import io
import re
import shutil
import zipfile

import pytest
from playwright.sync_api import expect

from curator_app import jobs
from curator_app.workflows.datasets.import_request import ImportRequest
from curator_app.workflows.labels import labelling
from curator_app.workflows.models import registry
from tests.browser.actions import Editor, press
from tests.helpers import rows_of, running_app


def test_the_demonstration_goes_from_footage_to_a_downloaded_model(empty, page):
    with running_app(empty.root) as url:
        page.goto(url)
        page.get_by_role("button", name="Run the demonstration").dblclick()
        expect(page.get_by_text("The demonstration has ended")).to_be_visible(timeout=400_000)
        (job,) = jobs.recent(empty, "sample")
        assert job.result["held_out"]["second"] < 0.8 * job.result["held_out"]["first"]
        assert registry.champion(empty).name == job.result["model"]
        expect(page.get_by_test_id("stImage")).to_have_count(1)

        press(page, "Export")
        link = page.get_by_role("link", name="Download demonstration.zip")
        expect(link).to_be_visible(timeout=120_000)
        downloaded = zipfile.ZipFile(io.BytesIO(page.request.get(url + link.get_attribute("href")).body()))
        assert any(name.endswith("student.onnx") for name in downloaded.namelist())
        assert not re.search("snapshot|scheme|split", page.locator("body").inner_text(), re.IGNORECASE)
        press(page, "Remove the demonstration")
        expect(page.get_by_role("button", name="Run the demonstration")).to_be_visible()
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
