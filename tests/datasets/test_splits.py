"""A subject, and a picture with its copies, is on one side."""

import numpy as np
import pytest

from curator_app import Curator, FaceFilter
from curator_app.workflows.datasets import copy_actions, correcting, duplicates, erasing, undoing
from curator_app.workflows.datasets.splitting import SplitRequest, split_photos
from curator_app.workflows.labels import labelling
from db.tables.faces import Image, Photo
from landmarks.errors import CuratorError
from landmarks.files import write_whole
from landmarks.images import encode_image
from tests import made_up
from tests.datasets.people import bring, by_name, held_back, sides, write_copy, write_people
from tests.helpers import count, rows_of, snapshot_ids

WAYS = ("cropped", "padded", "rotated", "resized", "darkened")


def sides_of_subjects(workspace):
    found = {}
    for row in rows_of(workspace):
        found.setdefault(row.subject, set()).add(row.split)
    return found


@pytest.mark.parametrize("later", [{"name": "d"}, {"name": "other"}, {"name": "d", "split": "train"}], ids=str)
def test_new_photos_of_a_held_out_subject_join_it(empty, tmp_path, later):
    bring(empty, write_people(tmp_path / "a", {number: f"s{number % 6}" for number in range(12)}))
    assert split_photos(empty, SplitRequest("d", 0.3))["photos_moved"] == 4
    before = sides_of_subjects(empty)
    result = bring(empty, write_people(tmp_path / "b", {number: f"s{number % 6}" for number in range(12, 18)}), **later)
    assert result["followed"] == 3
    assert sides_of_subjects(empty) == before
    assert sorted(split for (split,) in before.values()) == ["test"] * 2 + ["train"] * 3 + ["validation"]


def test_a_known_subjects_folder_is_recognised_when_it_comes_alone(empty, tmp_path):
    for number, name in enumerate(("ann", "bob", "cy")):
        made_up.write_folder(tmp_path / "first" / name, [number])
    bring(empty, tmp_path / "first")
    split_photos(empty, SplitRequest("d", to="test", subjects=["bob"]))
    bring(empty, made_up.write_folder(tmp_path / "second/bob", [5]).parent)
    bring(empty, made_up.write_folder(tmp_path / "third/bob", [6]))
    assert [row.split for row in rows_of(empty) if row.subject == "bob"] == ["test"] * 3


def test_a_subject_that_two_datasets_declare_differently_is_held_back_until_they_are_told_apart(any_empty, tmp_path):
    bring(any_empty, write_people(tmp_path / "a", {1: "ann", 2: "bob"}), "a")
    assert bring(any_empty, write_people(tmp_path / "b", {3: "ann"}), "b", split="test")["held_back"] == 1
    bring(any_empty, write_people(tmp_path / "c", {4: "ann"}), "c", split="train")
    assert list(by_name(any_empty, splits=["test"])) == ["p3.jpg"]
    assert held_back(any_empty) == ["p1.jpg", "p4.jpg"]
    correcting.correct_dataset(any_empty, "a", own_subjects=True)
    assert held_back(any_empty) == ["p4.jpg"]
    erasing.erase(any_empty, "b")
    assert held_back(any_empty) == []


def test_photos_that_only_share_a_file_name_are_not_one_subject(empty, tmp_path):
    for number, split in ((1, "test"), (2, None)):
        made_up.write_face(tmp_path / f"in{number}/0001.jpg", number)
        bring(empty, tmp_path / f"in{number}", split=split)
    assert snapshot_ids(empty) == {2}


@pytest.mark.parametrize("copies_are", ["test", "validation", "train"])
def test_crops_and_padded_or_rotated_copies_stay_out_of_training(empty, tmp_path, copies_are, monkeypatch):
    monkeypatch.setattr(duplicates, "_SHARE", 3)
    bring(empty, made_up.write_folder(tmp_path / "a", range(7)), "a", split="test" if copies_are == "train" else None)
    for number, how in enumerate(WAYS):
        write_copy(tmp_path / f"b/{how}.jpg", number, how)
    result = bring(empty, tmp_path / "b", "b", split=copies_are, domain="copies")
    assert (result["near_duplicates"], result["held_back"]) == (5, 5)
    assert held_back(empty) == sorted(
        f"{how}.jpg" if copies_are == "train" else f"p{n}.jpg" for n, how in enumerate(WAYS)
    )
    assert [pair["crosses"] for pair in duplicates.list_duplicates(empty)] == [True] * 5
    undoing.undo(empty)
    assert held_back(empty) == duplicates.list_duplicates(empty) == []


