"""Published datasets go in with their own splits, boxes and fields."""

import numpy as np
import pytest
from scipy.io import savemat

from landmarks.files import write_whole
from landmarks.geometry import bounding_box, box_iou
from tests import made_up
from tests.formats import built
from tests.formats.saved import (
    are_right,
    as_pts,
    imported,
    points_of,
    scenes,
    surveyed,
    two_faces,
)
from tests.helpers import rows_of


@pytest.mark.parametrize(
    ("sample", "format", "images", "faces"),
    [
        ("300w_originals", "pts", 18, 20),
        ("coco/300vw/401", "pts", 2, 2),
        ("csv", "csv", 8, 8),
        ("dlib_xml/training_with_face_landmarks.xml", "dlib", 4, 18),
        ("menpo", "pts and ljson", 4, 4),
    ],
)
def test_real_samples_are_read_as_they_are(empty, data, sample, format, images, faces):
    result = imported(empty, data / "formats" / sample)
    assert (result["format"], result["images"], result["faces"], result["problems"]) == (format, images, faces, [])
    assert not any("converted" in note or "too few" in note for note in result["notes"])


def test_300w_keeps_its_split_its_boxes_and_one_image_for_two_faces(empty, folder):
    made_up.write_300w(folder, {"lfpw/trainset": 2, "lfpw/testset": 2, "ibug": 2}, first=0)
    for number, points in enumerate(two_faces(folder), 1):
        write_whole(folder / f"afw/7_{number}.jpg", (folder / "pair.jpg").read_bytes())
        made_up.write_pts(folder / f"afw/7_{number}.pts", points)
    (folder / "pair.jpg").unlink()
    result = imported(empty, folder)
    assert (result["images"], result["faces"], result["boxes_used"], result["problems"]) == (7, 8, 6, [])
    rows = {row.name: row for row in rows_of(empty)}
    assert {(row.split, row.subset) for row in rows.values()} == {
        ("train", ""),
        ("test", "common"),
        ("test", "challenging"),
    }
    assert np.allclose(rows["lfpw/trainset/image_0001.jpg"].box, made_up.detector_box(0), atol=0.01)
    assert [row.name for row in rows.values() if row.label.box_is_outline] == ["afw/7_1.jpg", "afw/7_2.jpg"]
    assert imported(empty, folder)["already_there"] == 8


def test_300ws_official_box_files(reader, folder):
    as_pts(folder / "afw", labels := scenes(folder / "afw", range(2)))
    entries = [{"imgName": name, "bb_detector": bounding_box(points) + 4} for name, points in labels.items()]
    savemat(folder / "bounding_boxes_afw.mat", {"bounding_boxes": np.array(entries, object)})
    found = surveyed(reader, folder)
    assert np.allclose(found.faces[1].box, bounding_box(labels["p1.jpg"]) + 3) and not found.notes


def test_merl_rav_numbers_the_faces_of_one_picture(reader, folder):
    faces = two_faces(folder / "aflw/flickr/0")
    for number, points in enumerate(faces, 1):
        made_up.write_pts(folder / f"labels/frontal/testset/labels/pair_{number}.pts", points)
    found = surveyed(reader, folder)
    assert np.allclose(points_of(found), faces, atol=0.01) and [photo.split for photo in found.photos] == ["test"]


def test_aflw(empty, folder):
    made = built.build_aflw(folder, 12)
    assert imported(empty, folder)["faces"] == 12
    rows = {row.name: row for row in rows_of(empty)}
    for index, (path, points, _) in enumerate(made):
        assert np.allclose(rows[f"flickr/{path}"].points, points, equal_nan=True)
        assert box_iou(rows[f"flickr/{path}"].box, made_up.detector_box(index)) > 0.65
    assert rows["flickr/2/image00001.jpg"].fields["yaw"] == pytest.approx(30)
    assert not any(row.subject_is_named for row in rows.values())


def test_aflw19(reader, folder):
    labels = built.build_aflw19(folder, 3)
    found = surveyed(reader, folder / "AFLWinfo_release.mat")
    assert are_right(found, labels) and [face.split for face in found.faces] == ["train", "train", "test"]


def test_aflw2000_has_a_scheme_of_its_own(reader, folder):
    labels = built.build_aflw2000(folder, 2)
    found = surveyed(reader, folder)
    assert are_right(found, labels) and list(found.schemes) == ["aflw2000"]
    assert found.faces[0].fields == pytest.approx({"pitch": 10, "yaw": 20, "roll": -5})


def test_multipie_carries_a_label_to_the_shots_other_lights(reader, folder):
    shots = built.build_multipie(folder, 3)
    found = surveyed(reader, folder)
    assert sorted(found.schemes) == ["300w", "multipie39", "multipie66"] and not found.problems
    dark = [face for face in found.faces if face.fields["light"] == "00"]
    assert all(np.allclose(face.points, points, atol=1e-3) for face, points in zip(dark, shots.values(), strict=True))
    assert {photo.subject for photo in found.photos} == {"001"}


def test_wflws_flags_become_fields(reader, folder):
    labels = built.build_wflw(folder, 1)
    found = surveyed(reader, folder)
    (face,) = found.faces
    assert (face.scheme, face.split, face.fields["illumination"]) == ("wflw", "test", "1")
    assert are_right(found, labels)
