"""A model is known by its contents, and is never scored on the pictures that it trained on."""

import shutil

import cv2
import pytest

from curator_app.workflows.datasets.erasing import erase
from curator_app.workflows.evaluation.held_out import SEEN
from curator_app.workflows.models import managing, registry
from curator_app.workflows.shipping.cards import card_scores
from db.tables.models import SnapshotFace
from db.tally import dataset_names
from db.workspace import Workspace
from landmarks.errors import CuratorError
from landmarks.files import write_whole
from landmarks.images import encode_image
from tests import made_up
from tests.helpers import ROOT, rows_of
from tests.models.helpers import add, compare, evaluate, train
from training.export import export_student


@pytest.fixture
def mixed(few_faces, tmp_path):
    """The nine training faces under other names, and five new ones."""
    folder = made_up.write_folder(tmp_path / "mixed", range(100, 105))
    for file in few_faces.iterdir():
        shutil.copyfile(file, folder / f"again-{file.name}")
    return folder


def scored_and_seen(workspace, name):
    result = evaluate(workspace, name)
    return result["faces"], result["left_out"].get(SEEN, 0)


def exported(workspace, name, format, path):
    export_student(registry.resolve(workspace, name).load(), format, path)
    return path


def test_by_name_as_champion_as_a_file_and_on_its_card(small, mixed, tmp_path):
    add(small, mixed, "again", split="test")
    file = exported(small, "mine", "native", tmp_path / "anything.lcm")
    assert [scored_and_seen(small, name) for name in ("mine", "champion", file)] == [(5, 9)] * 3
    assert registry.resolve(small, str(file)).record.name == "mine"
    assert [row["faces"] for row in card_scores(small, registry.resolve(small, str(file))).rows] == [5]
    assert scored_and_seen(small, "student") == (14, 0)
    assert compare(small, "student", "mine")["overall"]["faces"] == 5


@pytest.mark.parametrize(("target", "name"), [("dlib", "model.dat"), ("opencv", "model.yaml")])
def test_as_another_librarys_file_even_once_the_model_is_deleted(empty, few_faces, mixed, tmp_path, target, name):
    if target == "dlib":
        pytest.importorskip("dlib")
    add(empty, few_faces, "few")
    for seed in (0, 1):
        train(empty, f"seed {seed}", "lbf", {"target": target, "seed": seed}, points="eyes,nose")
    file = exported(empty, "seed 0", target, tmp_path / name)
    add(empty, mixed, "again", split="test")
    assert registry.resolve(empty, str(file)).record.name == "seed 0"
    overall = compare(empty, "seed 0", file)["overall"]
    assert (overall["faces"], overall["points"]) == (5, 21)
    assert overall["difference"] == pytest.approx(0, abs=0.3)  # dlib rounds to whole pixels
    managing.delete_model(empty, "seed 0")
    assert registry.resolve(empty, str(file)).record is None
    assert scored_and_seen(empty, file) == (5, 9)


def test_after_its_dataset_was_deleted_and_imported_again(small, mixed):
    erase(small, "few")
    add(small, mixed, "again", split="test")
    assert scored_and_seen(small, "mine") == (5, 9)


def test_in_another_workspace_and_on_copies(small, tmp_path):
    folder = made_up.write_folder(tmp_path / "copies", range(100, 105))
    for number in range(4):
        face = made_up.face(number)
        image, points = (face.image[20:, 10:], face.points - [10, 20]) if number % 2 else (face.image, face.points)
        write_whole(folder / f"copy{number}.jpg", encode_image(cv2.resize(image, None, fx=1.5, fy=1.5), quality=70))
        made_up.write_pts(folder / f"copy{number}.pts", (points + 0.5) * 1.5 - 0.5)
    other = Workspace(tmp_path / "other")
    add(other, folder, "copies", split="test")
    file = exported(small, "mine", "native", tmp_path / "mine.lcm")
    assert scored_and_seen(other, file) == (5, 4)
    assert evaluate(other, file)["training_pictures_known"]


def test_with_no_other_test_face_there_is_no_figure(small, few_faces):
    add(small, few_faces, "again", split="test")
    with pytest.raises(CuratorError, match="trained on before they became test faces: 9"):
        evaluate(small, "champion")
    assert card_scores(small, registry.resolve(small, "mine")).rows == []


def test_the_champion_is_not_defended_on_faces_that_it_trained_on(small, mixed, tmp_path):
    erase(small, "few")
    add(small, mixed, "again", split="validation")
    add(small, made_up.write_folder(tmp_path / "new", range(200, 206)), "new", split="train")
    unseen = [row for row in rows_of(small, splits=["validation"]) if not row.name.startswith("again")]
    result = train(small, "next")
    assert [row["faces"] for row in result["verdicts"]] == [len(unseen)]
    assert [row["faces"] for row in result["validation"]] == [len(unseen) + 9]


def test_a_released_model_is_known_after_its_faces_are_deleted(released, tmp_path):
    champion = registry.resolve(released, "champion")
    assert "trained_on" not in champion.info
    trained = rows_of(released, snapshot=champion.record.snapshot_id)[:3]
    folder = made_up.write_folder(tmp_path / "again", range(100, 105))
    for index, row in enumerate(trained):
        write_whole(folder / f"again{index}.jpg", row.image.data())
        made_up.write_pts(folder / f"again{index}.pts", row.points)
    file = shutil.copyfile(champion.path, tmp_path / "exported.lcm")
    with released.read() as session:
        names = list(dataset_names(session).values())
    for name in names:
        erase(released, name)
    add(released, folder, "again", split="test")
    assert [scored_and_seen(released, name) for name in ("champion", file)] == [(5, 3)] * 2


def test_a_released_model_whose_faces_were_deleted_before_says_so(released, mixed):
    snapshot = registry.champion(released).snapshot_id
    gone = rows_of(released, snapshot=snapshot)[0]
    with released.write() as session:  # as the earlier release's delete left it
        session.delete(session.get(SnapshotFace, (snapshot, gone.id)))
    add(released, mixed, "new", split="test")
    result = evaluate(released, "champion", datasets=["new"])
    assert not result["training_pictures_known"]
    assert "not all recorded" in result["notes"][-1]


def test_the_shipped_models_know_their_training_pictures(empty, data, tmp_path):
    (tmp_path / "in").mkdir()
    for folder in ("lfpw/trainset", "ibug"):
        for picture in sorted((data / "300w" / folder).glob("*.jpg"))[:3]:
            for file in (picture, picture.with_suffix(".pts")):
                shutil.copyfile(file, tmp_path / "in" / file.name)
    add(empty, tmp_path / "in", "some", split="test")
    copy = shutil.copyfile(registry.SHIPPED["student"], tmp_path / "copy.lcm")
    assert [scored_and_seen(empty, name) for name in ("student", copy)] == [(3, 3)] * 2


@pytest.fixture
def released(tmp_path):
    shutil.unpack_archive(ROOT / "tests/released/workspace-0001-model-1.zip", tmp_path / "released")
    return Workspace(tmp_path / "released")
