"""The split and the subject that an import's files declare."""

import pytest

from labeling.formats.splits import split_of_name
from landmarks.files import write_whole
from tests.formats.saved import BLANK, WRITERS, as_csv, as_dlib, as_pts, cells, scenes, surveyed, text

NAMES = {
    "train": ["train", "Training", "trainset", "list_98pt_train.txt", "test_run_of_train.csv"],
    "validation": ["val", "VALID", "dev", "validation", "person_keypoints_val2017.json", "facesVal.csv", "val_images"],
    "test": ["test", "Testing", "testset", "test-dev", "face_landmarks_300w_test.json", "test_keypoints.csv"],
    None: ["latest", "contest", "interval", "device", "valerie", "trainval", "train_test", "labels.csv", ""],
}


@pytest.mark.parametrize("split", NAMES)
def test_what_a_name_declares(split):
    assert {name: split_of_name(name) for name in NAMES[split]} == dict.fromkeys(NAMES[split], split)


@pytest.mark.parametrize("format", [*WRITERS, "photos"])
def test_folders_declare_it_in_every_format(reader, folder, format):
    for number, side in enumerate(("Test", "latest", "train", "val")):
        labels = scenes(folder / side, [number])
        if format in WRITERS:
            WRITERS[format](folder / side, labels)
    found = surveyed(reader, folder)
    assert {photo.path.parent.name: photo.split for photo in found.photos} == {
        "Test": "test",
        "latest": None,
        "train": "train",
        "val": "validation",
    }
    assert all(face.split == photo.split for photo in found.photos for face in photo.faces)


@pytest.mark.parametrize("format", ["csv", "coco", "cvat", "dlib"])
def test_a_label_files_name_declares_it(reader, folder, format):
    file = WRITERS[format](folder, scenes(folder, [0]))
    assert surveyed(reader, file.rename(file.with_stem("night_dev"))).faces[0].split == "validation"


@pytest.mark.parametrize(("place", "split"), [("test/night", None), ("a/val", "validation"), ("test_of_mine", None)])
def test_only_names_inside_the_imported_path_count(reader, tmp_path, place, split):
    as_csv(tmp_path / place, scenes(tmp_path / place, [0]))
    assert surveyed(reader, tmp_path / place).faces[0].split == split


def test_a_column_comes_first_and_an_unknown_word_is_listed(reader, folder):
    rows = zip(scenes(folder, range(5)).items(), ["Val", "TESTING", "", "holdout", "train"], strict=True)
    header = cells(["file"], range(136), ["Split"])
    text(folder / "test.csv", header, *(cells([name], points, [word]) for (name, points), word in rows))
    found = surveyed(reader, folder)
    assert [face.split for face in found.faces] == [
        "validation",
        "test",
        "test",
        "train",
    ] and "'holdout'" in found.causes
    assert len(surveyed(reader, folder, split="test").faces) == 5


def test_a_face_in_several_files_is_held_out_if_one_says_so(reader, folder):
    labels = scenes(folder, range(2))
    as_dlib(folder, labels, "labels_ibug_300W.xml")
    as_dlib(folder, labels, "labels_ibug_300W_train.xml")
    as_dlib(folder, {"p1.jpg": labels["p1.jpg"]}, "labels_ibug_300W_test.xml")
    assert [face.split for face in surveyed(reader, folder).faces] == ["train", "test"]


def test_a_persons_folder_is_one_subject_on_either_side(reader, folder):
    for number, place in enumerate(("train/ann", "test/ann", "train/bo", "train/cy", "train")):
        as_pts(folder / place, scenes(folder / place, [number]))
    assert [photo.subject for photo in surveyed(reader, folder).photos] == ["ann", "ann", "bo", "cy", "train/p4"]


def splits_of(reader, folder, files):
    """Of three YOLO pictures, `faces/images/a`, `b` and `c`, beside these other files. Also gives the problems."""
    for name in "abc":
        write_whole(folder / f"faces/images/{name}/0.jpg", BLANK)
        text(folder / f"faces/labels/{name}/0.txt", "0 0.5 0.5 0.3 0.3")
    for name, content in files.items():
        text(folder / name, content + ("\nnames: [face]" if name.endswith(".yaml") else ""))
    found = surveyed(reader, folder, read_as="as-is")
    return [photo.split for photo in found.photos], [problem.file for problem in found.problems]


def lists(folder, line):
    return {
        f"{folder}{word}.txt": line.format(name) for word, name in zip(("train", "val", "test"), "abc", strict=True)
    }


def described(place, path="", words=("train", "val", "test")):
    keys = [f"{key}: {place.format(word)}" for key, word in zip(("train", "val", "test"), words, strict=True)]
    return {"data.yaml": "\n".join([f"path: {path}", *keys])}


@pytest.mark.parametrize(
    "files",
    [
        described("{}.txt", "faces") | lists("faces/", "./images/{}/0.jpg"),
        described("faces/{}.txt") | lists("faces/", "./images/{}/0.jpg"),
        described("{}.txt", "/home/ann/other") | lists("faces/", "/home/ann/other/images/{}/0.jpg"),
        described("{}.txt") | lists("", "C:\\sets\\faces\\images\\{}\\0.jpg"),
        described("images/{}", "faces", "abc"),
        described("images/{}", "../datasets/mine", "abc"),
        described("/content/faces/images/{}", words="abc"),
        lists("", "data/faces/images/{}/0.jpg"),
        lists("ImageSets/Main/", "{}/0"),
        {"Eval/list_eval_partition.txt": "a/0.jpg 0\nb/0.jpg 1\nc/0.jpg 2\nd/0.jpg 2"},
        {"list_eval_partition.csv": "image_id,partition\na/0.jpg,0\nb/0.jpg,1\nc/0.jpg,2"},
        {"metadata.csv": "file,age,split\na/0.jpg,30,train\nb/0.jpg,31,dev\nc/0.jpg,32,test"},
    ],
)
def test_lists_of_pictures_declare_it(reader, folder, files):
    assert splits_of(reader, folder, files) == (["train", "validation", "test"], [])


@pytest.mark.parametrize(
    "files",
    [
        {"data.yaml": "train: faces/images\ntest: gone.txt"},
        {"data.yaml": "train: faces/images/a\ntest: elsewhere/images"},
        {"test.txt": "other.jpg"},
        {"splits.json": '{"test": [2]}'},
    ],
)
def test_a_split_file_that_matches_nothing_is_a_problem(reader, folder, files):
    splits, problems = splits_of(reader, folder, files)
    assert "test" not in splits and [file.partition(",")[0] for file in problems] == list(files)


def test_celebas_partition_counts_beside_a_single_label_file(reader, folder):
    text(folder / "list_eval_partition.txt", "p0.jpg 0", "p1.jpg 2")
    found = surveyed(reader, as_csv(folder, scenes(folder, range(2))))
    assert [face.split for face in found.faces] == ["train", "test"]
