"""The Import page."""

import numpy as np
import pytest

from curator_app.workflows.datasets import undoing
from landmarks.geometry import bounding_box
from tests import made_up
from tests.formats.saved import as_csv, as_pts, imported, scene, scenes, text, write_video
from tests.helpers import rows_of

PATH = "A folder, a label file, a video or a zip on this machine"
UPLOAD = "Or upload photos, labels, a video or a zip"


@pytest.fixture
def page(empty, open_page):
    return open_page(empty, "import")


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "shoot.monday"


def test_every_field_reaches_the_import(empty, page, folder, tmp_path):
    as_pts(folder, labels := scenes(folder, range(2)))
    boxes = as_csv(tmp_path, {name: bounding_box(points) + 2 for name, points in labels.items()}, "file,x0,y0,x1,y1")
    page.set(PATH, str(folder))
    fields = {
        "Split": "validation",
        "Domain": "low light",
        "Format": "pts",
        "Scheme": "aflw2000",
        "Subject": "ann",
        "Your detector's boxes": str(boxes),
        "Link the images instead of copying them": True,
    }
    for name, value in fields.items():
        page.type(name, value)
    page.press("Import")
    rows = rows_of(empty, "shoot.monday")
    assert [(row.split, row.domain, row.scheme, row.subject) for row in rows] == [
        ("validation", "low light", "aflw2000", "ann")
    ] * 2
    assert np.allclose(rows[0].box, bounding_box(labels["p0.jpg"]) + 2)
    assert not list((empty.root / "images").glob("*/*")) and not page.widget(PATH).value
    page.press("Undo the import")
    assert rows_of(empty) == []
    assert page.text("info") and not page.text("success")


def test_predictions_alone_are_not_said_to_enter_a_dataset(empty, page, folder):
    imported(empty, made_up.write_folder(folder, [0]), "people")
    page.set(PATH, str(folder))
    page.type("Predicted by", "old")
    page.press("Import")
    assert page.text("success") == "Imported: 1 prediction to score."


def test_the_preview_follows_the_files_and_its_counts_are_the_results(page, folder):
    made_up.write_folder(folder, range(34))
    (folder / "p0.jpg").write_bytes((folder / "p0.jpg").read_bytes()[:900])
    (folder / "p1.jpg").write_bytes((folder / "p2.jpg").read_bytes())
    text(folder / "p3.pts", "one two")
    page.set(PATH, str(folder))
    assert "'one' is not a number" in page.download("Download the list")
    made_up.write_folder(folder, [3])
    page.run()
    foreseen = page.text("subheader").removeprefix("Found ")
    assert foreseen.startswith("32 new photos and 33 new faces") and "validation" in foreseen
    page.press("Import")
    assert foreseen in page.text("success")


def test_an_existing_dataset_is_joined_only_when_the_box_is_ticked(empty, page, folder, tmp_path):
    imported(empty, made_up.write_folder(tmp_path / "old", [5]), "night")
    page.set(PATH, str(made_up.write_folder(folder, [0])))
    page.type("Dataset name", "night")
    page.press("Import")
    assert page.text("error") and len(rows_of(empty)) == 1
    page.app.checkbox[-1].check()
    page.press("Import")
    assert len(rows_of(empty, "night")) == 2


def test_each_upload_gets_a_dataset_of_its_own_and_replaces_the_path(empty, page, folder):
    page.set(PATH, "~nobody-at-all/faces")
    assert page.text("error")
    for number in range(2):
        files = made_up.write_folder(folder / str(number), [number]).iterdir()
        page.set(UPLOAD, [(file.name, file.read_bytes(), "application/octet-stream") for file in files])
        assert not page.widget(PATH).value
        page.press("Import")
    assert [len(rows_of(empty, name)) for name in ("uploads-1", "uploads-2")] == [1, 1]
    assert undoing.find_change(empty, None)["title"] == "Import of uploaded files into uploads-2"


@pytest.mark.parametrize("button", ["Read the file that way", "Read the file as it is"])
def test_a_stopped_file_is_one_click_from_either_reading(empty, page, folder, button):
    (points,) = scenes(folder, [0]).values()
    page.set(PATH, str(as_csv(folder, {"p0.jpg": points[:, ::-1]})))
    page.press("Import")
    assert not page.queued and len(page.app.image) == 2 and "--" not in page.text()
    page.press(button)
    page.press("Import")
    assert np.allclose(rows_of(empty)[0].points, points if "that way" in button else points[:, ::-1])


def test_a_video_has_a_budget_of_frames(page, folder):
    page.hold_jobs = True
    page.set(PATH, str(write_video(folder / "clip.avi", [scene(0)[0]] * 2)))
    page.type("Frames to keep", 7)
    page.press("Import")
    assert [(request.name, request.frames) for request in page.requests()] == [("clip", 7)]


def test_a_scheme_file_is_added(page):
    page.set("Add a scheme", ("pair.toml", b'points = ["a", "b"]', "text/plain"))
    assert "pair" in page.widget("Scheme").options
