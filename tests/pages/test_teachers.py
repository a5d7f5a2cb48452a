"""Every control of the Teachers page."""

import re

from curator_app import jobs
from curator_app.workflows.datasets.schemes import working_scheme
from curator_app.workflows.labels import learning
from curator_app.workflows.models import registry
from curator_app.workflows.training.networks import AddTeacherRequest, DetectorRequest, TeacherRequest
from curator_app.workflows.training.pose3d import Pose3dRequest
from labeling import trials
from tests import made_up
from tests.helpers import rows_of
from tests.models.helpers import add
from tests.schemes.conftest import photos  # noqa: F401
from tests.schemes.test_learning import CHIN, correct, moved, with_pupils


def test_each_setting_reaches_its_training(workspace, open_page):
    page = open_page(workspace, "teachers")
    page.hold_jobs = True

    def show(view):
        page.app.query_params["view"] = view
        page.run()

    def set_network(kind):
        page.set("Start from", "Nothing (slow without a GPU)")
        page.type(f"Name of the {kind}", f"my {kind}")
        page.type("Steps", 7)
        page.type("Datasets", ["dark"])
        page.type(f"{kind}-scenes", ["300w"])
        page.type(f"{kind}-imagenet", False)

    set_network("teacher")
    page.type("Network", "paper")
    page.app.slider[0].set_value(0.5)
    page.press("Train the network")
    show("Detector")
    set_network("detector")
    page.press("Train a detector")
    show("pose3d")
    page.type("Name of the fitter", "fitter")
    page.type("Datasets", ["dark"])
    page.press("Train pose3d")
    show("DAN's weights")
    page.press("Add and calibrate")
    assert page.text("error")
    page.type("The path of DAN.npz or DAN-Menpo.npz", " DAN.npz ")
    page.press("Add and calibrate")
    changes = {"steps": 7, "imagenet": False}
    assert page.requests() == [
        TeacherRequest("my teacher", None, ["dark"], 0.5, changes | {"trunk": "paper"}, ["300w"]),
        DetectorRequest("my detector", ["dark"], changes, None, ["300w"]),
        Pose3dRequest("fitter", ["dark"]),
        AddTeacherRequest("DAN.npz", "dan-1"),
    ]


def test_a_fine_tuned_teacher_is_shown_and_chosen(empty, open_page, tmp_path, monkeypatch):
    for split, numbers in {"train": range(6), "validation": [6]}.items():
        add(empty, made_up.write_folder(tmp_path / split, numbers), "few", split=split)
    monkeypatch.setattr(trials, "_MOST_VIEWS", 2)
    jobs.run(empty, TeacherRequest("tuned", "teacher", changes={"steps": 1, "batch": 2}))
    page = open_page(empty, "teachers")
    assert "tuned" in page.text("success")
    page.set("Teacher", "tuned")
    assert "trusted" in page.text() and "validation error" in page.text()
    page.press("Label with this one")
    assert registry.teacher_name(empty) == "tuned"

    registry.resolve_teacher(empty).path.unlink()
    page.run()
    assert page.text("warning")
    page.set("Teacher", "teacher")
    page.press("Label with this one")
    assert registry.teacher_name(empty) == "teacher" and not page.text("warning")


def test_a_teacher_of_another_scheme_says_that_it_changes_the_scheme(photos, open_page):  # noqa: F811
    with_pupils(photos)
    page = open_page(photos, "teachers")
    needed = int(re.search(r"(\d+) faces on which you placed left_pupil and right_pupil", page.text())[1])
    threshold = registry.resolve_teacher(photos).info["calibration"]["threshold"]
    assert (needed - 1) / needed < threshold <= needed / (needed + 1)
    page.set("Teacher", "teacher")
    assert "Label with this one" not in [button.label for button in page.app.button]
    page.press("Switch to the scheme 300w and label with it")
    assert (working_scheme(photos).name, registry.teacher_name(photos)) == ("300w", "teacher")
    assert {row.scheme for row in rows_of(photos)} == {"300w"}


def test_a_teacher_is_trained_and_learns_at_a_button(photos, open_page):  # noqa: F811
    page = open_page(photos, "teachers")
    assert page.widget("Learn from the corrections now").disabled
    page.set("Learn during review", False)
    assert not learning.is_on(photos)
    correct(photos, 5, lambda row: moved(row, CHIN, [0, 4]))
    page.type("Name of the new teacher", "mine")
    page.press("Train a teacher of these points")
    assert "mine" in page.text("success")
    page.press("Learn from the corrections now")
    assert registry.teacher_name(photos) == "mine" and not page.text("success")
