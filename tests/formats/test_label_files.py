"""COCO, YOLO, dlib and menpo files go in as their owners' tools write them."""

import json

import numpy as np
import pytest

from landmarks.geometry import bounding_box
from tests.formats.saved import (
    BLANK,
    SIZE,
    are_right,
    as_coco,
    as_dlib,
    as_yolo,
    points_of,
    read,
    scenes,
    stated,
    surveyed,
    text,
    triples,
    two_faces,
    xywh,
)


def test_coco_takes_faces_only(reader, folder):
    stored = json.loads(as_coco(folder, labels := scenes(folder, [0])).read_text())
    face = stored["annotations"][0]
    stored["categories"] += [{"id": 2, "name": "glasses"}, {"id": 3, "name": "hand"}]
    stored["annotations"] += [
        face | {"category_id": 2, "keypoints": [], "bbox": [1, 2, 30, 40]},
        face | {"category_id": 3, "keypoints": [1, 2, 2] * 21},
        face | {"iscrowd": 1},
    ]
    found = surveyed(reader, text(folder / "labels.json", json.dumps(stored)))
    assert are_right(found, labels) and "1 'glasses', 1 'hand' and 1 'crowd'" in found.notes[0]


def test_coco_wholebody_has_its_faces_apart(reader, folder):
    (points,) = (labels := scenes(folder, [0])).values()
    more = {"face_kpts": triples(points, 1), "face_box": xywh(points), "face_valid": True, "bbox": [0, 0, *SIZE]}
    found = surveyed(reader, as_coco(folder, {"p0.jpg": points[:17]}, category={"name": "person"}, **more))
    assert are_right(found, labels) and np.allclose(found.faces[0].box, bounding_box(points))
    assert not found.faces[0].label.covered.any()


@pytest.mark.parametrize("name", ["José", "Tom & Ann", "O'Neil"])
def test_dlib_writes_names_as_they_are(reader, folder, name):
    labels = {f"{name}.jpg": scenes(folder, [0])["p0.jpg"]}
    (folder / "p0.jpg").rename(folder / f"{name}.jpg")
    assert are_right(surveyed(reader, as_dlib(folder, labels)), labels)


def test_ljson_versions(reader, folder):
    faces = two_faces(folder)
    parts = [{"landmarks": [{"point": point} for point in part[:, ::-1].tolist()]} for part in np.split(faces[0], [17])]
    assert np.allclose(
        points_of(surveyed(reader, text(folder / "pair.ljson", json.dumps({"groups": parts})))), faces[:1]
    )
    groups = {
        key: {"landmarks": {"points": own[:, ::-1].tolist()}}
        for key, own in zip("abc", [*faces, faces[0][[37, 44]]], strict=True)
    }
    found = surveyed(reader, text(folder / "pair.ljson", json.dumps({"groups": groups})))
    assert np.allclose(points_of(found), faces) and "'c'" in found.notes[0]


def test_yolos_yaml_gives_the_splits_and_the_classes(reader, folder):
    labels = {}
    for number, side in enumerate(("a", "b")):
        (folder / "labels" / side).mkdir(parents=True)
        as_yolo(folder / "labels" / side, own := scenes(folder / "images" / side, [number]))
        labels |= own
    label = folder / "labels/a/p0.txt"
    text(label, label.read_text(), "1" + label.read_text()[1:])
    scenes(folder / "images/a", [2])
    text(folder / "labels/a/p2.txt")
    text(folder / "data.yaml", "train: images/a", "val: ../images/b", "kpt_shape: [68, 3]", "names: [face, mask]")
    found = surveyed(reader, folder)
    assert are_right(found, labels) and [photo.split for photo in found.photos] == ["train", "train", "validation"]
    assert not found.problems and "1 'mask'" in found.notes[0]


def test_cocos_ids_may_be_text_but_not_shared(folder):
    stored = json.loads(
        as_coco(folder, dict.fromkeys("abc", np.ones((3, 2))), iscrowd="0", bbox=list("1234")).read_text()
    )
    for image, key in zip(stored["images"], "011", strict=True):
        image["id"] = key
    text(folder / "labels.json", json.dumps(stored))
    (photo,), causes = stated(folder)
    assert [face.box.tolist() for face in photo.faces] == [[1, 2, 4, 6]] and causes.count(
        "another picture has its id"
    ) == 2


