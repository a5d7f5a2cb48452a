"""A hash proposes a copy, and the pixels confirm it."""

import shutil

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import update

from curator_app.workflows.datasets import copy_actions, duplicates, undoing
from db.labelling import photos_to_search
from db.tables.faces import Image, Photo
from db.workspace import Workspace
from labeling import duplicates as hashing
from labeling.same_pixels import same_face
from landmarks.errors import CuratorError
from landmarks.files import write_whole
from landmarks.images import encode_image
from landmarks.schemes import IBUG, Schemes
from tests import made_up
from tests.datasets.people import altered, bring, held_back, write_copy
from tests.helpers import rows_of

WAYS = ("cropped", "padded", "rotated", "resized", "darkened")
CORNER = np.array([220, 150])


def groups_of(workspace):
    return sorted(sorted(copy.name for copy in group) for group in duplicates.list_groups(workspace))


def before_one_wall(folder, numbers):
    """A fixed camera: each face fills a twentieth of the same room."""
    room = cv2.resize(np.random.default_rng(0).integers(0, 256, (24, 32, 3), np.uint8), (640, 480))
    for number in numbers:
        frame = room.copy()
        face = made_up.face(number, side=120)
        frame[CORNER[1] :, CORNER[0] :][:120, :120] = face.image
        write_whole(folder / f"p{number}.jpg", encode_image(frame))
        made_up.write_pts(folder / f"p{number}.pts", face.points + CORNER)
    return folder


@pytest.mark.parametrize("how", WAYS)
def test_a_face_is_known_in_a_copy_a_mirror_and_another_scheme(how):
    def matches(image, points, scheme=IBUG):
        own = (image, IBUG.convert(points, scheme), scheme)
        for other in ((face.image, face.points, IBUG) for face in map(made_up.face, (1, 2))):
            bits = hashing.distance(hashing.face_signature(*own), hashing.face_signature(*other), hashing.FACES)
            yield bits <= hashing.FACES.max_distance, same_face(hashing.face_detail(*own), hashing.face_detail(*other))

    image, points = altered(1, how)
    mirrored = (image[:, ::-1], (points * [-1, 1] + [image.shape[1] - 1, 0])[IBUG.mirror])
    for copy in ((image, points), mirrored, (image, points + 1, Schemes()["five"])):
        assert list(matches(*copy)) == [(True, True), (False, False)]
    assert hashing.face_signature(np.zeros_like(image), points, IBUG) == b""
    assert hashing.face_signature(image, points + 1000, IBUG) == b""


def search(bits, confirm):
    count = len(bits)
    signatures = np.packbits(bits.astype(bool), axis=1)
    links = hashing.confirmed_links(signatures, count, hashing.PICTURES, confirm, np.arange(count), np.zeros(count))
    return hashing.components(count, links)


@given(st.lists(st.integers(1, 60), min_size=1, max_size=6), st.integers(0, 99))
def test_links_join_exactly_the_near_signatures(sizes, seed):
    rng = np.random.default_rng(seed)
    group = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    bits = rng.integers(0, 2, (len(sizes), 256))[group] ^ (rng.random((len(group), 256)) < 0.05)
    found = search(bits, lambda pairs: np.ones(len(pairs), bool))
    assert ((found == found[:, None]) == (group == group[:, None])).all()


def test_among_thousands_of_like_hashes_few_pairs_are_looked_at_and_the_copies_are_found():
    rng = np.random.default_rng(0)
    frames = rng.integers(0, 2, 256) ^ (rng.random((3000, 256)) < 0.08)
    bits = np.concatenate([frames, frames[:50] ^ (rng.random((50, 256)) < 0.03)])
    looked_at = []

    def confirm(pairs):
        looked_at.extend(pairs)
        return pairs[:, 1] - pairs[:, 0] == 3000

    found = search(bits, confirm)
    assert (found[:50] == found[3000:]).all() and len(set(found)) == 3000
    assert len(looked_at) < 4 * len(bits)


def test_strangers_before_one_wall_are_neither_copies_nor_training_pictures(empty, tmp_path):
    bring(empty, before_one_wall(tmp_path / "a", range(4)), "a")
    prints = duplicates.fingerprints(empty, [row.image_id for row in rows_of(empty)])
    later = before_one_wall(tmp_path / "b", range(4, 8))
    write_whole(later / "again.jpg", encode_image(cv2.imread(str(tmp_path / "a/p1.jpg"))[..., ::-1], quality=60))
    shutil.copy(tmp_path / "a/p1.pts", later / "again.pts")
    for workspace in (empty, Workspace(tmp_path / "without their pixels")):
        bring(workspace, later, "b", split="test")
        rows = rows_of(workspace, "b")
        known = duplicates.recognise(workspace, prints, [row.image_id for row in rows])
        assert [row.name for row in rows if row.image_id in known] == ["again.jpg"]
    assert groups_of(empty) == [["again.jpg", "p1.jpg"]]
    assert held_back(empty) == ["p1.jpg"]


