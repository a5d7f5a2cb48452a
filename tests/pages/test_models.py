"""The Models page, with its rules, and the jobs that any page shows."""

import io
import zipfile

import pytest

from curator_app import jobs, triggers
from curator_app.workflows.models import managing, registry
from curator_app.workflows.training import rules
from curator_app.workflows.training.students import StudentRequest
from tests.models.conftest import few_faces, quick, small  # noqa: F401
from tests.models.helpers import ROUGH, train
from training.model_file import weights_digest


@pytest.fixture
def two(small):  # noqa: F811
    """The champion `mine`, and the student `other`."""
    train(small, "other", changes={"seed": 1})
    return small


def names(workspace):
    return [model.name for model in registry.list_models(workspace)]


def test_a_model_is_promoted_renamed_and_deleted(two, open_page):
    page = open_page(two, "models?model=gone")
    assert "'gone'" in page.text("warning")
    page.set("Model", "other")
    page.press("Make it the champion")
    assert registry.champion(two).name == "other"
    page.type("New name", "mine")
    page.press("Save the name")
    assert "'mine'" in page.text("error")
    page.type("New name", "*new*")
    page.press("Save the name")
    assert names(two) == ["*new*", "mine"]
    assert "*new*" in page.text("info")
    page.press("Delete for good")
    assert names(two) == [registry.champion(two).name] == ["mine"]


def test_a_page_that_is_out_of_date_cannot_delete_the_model_that_now_has_the_name(two, open_page):
    page = open_page(two, "models?model=other")
    managing.rename_model(two, "other", "kept")
    managing.rename_model(two, "mine", "other")
    page.press("Delete for good")
    assert names(two) == ["kept", "other"]


def test_a_download_is_of_the_model_and_not_of_its_name(two, open_page, tmp_path, monkeypatch):
    from curator_app.workflows.shipping import shipping

    monkeypatch.setattr(shipping, "formats_of", lambda model: [shipping.NATIVE])

    def downloads():
        return [link.proto.label for link in page.app.link_button]

    managing.rename_model(two, "other", "production")
    page = open_page(two, "models?model=production")
    page.press("Export")
    assert len(downloads()) == 1
    managing.delete_model(two, "production")
    managing.rename_model(two, "mine", "production")
    page.run()
    assert downloads() == []
    page.press("Export")
    with zipfile.ZipFile(io.BytesIO(page.download(*downloads()))) as archive:
        file = archive.extract(next(name for name in archive.namelist() if name.endswith(".lcm")), tmp_path)
    assert weights_digest(file) == registry.resolve(two, "production").digest


def test_a_pipeline_is_exported_with_the_chosen_detector(empty, open_page):
    page = open_page(empty, "models?model=student-cnn&detector=yunet.onnx")
    page.hold_jobs = True
    page.press("Export")
    assert [request.detector for request in page.requests()] == ["yunet.onnx"]
    page.set("Detector", "detector")
    assert not page.app.get("progress")  # that export is not this one
    page.set("Model", "pose3d")
    assert "Detector" not in [box.label for box in page.app.selectbox]


def test_a_card_is_shown(small, open_page):  # noqa: F811
    assert "# mine" in open_page(small, "models?view=Card").text()
    assert "# detector" in open_page(small, "models?view=Card&model=detector").text()


def test_a_rule_is_added_run_and_removed(small, quick, open_page, monkeypatch):  # noqa: F811
    monkeypatch.setattr(rules, "QUIET_SECONDS", 0)
    managing.delete_model(small, "mine")
    page = open_page(small, "models")
    for label, value in {"N": 3, "Method": "lbf", "Preset": "fast", "Datasets": ["few"]}.items():
        page.type(label, value)
    page.press("Add the rule")
    (rule,) = rules.list_rules(small)
    assert (rule["amount"], rule["method"], rule["preset"], rule["datasets"]) == (3, "lbf", "fast", ["few"])
    page.press("Remove")
    assert rules.list_rules(small) == []

    rules.add_rule(small, "schedule", 1e-9, {"method": "lbf", "preset": "fast"})
    triggers.start_due(small, "retrain")
    page.finish_jobs()
    assert "auto-lbf-1 became the champion" in page.text("caption")


def test_a_trainings_outcome_is_not_shown_for_another_model_that_takes_the_name(small, open_page):  # noqa: F811
    page = open_page(small, "train")
    jobs.submit(small, StudentRequest("ert", "new", "fast", changes=ROUGH | {"seed": 1}))
    page.finish_jobs()
    assert "Trained new " in page.text()
    managing.delete_model(small, "new")
    managing.rename_model(small, "mine", "new")
    page.run()
    assert "Trained new " not in page.text()


def test_every_queued_jobs_outcome_is_shown(small, open_page):  # noqa: F811
    page = open_page(small, "train")
    for name, changes in {"one": {"seed": 1}, "broken": {"stages": 0}, "three": {"seed": 3}}.items():
        jobs.submit(small, StudentRequest("ert", name, "fast", changes=ROUGH | changes))
    page.finish_jobs()
    assert "broken" in page.text("error")
    assert all(f"Trained {name} " in page.text("info", "success", "warning") for name in ("one", "three"))
    managing.delete_model(small, "one")
    page.run()
    assert "Trained one " not in page.text()

    jobs.submit(small, StudentRequest("ert", "later", "fast", changes=ROUGH | {"seed": 4}))
    page.finish_jobs()
    assert not page.text("error")
