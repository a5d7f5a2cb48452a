"""The Overview page, the demonstration beside the user's own work, and what every page shares."""

import shutil

import pytest

from curator_app import jobs
from curator_app.workflows.datasets.erasing import erase
from curator_app.workflows.datasets.import_request import ImportRequest
from curator_app.workflows.evaluation.held_out import gather
from curator_app.workflows.models import demonstration, registry
from curator_app.workflows.training import history
from db.workspace import Workspace
from landmarks.errors import CuratorError
from tests import made_up
from tests.helpers import rows_of
from tests.models.helpers import add, train

PAGES = ("import", "label", "review", "train", "evaluate", "models", "datasets", "teachers", "points", "track")


@pytest.fixture
def shown(built_once, tmp_path):
    """A workspace with only a small stand-in for the demonstration, and its champion `shown`."""

    def build(root):
        workspace = Workspace(root / "workspace")
        demonstration.reserve_dataset(workspace, "demonstration")
        for split, numbers in {"train": range(6), "validation": range(6, 10), "test": range(10, 12)}.items():
            add(workspace, made_up.write_folder(root / f"part{numbers[0]}", numbers), "demonstration", split=split)
        train(workspace, "shown")
        workspace.engine.dispose()

    return Workspace(shutil.copytree(built_once("shown", build) / "workspace", tmp_path / "shown"))


def add_own(workspace, folder):
    add(workspace, made_up.write_folder(folder, range(100, 115)), "own")


def test_the_demonstration_stays_out_of_the_users_work_and_one_button_removes_it(shown, tmp_path, open_page):
    assert registry.champion(shown).name == "shown"
    add_own(shown, tmp_path / "own")
    own = {split: rows_of(shown, "own", splits=[split]) for split in ("train", "validation")}
    assert own["validation"]
    assert "shown" not in open_page(shown).text()

    mine = train(shown, "mine")
    assert (mine["promoted"], mine["against"], mine["faces"]) == (True, None, len(own["train"]))
    assert sum(score["faces"] for score in mine["validation"]) == len(own["validation"])
    assert gather(shown, []).rows == []
    assert not train(shown, "shown again", datasets=["demonstration"], changes={"seed": 1})["promoted"]
    assert {score["model"] for score in history.champion_history(shown)} == {"mine"}

    open_page(shown).press("Remove the demonstration")
    assert [model.name for model in registry.list_models(shown)] == [registry.champion(shown).name] == ["mine"]
    assert len(rows_of(shown)) == len(rows_of(shown, "own")) == 15


def test_the_demonstration_never_joins_a_users_dataset(empty, tmp_path):
    add(empty, made_up.write_folder(tmp_path / "in", [1]), "demonstration")
    with pytest.raises(CuratorError, match="rename that first"):
        demonstration.reserve_dataset(empty, "demonstration")
    assert demonstration.remove(empty) == {"datasets": [], "models": []}


def test_figures_on_deleted_faces_are_not_shown_beside_new_ones(shown, tmp_path):
    assert history.champion_history(shown) and history.champion_slices(shown)
    erase(shown, "demonstration")
    add_own(shown, tmp_path / "own")
    assert history.champion_history(shown) == history.champion_slices(shown) == []


def test_every_page_is_drawn_in_an_empty_workspace(empty, open_page):
    assert open_page(empty).widget("Run the demonstration")
    for address in (*PAGES, "experiments"):
        assert not open_page(empty, address).text("error")


def test_a_failed_job_shows_its_log_and_is_run_again(empty, tmp_path, open_page):
    page = open_page(empty)
    jobs.submit(empty, ImportRequest(str(tmp_path / "later"), "a"))
    page.finish_jobs()
    assert "later" in page.text("error")
    assert "later" in page.app.code[0].value
    made_up.write_folder(tmp_path / "later", [1])
    page.hold_jobs = True
    page.press("Run again")
    page.press("Cancel")
    assert [job.cancel for job in jobs.active(empty)] == [True]