def test_a_copy_of_a_test_picture_takes_its_subject_out_of_training_too(empty, tmp_path):
    bring(empty, write_people(tmp_path / "a", {1: "ann", 2: "ann", 3: "bob"}), "a")
    bring(empty, write_copy(tmp_path / "b/crop.jpg", 1, "cropped"), "b", split="test")
    assert held_back(empty) == ["p1.jpg", "p2.jpg"]


def test_bare_copies_are_found_at_once_or_when_the_teacher_has_labelled_them(empty, tmp_path):
    bring(empty, made_up.write_folder(tmp_path / "a", [1, 2, 3]), "a", split="test")
    write_copy(tmp_path / "b/padded.jpg", 1, "padded", labelled=False)
    write_whole(tmp_path / "b/mirrored.jpg", encode_image(made_up.face(2).image[:, ::-1] // 3))
    made_up.write_face(tmp_path / "b/other.jpg", 4, labelled=False)
    assert bring(empty, tmp_path / "b", "b")["near_duplicates"] == 1
    labelling.label(empty, labelling.LabelRequest())
    assert held_back(empty) == ["mirrored.jpg", "padded.jpg"]
    assert snapshot_ids(empty, min_confidence=0) == {by_name(empty)["other.jpg"].id}


def test_a_videos_frames_are_one_group_and_are_not_lost_to_validation(empty, tmp_path):
    rng = np.random.default_rng(0)
    image = made_up.face(1, side=96).image
    for index in range(60):
        frame = np.clip(image + rng.normal(0, 2, image.shape), 0, 255).astype(np.uint8)
        write_whole(tmp_path / f"in/frame{index}.jpg", encode_image(frame))
    assert bring(empty, tmp_path / "in")["near_duplicates"] == 59
    assert count(empty, Image, Image.copy_group == 1) == count(empty, Photo, Photo.split == "train") == 60
    with pytest.raises(CuratorError, match="too few subjects"):
        split_photos(empty, SplitRequest("d", 0.2))


def test_validation_is_not_drawn_from_what_is_in_training_already(empty, tmp_path):
    folder = made_up.write_folder(tmp_path / "in", range(12))
    bring(empty, folder, "a")
    trained = snapshot_ids(empty)
    for path in folder.iterdir():
        path.rename(path.with_name(f"again-{path.name}"))
    bring(empty, folder, "b", domain="another")
    assert len(trained) == 11 and trained <= snapshot_ids(empty)


@pytest.mark.parametrize("first", [0, 1])
def test_numbered_bare_photos_keep_their_neighbours_on_their_side(empty, tmp_path, first):
    for index in range(24):
        made_up.write_face(tmp_path / f"in/pool_{first + index:04}.jpg", index, labelled=False)
    bring(empty, tmp_path / "in")
    assert split_photos(empty, SplitRequest("d", 0.3))["photos_moved"] == 8
    with empty.read() as session:
        splits = [photo.split for photo in session.query(Photo).order_by(Photo.name)]
    assert splits[::2] == splits[1::2] and len(set(splits)) == 3


def test_a_split_says_what_it_will_move_and_is_undone_with_the_faces_found_since(any_empty, tmp_path):
    folder = made_up.write_folder(tmp_path / "in", range(4))
    write_copy(folder / "crop.jpg", 0, "cropped")
    bring(any_empty, folder)
    made_up.write_face(tmp_path / "later/bare.jpg", 9, labelled=False)
    bring(any_empty, tmp_path / "later")
    bring(any_empty, write_copy(tmp_path / "other/padded.jpg", 0, "padded"), "other")
    request = SplitRequest("d", to="test", images=["p0.jpg", "bare.jpg"])
    foreseen = split_photos(any_empty, request, preview=True)
    assert set(sides(any_empty).values()) == {"train"}
    done = split_photos(any_empty, request)
    assert foreseen == done | {"change": None}
    assert (done["photos_moved"], done["faces_moved"], done["held_back"]) == (3, 2, 1)
    assert held_back(any_empty) == ["padded.jpg"]
    assert split_photos(any_empty, request)["change"] is None
    labelling.label(any_empty, labelling.LabelRequest())
    assert list(by_name(any_empty, splits=["test"])) == ["bare.jpg", "crop.jpg", "p0.jpg"]
    assert undoing.undo(any_empty)["photos_restored"] == 3
    assert set(sides(any_empty).values()) == {"train"} and held_back(any_empty) == []
    with pytest.raises(CuratorError, match="no subject 'nobody'"):
        split_photos(any_empty, SplitRequest("d", to="test", subjects=["nobody"]))


def test_a_group_of_copies_can_be_moved_thinned_or_told_apart(any_empty, tmp_path):
    bring(any_empty, made_up.write_folder(tmp_path / "a", [1, 2]), "a")
    bring(any_empty, write_copy(tmp_path / "b/crop.jpg", 1, "cropped"), "b", split="test")
    ((crop, original),) = duplicates.list_groups(any_empty, "a")
    assert (crop.name, original.name) == ("crop.jpg", "p1.jpg")

    copy_actions.put_on_one_side(any_empty, original.photo)
    assert sides(any_empty)["p1.jpg"] == "test"
    bring(any_empty, write_copy(tmp_path / "c/dark.jpg", 1, "darkened"), "c")
    copy_actions.keep_one(any_empty, original.photo)
    assert list(by_name(any_empty, verdicts=["rejected"])) == ["dark.jpg"]
    for _ in range(3):
        undoing.undo(any_empty)
    assert held_back(any_empty) == ["p1.jpg"] and not by_name(any_empty, verdicts=["rejected"])

    copy_actions.set_apart(any_empty, original.photo)
    made_up.write_pts(tmp_path / "a/p1.pts", made_up.face(1).points + 0.2)
    assert bring(any_empty, tmp_path / "a", "a")["updated"] == 1
    assert held_back(any_empty) == []
    prints = duplicates.fingerprints(any_empty, [original.image_id])
    others = {row.image_id for row in rows_of(any_empty)} - {original.image_id}
    assert duplicates.recognise(any_empty, prints, [original.image_id, *others]) == {original.image_id}
    assert duplicates.recognise(any_empty, prints, others) == set()
    with pytest.raises(CuratorError, match="has no copies"):
        copy_actions.keep_one(any_empty, original.photo)


def test_fingerprints_know_pictures_copies_and_subjects_after_a_delete(empty, tmp_path):
    bring(empty, write_people(tmp_path / "a", {1: "ann", 2: "bob", 3: "cy"}), "a")
    prints = duplicates.fingerprints(empty, [row.image_id for row in rows_of(empty)])
    erasing.erase(empty, "a")
    bring(empty, write_people(tmp_path / "b", {4: "ann", 5: "dee"}), "b")
    made_up.write_folder(write_copy(tmp_path / "c/turned.jpg", 2, "rotated"), [3, 6])
    bring(empty, tmp_path / "c", "c")
    pictures = [row.image_id for row in rows_of(empty)]
    known = duplicates.recognise(empty, prints, pictures)
    assert {row.name for row in rows_of(empty) if row.image_id in known} == {"p3.jpg", "p4.jpg", "turned.jpg"}
    assert duplicates.recognise(empty, duplicates.fingerprints(empty, []), pictures) == set()


def test_a_splits_arrays_leave_out_the_faces_that_are_held_back(empty, tmp_path):
    bring(empty, write_people(tmp_path / "in", {1: "ann", 2: "bob"}))
    bring(empty, write_copy(tmp_path / "held/copy.jpg", 1, "cropped"), "held", split="test")
    training = FaceFilter(splits=["train"])
    with Curator(empty.root) as curator:
        assert curator.faces(training).leaks.tolist() == [True, False]
        assert np.allclose(curator.arrays(training).points, [made_up.face(2).points], atol=1e-2)
        assert len(curator.arrays(FaceFilter(splits=["train"], leaks=True))) == 1
        assert len(curator.arrays()) == 3
