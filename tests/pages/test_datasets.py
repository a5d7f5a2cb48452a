"""Every control of the Datasets pages, against the database."""

import io
import json
import zipfile
from pathlib import Path

from curator_app.workflows.admin import upkeep
from curator_app.workflows.datasets import correcting, duplicates, erasing
from tests import made_up
from tests.datasets.people import bring, by_name, held_back, sides, write_copy, write_people
from tests.helpers import rows_of
from training.progress import silent


def test_a_dataset_is_split_and_corrected(empty, open_page, tmp_path):
    assert "'gone'" in open_page(empty, "datasets?dataset=gone").text("warning")
    bring(empty, write_people(tmp_path / "in", {number: f"s{number % 4}" for number in range(8)}), "*odd*")
    page = open_page(empty, "datasets?dataset=*odd*")
    page.set("Share of its photos in the test split", 50)
    page.press("Move the photos")
    assert list(sides(empty).values()).count("test") == 4
    page.press("Undo")
    assert set(sides(empty).values()) == {"train"}

    page.set("How", "Correct a split")
    page.type("Of this subject", "nobody")
    page.set("Move them to", "validation")
    assert "'nobody'" in page.text("info")
    page.type("Of this subject", "s1")
    page.type("With this name or folder", "p1.jpg")
    page.press("Move the photos")
    assert list(by_name(empty, splits=["validation"])) == ["p1.jpg", "p5.jpg"]

    page = open_page(empty, "datasets?dataset=*odd*&view=Edit")
    page.type("Name", "night")
    page.type("Domain of all its photos", "dusk")
    page.type("Terms of use, which models' cards repeat", "Ours")
    page.app.checkbox[0].check()
    page.press("Save")
    details = correcting.details(empty)["night"]
    assert (details.terms, details.own_subjects, {row.domain for row in rows_of(empty)}) == ("Ours", True, {"dusk"})

    by_name(empty)["p0.jpg"].image.path.unlink()
    page = open_page(empty, "datasets?dataset=night&view=Relink")
    page.type("The folder where the pictures are now", str(tmp_path / "in"))
    page.press("Find them")
    assert upkeep.check(empty, silent)["ok"]


def test_delete_acts_on_what_is_typed_and_each_confirmation_serves_once(empty, open_page, tmp_path):
    bring(empty, made_up.write_folder(tmp_path / "in", range(3)), "night")
    page = open_page(empty, "datasets?dataset=night&view=Delete")
    page.type("Only this photo, by its imported name", "p2.jpg")
    page.type("Type the dataset's name to confirm", "night")
    page.press("Delete for good")
    assert list(by_name(empty)) == ["p0.jpg", "p1.jpg"]

    page.set("view", "Delete")
    page.press("Delete for good")
    assert page.text("error") and len(rows_of(empty)) == 2
    page.type("Type the dataset's name to confirm", "night")
    page.press("Delete for good")
    assert correcting.details(empty) == {}


def test_bare_photos_show_their_domain_and_splits(empty, open_page, tmp_path):
    bring(empty, made_up.write_folder(tmp_path / "in", range(12), labelled=False), domain="dusk")
    for address in ("datasets", "datasets?dataset=d"):
        said = open_page(empty, address).text("caption")
        assert all(fact in said for fact in ("dusk", "11 train", "1 validation"))


def test_copies_are_acted_on_and_an_import_is_undone(empty, open_page, tmp_path):
    bring(empty, made_up.write_folder(tmp_path / "a", range(7)), "a")
    for number in range(7):
        write_copy(tmp_path / f"b/crop{number}.jpg", number, "cropped")
    bring(empty, tmp_path / "b", "b", split="test")
    page = open_page(empty, "datasets?dataset=a&view=Copies")
    page.press("Show more")
    assert [button.label for button in page.app.button].count("Move all to test") == 7
    for label in ("Move all to test", "They are not copies", "Keep only this"):
        page.press(label)
    assert held_back(empty) == [f"p{number}.jpg" for number in range(2, 7)]
    assert list(by_name(empty, verdicts=["rejected"])) == ["p2.jpg"]
    assert page.text().count("No longer used") == 1
    (_, training_photo), *_ = duplicates.list_groups(empty)[1:]
    page.press(f"keep-{training_photo.photo}")
    assert page.text("error") and len(by_name(empty, verdicts=["rejected"])) == 1

    page = open_page(empty, "datasets?view=History")
    assert "undone first" in page.text("caption")
    for _ in range(3):
        page.press("Undo")
    page.press("Undo the import")
    assert (list(correcting.details(empty)), held_back(empty)) == (["a"], [])


def test_the_export_form(workspace, open_page, tmp_path):
    page = open_page(workspace, "datasets?dataset=dark&view=Export")
    chosen = {"Splits": "train", "Domains": "low light", "Labels": "teacher", "Conditions": "low_light"}
    for label, option in chosen.items():
        page.type(label, [option])
    page.type("Format", "labelme")
    page.type("Points", "five")
    page.press("Export")
    wanted = rows_of(workspace, "dark", splits=["train"], tags=["low_light"])
    with zipfile.ZipFile(io.BytesIO(page.download(page.app.link_button[0].proto.label))) as archive:
        assert sum(name.endswith(".jpg") for name in archive.namelist()) == len(wanted)
        label = json.loads(archive.read(Path(wanted[0].name).with_suffix(".json").name))
    assert [shape["shape_type"] for shape in label["shapes"]].count("point") == 5

    page = open_page(workspace, "datasets?view=Export")
    page.type("Only what a model trained on", "first")
    page.type("A new folder on this machine", str(tmp_path / "out"))
    page.press("Export")
    assert len(list((tmp_path / "out").rglob("*.jpg"))) == len(rows_of(workspace, snapshot=1))


def test_a_download_stays_until_its_own_faces_are_deleted(empty, open_page, tmp_path):
    for name, numbers in {"a": [1, 2], "b": [3]}.items():
        bring(empty, made_up.write_folder(tmp_path / name, numbers), name)
    page = open_page(empty, "datasets?dataset=a&view=Export")
    page.press("Export")
    erasing.erase(empty, "b")
    page.run()
    assert page.download(page.app.link_button[0].proto.label)
    erasing.erase(empty, "a", "p1.jpg")
    page.run()
    assert not page.app.link_button and not page.text("success")


def test_a_download_is_not_offered_for_another_dataset_that_takes_the_name(empty, open_page, tmp_path):
    for name, numbers in {"a": [1, 2], "b": [3]}.items():
        bring(empty, made_up.write_folder(tmp_path / name, numbers), name)
    page = open_page(empty, "datasets?dataset=a&view=Export")
    page.press("Export")
    assert page.app.link_button
    correcting.correct_dataset(empty, "a", name="old")
    correcting.correct_dataset(empty, "b", name="a")
    page.run()
    assert not page.app.link_button and not page.text("success")
