"""Every control of the Train page."""

import pytest

from curator_app.workflows.datasets.schemes import use_scheme
from curator_app.workflows.models import registry
from curator_app.workflows.training.students import prepare
from tests import made_up
from tests.models.helpers import add
from training.gtx.settings import PARTS

MORE = "Change the points, the labels, the sizes or GTX"
SIZES = {"stages": 1, "trees": 9, "depth": 3, "features": 8, "starts": 2, "branches": 2, "views": 50, "seed": 4}


@pytest.fixture
def few(empty, tmp_path):
    add(empty, made_up.write_folder(tmp_path / "few", range(9)), "few", split="train")
    return empty


@pytest.fixture
def page(few, open_page):
    page = open_page(few, "train?preset=fast")
    page.hold_jobs = True
    return page


def test_settings_apply_only_while_they_are_shown(page):
    page.set(MORE, True)
    for name, value in SIZES.items():
        page.type(f"train-{name}", value)
    page.type("train-radii", "0.2")
    page.type("Weights", "int16")
    page.type("Scheme", "300w")
    page.type("A subset of its points", "eyes")
    page.type("Take unreviewed teacher labels above a confidence of", 1.0)
    page.type("train-teacher-share", 0.9)
    for words in PARTS.values():
        page.type(words, False)
    page.press("Train")
    page.set(MORE, False)
    page.press("Train")
    changed, usual = page.requests()
    assert changed.changes == SIZES | {"radii": [0.2], "weights": "int16", "target": "native"}
    assert (changed.points, changed.min_confidence, changed.teacher_share) == ("eyes", 1, 0.9)
    assert (changed.without, changed.gtx) == (list(PARTS), True)
    assert (usual.changes, usual.points, usual.gtx, usual.without) == ({"target": "native"}, None, True, None)
    assert [changed.name, usual.name] == ["ert-1", "ert-2"]


@pytest.mark.parametrize(
    ("field", "wrong", "right"), [("train-radii", "wide", "0.2"), ("A subset of its points", "30", "30,8")]
)
def test_a_wrong_setting_starts_nothing_and_its_correction_needs_no_enter(page, field, wrong, right):
    page.set(MORE, True)
    page.type(field, wrong)
    page.press("Train")
    assert page.text("error") and not page.requests()
    page.type(field, right)
    page.press("Train")
    assert len(page.requests()) == 1


@pytest.mark.parametrize(("parameter", "wrong", "right"), [("dataset", "gone", "few"), ("preset", "quick", "fast")])
def test_the_settings_outlast_a_choice_that_is_refused(page, parameter, wrong, right):
    page.set(MORE, True)
    page.type("train-stages", 2)
    page.set("Scheme", "five")
    page.app.query_params[parameter] = wrong
    page.press("Train")
    assert wrong in page.text("error") and not page.requests()
    page.app.query_params[parameter] = right
    page.press("Train")
    (request,) = page.requests()
    assert (request.changes["stages"], request.scheme) == (2, "five")


def test_the_preview_shows_other_faces_on_request(page):
    def pictures():
        return [image.url for element in page.app.get("image") for image in element.proto.imgs]

    page.set(MORE, True)
    page.set("Preview GTX", True)
    shown = [pictures()]
    page.set("As the student sees them, normalised", True)
    shown.append(pictures())
    page.press("Other faces")
    assert len({*shown[0], *shown[1], *pictures()}) == 24


def test_only_runs_that_can_work_are_offered(page, few, open_page, tmp_path):
    page.set(MORE, True)
    offered = page.widget("Scheme").options
    assert {"300w", "five"} <= set(offered) and "wflw" not in offered
    assert page.widget("Start from").options == ["Scratch"]  # no ERT ships

    add(few, made_up.write_folder(tmp_path / "two", [50, 51]), "two", split="train")
    for address in ("train?dataset=two", "train?dataset=gone"):
        page = open_page(few, address)
        page.hold_jobs = True
        page.press("Train")
        assert page.text("warning", "error") and not page.requests()


def test_a_working_scheme_that_no_label_has_starts_nothing_until_another_is_chosen(page, few):
    use_scheme(few, "wflw")
    page.press("Train")
    assert "wflw" in page.text("warning") and not page.requests()
    page.set(MORE, True)
    page.type("Scheme", "300w")
    page.press("Train")
    assert [request.scheme for request in page.requests()] == ["300w"]


@pytest.mark.parametrize(
    ("method", "start", "has", "lacks"), [("lbf", "student", "views", "stages"), ("cnn", None, "steps", "trees")]
)
def test_fine_tuning_offers_only_its_own_settings(page, few, method, start, has, lacks):
    page.set("Method", method)
    if start:
        page.set("Start from", start)
    page.set(MORE, True)
    keys = {widget.key for widget in page.app.number_input}
    assert f"train-{has}" in keys and f"train-{lacks}" not in keys
    assert page.widget("Runs in").options == ["Native"]
    page.press("Train")
    (request,) = page.requests()
    assert prepare(few, request).recipe.starts[0].name == (start or "student-cnn")


def test_a_second_click_or_a_taken_name_starts_nothing(page):
    for label, option in {"Method": "lbf", "Runs in": "dlib", "Datasets": ["few"]}.items():
        page.set(label, option)
    page.press("Train")
    page.press("Train")
    page.set("Method", "ert")
    page.type("Model name", "lbf-1")
    page.press("Train")
    assert "lbf-1" in page.text("error")
    (request,) = page.requests()
    assert (request.method, request.preset, request.datasets) == ("lbf", "fast", ["few"])
    assert request.changes == {"target": "dlib"}


def test_worse_does_not_arrive_in_a_green_box(workspace, open_page):
    page = open_page(workspace, "train?preset=fast")
    page.set(MORE, True)
    for name, value in {"stages": 1, "trees": 4, "views": 50}.items():
        page.type(f"train-{name}", value)
    page.press("Train")
    assert registry.champion(workspace).name == "first"
    assert "ert-1" in page.text("warning") and "ert-1" not in page.text("success")
    assert "worse" in page.app.dataframe[0].value.to_string()