@pytest.mark.parametrize("points", [{"keypoints": [5, 6, 0]}, {"keypoints": [], "landmarks": [5, 6]}])
def test_cocos_points_never_vanish_unlisted(folder, points):
    as_coco(folder, {"a.jpg": np.ones((1, 2))}, bbox=[1, 2, 30, 40], **points)
    assert "only its boxes came in" in stated(folder)[1]


def test_label_studios_coco_has_addresses_and_its_rectangles_apart(folder):
    (folder / "a b.jpg").write_bytes(BLANK)
    labels = {"/data/upload/1/0a1b2c3d-a_b.jpg": [[10, 10], [20, 20]]}
    stored = json.loads(as_coco(folder, labels, category={"name": "default"}).read_text())
    stored["categories"].append({"id": 0, "name": "face"})
    stored["annotations"].append({"image_id": 0, "category_id": 0, "bbox": [1, 2, 30, 40]})
    text(folder / "labels.json", json.dumps(stored | {"info": {"contributor": "Label Studio"}}))
    (photo,) = read(folder)
    assert (photo.name, [face.box.tolist() for face in photo.faces]) == ("a b.jpg", [[1, 2, 31, 42]])


def test_a_dlib_part_that_stands_twice_is_listed(folder):
    as_dlib(folder, {"a.jpg": np.eye(3, 2)}, names=["00", "01", "01"])
    assert stated(folder) == ([], "a face has the part '01' twice")


@pytest.mark.parametrize(
    ("third", "end", "mark", "made_by"),
    [
        ("", "", ".", None),
        (" 2", "", ",", None),
        (" 2", " 0.9", ".", "YOLO prediction"),
        (" 0.97", "", ".", "YOLO prediction"),
        (" 0.97", " 0.9", ".", "YOLO prediction"),
        *((third, end, ".", "YOLO prediction") for third in ("", " 0.97") for end in (" 7", " 0.9 1", " 0.9 12")),
    ],
)
@pytest.mark.parametrize("count", [5, 6])
def test_yolos_lines_with_no_yaml(folder, count, third, end, mark, made_by):
    (folder / "a.jpg").write_bytes(BLANK)
    fractions = np.linspace([0.4, 0.6], [0.6, 0.45], count)
    line = "0 0.5 0.5 0.3 0.3" + "".join(f" {x} {y}{third}" for x, y in fractions) + end
    text(folder / "a.txt", line.replace(".", mark))
    (face,) = read(folder)[0].faces
    assert np.allclose(face.points, fractions * [80, 60] - 0.5) and face.made_by == made_by


@pytest.mark.parametrize(("classes", "name"), [(["face", "hand"], "hand"), ([], "1")])
def test_yolos_other_classes_are_no_faces(folder, classes, name):
    (folder / "a.jpg").write_bytes(BLANK)
    text(folder / "a.txt", "0 0.5 0.5 0.3 0.3 0.5 0.5 2", "1 0.2 0.2 0.1 0.1 0 0 0")
    text(folder / "classes.txt", *classes)
    text(folder / "notes.json", '{"categories": [{"keypoints": ["nose"]}]}')
    (photo,), causes = stated(folder)
    assert len(photo.faces) == 1 and causes == f"left out what is no face: 1 '{name}'"


@pytest.mark.parametrize("end", ["0.9", "3", "0.9 3"])
def test_a_tracked_box_has_no_point(folder, end):
    (folder / "a.jpg").write_bytes(BLANK)
    text(folder / "a.txt", f"0 0.5 0.5 0.25 0.5 {end}")
    (face,) = read(folder)[0].faces
    assert face.points is None and face.box.tolist() == [30, 15, 50, 45]


def test_a_point_beyond_its_yolo_box_does_not_change_the_lines_layout(folder):
    (folder / "a.jpg").write_bytes(BLANK)
    text(folder / "a.txt", "0 0.5 0.5 0.3 0.3 0.45 0.45 0.55 0.45 0.5 0.5 0.45 0.6 0.75 0.6")
    (face,) = read(folder)[0].faces
    assert len(face.points) == 5 and not face.made_by