def test_roboflows_names_state_a_source_within_one_dataset(empty, tmp_path):
    names = {"a/train/x_jpg.rf.01": 1, "a/test/x_jpg.rf.02": 2, "a/train/y_jpg.rf.03": 3, "b/x_jpg.rf.04": 4}
    for name, number in names.items():
        made_up.write_face(tmp_path / f"{name}.jpg", number)
    for dataset in "ab":
        bring(empty, tmp_path / dataset, dataset)
    assert held_back(empty) == ["train/x_jpg.rf.01.jpg"]


def test_frames_chosen_from_one_video_are_not_copies_of_each_other(empty, tmp_path):
    bring(empty, made_up.write_folder(write_copy(tmp_path / "in/next.jpg", 1, "darkened"), [1]))
    assert len(groups_of(empty)) == 1
    with empty.write() as session:
        session.execute(update(Photo).values(video="clip.mp4", chosen_for="a blink"))
        session.execute(update(Image).values(copy_group=None, compared=False))
    assert groups_of(empty) == []


def test_a_picture_that_cannot_be_read_is_compared_once_it_is_back(empty, tmp_path):
    bring(empty, made_up.write_folder(tmp_path / "a", [1]), "a", split="test", link=True)
    (tmp_path / "a").rename(tmp_path / "away")
    bring(empty, write_copy(tmp_path / "b/crop.jpg", 1, "cropped"), "b")
    (tmp_path / "away").rename(tmp_path / "a")
    assert groups_of(empty) == [["crop.jpg", "p1.jpg"]]
    assert held_back(empty) == ["crop.jpg"]


def test_real_copies_are_found_and_real_strangers_are_not(empty, data, tmp_path):
    (tmp_path / "in").mkdir()
    names = ["image_0134", "image_0155", *(f"image_{number:04}" for number in range(1, 30))]
    for path in (path for name in names for path in (data / "300w/lfpw/trainset").glob(f"{name}.*")):
        shutil.copy(path, tmp_path / "in")
    bring(empty, tmp_path / "in")
    assert groups_of(empty) == [["image_0134.jpg", "image_0155.jpg"]]


@pytest.mark.parametrize(("folder", "held"), [("strangers-are-copies", 0), ("roboflow-leak", 16)])
def test_real_files_that_went_wrong(empty, data, folder, held):
    bring(empty, data / "odd-files" / folder)
    assert len(held_back(empty)) == held


def test_real_strangers_before_a_fixed_camera(empty, data, tmp_path):
    for path in (data / "pitch").glob("*/person*/person??1??-30+0.jpg"):
        write_whole(tmp_path / "in" / path.name, path.read_bytes())
    result = bring(empty, tmp_path / "in")
    assert (result["images"], result["near_duplicates"]) == (12, 0)


def test_keeping_one_bare_photo_keeps_its_copies_from_being_labelled_until_that_is_undone(any_empty, tmp_path):
    made_up.write_face(tmp_path / "in/p1.jpg", 1, labelled=False)
    bring(any_empty, write_copy(tmp_path / "in/dark.jpg", 1, "darkened", labelled=False))
    ((dark, original),) = duplicates.list_groups(any_empty)
    result = copy_actions.keep_one(any_empty, original.photo)
    assert (result["photos_skipped"], result["faces_rejected"]) == (1, 0)
    assert [copy.in_use for copy in duplicates.list_groups(any_empty)[0]] == [False, True]
    for photo in (original.photo, dark.photo):
        with pytest.raises(CuratorError):
            copy_actions.keep_one(any_empty, photo)
    with any_empty.read() as session:
        assert photos_to_search(session, [], again=True) == [original.photo]
    undoing.undo(any_empty)
    with any_empty.read() as session:
        assert photos_to_search(session, [], again=False) == [dark.photo, original.photo]


def test_keeping_one_never_rejects_another_datasets_test_face(empty, tmp_path):
    bring(empty, made_up.write_folder(write_copy(tmp_path / "a/dark.jpg", 1, "darkened"), [1]), "a")
    bring(empty, write_copy(tmp_path / "b/crop.jpg", 1, "cropped"), "b", split="test")
    ((_, _, original),) = duplicates.list_groups(empty)
    result = copy_actions.keep_one(empty, original.photo)
    assert (result["faces_rejected"], result["photos_untouched"], result["held_back"]) == (1, 1, True)
    with pytest.raises(CuratorError, match="test or validation"):
        copy_actions.keep_one(empty, original.photo)
    assert [row.name for row in rows_of(empty, verdicts=["rejected"])] == ["dark.jpg"]
