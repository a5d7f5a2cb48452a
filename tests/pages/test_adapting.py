"""Adapting on the Overview page."""

import re
from dataclasses import replace
from unittest.mock import Mock

from curator_app import Curator, CuratorError, jobs
from curator_app.ui.addresses import read_ids
from curator_app.workflows.datasets.erasing import erase
from curator_app.workflows.labels import labelling_tasks
from curator_app.workflows.models import managing, registry
from curator_app.workflows.training.versions import ensure_version
from training.cascade.settings import TUNING_PRESETS


def test_a_folder_becomes_a_model_without_the_words_of_the_full_loop(empty, footage, open_page, monkeypatch):
    monkeypatch.setitem(TUNING_PRESETS, "default", {"views": 400, "samples": 2800})
    page = open_page(empty)
    page.press("Adapt")
    assert page.text("error") and not jobs.recent(empty)
    page.type("adapt-path", f'"{footage / "first"}"')
    page.type("adapt-start", "student")
    page.type("Name of the model", "cab *1*")
    page.press("Adapt")
    assert "cab *1* is" in page.text("success")
    page.hold_jobs = True
    page.press("Export")
    assert len(page.app.get("progress")) == 1
    assert not re.search("snapshot|scheme|split", page.text(), re.IGNORECASE)
    erase(empty, "cab *1*")
    assert not open_page(empty).text("success")


def test_where_the_teacher_fails_the_faces_left_to_correct_open_in_the_editor(empty, footage, open_page, monkeypatch):
    stored = labelling_tasks.Labeller.stored
    monkeypatch.setattr(labelling_tasks.Labeller, "stored", lambda *given: replace(stored(*given), confidence=0.2))
    curator = Curator(empty.root)
    first, *others = curator.adapt(footage / "later", "cab")["to_correct"]
    curator.judge([first], "accepted")
    page = open_page(empty)
    assert page.widget("Export")  # the copy of its start
    page.press("Correct these faces")
    assert read_ids("".join(page.app.query_params["faces"])) == others
    assert page.widget("Overview")


def test_adapting_again_starts_from_the_same_model_whatever_has_its_name(empty, footage, open_page, monkeypatch):
    stored = labelling_tasks.Labeller.stored
    monkeypatch.setattr(labelling_tasks.Labeller, "stored", lambda *given: replace(stored(*given), confidence=0.2))
    ensure_version(empty, "base", registry.resolve(empty, "student"))
    Curator(empty.root).adapt(footage / "later", "cab", "base")
    managing.rename_model(empty, "base", "kept")
    page = open_page(empty)
    page.hold_jobs = True
    page.press("Adapt again")
    assert [request.start for request in page.requests()] == ["kept"]

    page.finish_jobs()
    managing.delete_model(empty, "kept")
    ensure_version(empty, "kept", registry.resolve(empty, "student-cnn"))
    page.run()
    page.press("Adapt again")
    assert not page.requests()
    assert "gone" in page.text("error")


def test_a_stopped_run_is_taken_up_under_its_name(empty, footage, open_page, monkeypatch):
    monkeypatch.setattr(labelling_tasks.Labeller, "stored", Mock(side_effect=CuratorError("stopped")))
    page = open_page(empty)
    page.type("adapt-path", str(footage / "later"))
    page.press("Adapt")
    page.hold_jobs = True
    page.type("Video frames to keep", 7)
    page.press("Adapt")
    assert [request.name for request in page.requests()] == list(Curator(empty.root).status()["datasets"])
    assert page.requests()[0].frames == 7
