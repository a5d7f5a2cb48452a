"""Every control of the Teachers page."""

from playwright.sync_api import expect

from curator_app import jobs
from curator_app.workflows.labels import learning
from curator_app.workflows.models import registry
from curator_app.workflows.training.networks import AddTeacherRequest, DetectorRequest, TeacherRequest
from curator_app.workflows.training.pose3d import Pose3dRequest
from labeling import trials
from tests import made_up
from tests.browser.actions import button, fill, jobs_held, pick, press, sees, slide, tick, view
from tests.models.helpers import add
from tests.schemes.test_learning import CHIN, correct, moved


def test_each_setting_reaches_its_training(small, visit, page):
    def set_network(kind):
        fill(page, f"Name of the {kind}", f"my {kind}")
        pick(page, "Start from", "Nothing (slow without a GPU)")
        fill(page, "Steps", 7)
        pick(page, "Datasets", "few")
        pick(page, "Scenes", "few")
        tick(page, "Begin with ImageNet's ResNet-18, which is downloaded once from huggingface.co")

    visit(small, "teachers")
    with jobs_held(small) as requests:
        set_network("teacher")
        pick(page, "Network", "The DAN paper's VGG, which wants a GPU")
        slide(page, "Also learn from unreviewed", "Home")
        press(page, "Train the network")
        view(page, "Detector")
        set_network("detector")
        press(page, "Train a detector")
        view(page, "pose3d")
        fill(page, "Name of the fitter", "fitter")
        pick(page, "Datasets", "few")
        press(page, "Train pose3d")
        view(page, "DAN's weights")
        fill(page, "The path of DAN.npz or DAN-Menpo.npz", " DAN.npz ")
        press(page, "Add and calibrate")
        changes = {"steps": 7, "imagenet": False}
        assert requests(4) == [
            TeacherRequest("my teacher", None, ["few"], 0.5, changes | {"trunk": "paper"}, ["few"]),
            DetectorRequest("my detector", ["few"], changes, None, ["few"]),
            Pose3dRequest("fitter", ["few"]),
            AddTeacherRequest("DAN.npz", "dan-1"),
        ]


def test_a_fine_tuned_teacher_is_shown_and_chosen(empty, visit, page, tmp_path, monkeypatch):
    for split, numbers in {"train": range(6), "validation": [6]}.items():
        add(empty, made_up.write_folder(tmp_path / split, numbers), "few", split=split)
    monkeypatch.setattr(trials, "_MOST_VIEWS", 2)
    jobs.run(empty, TeacherRequest("tuned", "teacher", changes={"steps": 1, "batch": 2}))
    visit(empty, "teachers")
    sees(page, "tuned is ready")
    pick(page, "Teacher", "tuned")
    sees(page, "each of its labels needs a review")
    sees(page, "Its error on validation faces as it trained")
    press(page, "Label with this one")
    sees(page, "labelled by tuned")
    assert registry.teacher_name(empty) == "tuned"

    registry.resolve_teacher(empty).path.unlink()
    page.reload()
    sees(page, "cannot be used")
    pick(page, "Teacher", "teacher")
    press(page, "Label with this one")
    sees(page, "labelled by the built-in teacher")


def test_a_teacher_is_trained_and_learns_at_a_button(photos, visit, page):
    visit(photos, "teachers")
    expect(button(page, "Learn from the corrections now")).to_be_disabled()
    tick(page, "Learn during review")
    sees(page, "comes when you ask")
    assert not learning.is_on(photos)
    correct(photos, 5, lambda row: moved(row, CHIN, [0, 4]))
    fill(page, "Name of the new teacher", "mine")
    press(page, "Train a teacher of these points")
    sees(page, "mine learnt from 5 faces and takes over")
    press(page, "Learn from the corrections now")
    sees(page, "does not take over")
    assert registry.teacher_name(photos) == "mine"
