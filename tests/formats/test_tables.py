"""Tables of points and of boxes, with their other columns."""

import numpy as np
import pytest

from landmarks.geometry import bounding_box
from landmarks.label import indices_of
from landmarks.schemes import Schemes
from tests.formats.saved import (
    are_right,
    as_coco,
    as_csv,
    as_deeplabcut,
    cells,
    imported,
    scenes,
    surveyed,
    text,
    triples,
    two_faces,
    xywh,
)
from tests.helpers import rows_of


@pytest.mark.parametrize("header", ["coco", "x{0},y{0},v{0}", "p{0}_x,p{0}_y,p{0}_visibility", ""])
def test_visibility_flags(reader, folder, header):
    (points,), flags = scenes(folder, [0]).values(), [0, 0, 1, *[2] * 65]
    stated = triples(np.where(np.array(flags)[:, None], points, 7), flags)
    if header == "coco":
        as_coco(folder, {"p0.jpg": points}, keypoints=stated)
    else:
        as_csv(folder, {"p0.jpg": stated}, header and cells(["image"], [header.format(index) for index in range(68)]))
    (face,) = surveyed(reader, folder).faces
    assert (
        np.isnan(face.points[:2]).all()
        and np.allclose(face.points[2:], points[2:])
        and indices_of(face.label.covered) == [2]
    )


@pytest.mark.parametrize(
    "box",
    [
        "bbox_x,bbox_y,bbox_w,bbox_h",
        "x,y,width,height",
        "face_x,face_y,face_width,face_height",
        "box_x1,box_y1,box_x2,box_y2",
        "x1,y1,x2,y2",
    ],
)
def test_a_tables_box_columns_are_no_point(reader, folder, box):
    labels, form = scenes(folder, range(2)), bounding_box if "x2" in box else xywh
    point = "x{0},y{0},z{0}" if box != "x1,y1,x2,y2" else "kp{0}_x,kp{0}_y,kp{0}_z"
    header = cells(["file", box], [point.format(index) for index in range(68)])
    found = surveyed(
        reader, as_csv(folder, {name: [*form(own), *triples(own, 0.3)] for name, own in labels.items()}, header)
    )
    assert are_right(found, labels) and np.allclose(found.faces[0].box, bounding_box(labels["p0.jpg"]))


def test_boxes_alone_with_several_to_a_photo(empty, folder):
    boxes = list(map(bounding_box, two_faces(folder)))
    scenes(folder, [2])
    text(
        folder / "faces.csv",
        "file,x0,y0,x1,y1,invalid,blur",
        *(cells(["pair.jpg"], box, flag, 2) for flag, box in enumerate(boxes)),
    )
    result = imported(empty, folder)
    assert (result["images"], result["faces"], result["problems"]) == (2, 2, [])
    rows = rows_of(empty)
    assert np.allclose([row.box for row in rows], boxes) and rows[0].points is None and rows[0].fields["blur"] == "2"
    assert [row.verdict for row in rows] == ["unreviewed", "rejected"]


def test_deeplabcut(empty, folder):
    video = folder / "labeled-data/night"
    labels = {
        f"labeled-data\\night\\{name}": points[[30, 8, 48, 54]] for name, points in scenes(video, range(3)).items()
    }
    result = imported(empty, as_deeplabcut(video, labels, ["nose", "chin", "mouth_left", "mouth_right"]))
    assert (result["faces"], result["schemes"], result["problems"]) == (3, ["set-4"], [])
    assert {row.subject for row in rows_of(empty)} == {"night"}
    assert Schemes(empty.root / "schemes")["set-4"].mirror.tolist() == [0, 1, 3, 2]


@pytest.mark.parametrize("more", ["3D points", "gaze"])
def test_openfaces_table_gives_its_68_points_as_a_models(reader, folder, more):
    labels = scenes(folder, range(2))
    others = [f"{axis}_{index}" for axis in "XYZ" for index in range(68)]
    if more == "gaze":
        others = ["gaze_0_x", "gaze_0_y", "pose_Tx", "pose_Ty", "eye_lmk_x_0", "eye_lmk_y_0", "p_rx", "p_ry"]
    header = ", ".join(["file", "confidence", *(f"{axis}_{index}" for axis in "xy" for index in range(68)), *others])
    rows = {name: [0.98, *points.T.ravel(), *range(len(others))] for name, points in labels.items()}
    found = surveyed(reader, as_csv(folder, rows, header))
    assert are_right(found, labels) and {face.made_by for face in found.faces} == {"OpenFace"}


def test_deeplabcuts_refined_frames_lose_the_networks_guess(reader, folder):
    video = folder / "labeled-data/night"
    labels = scenes(video, range(3))
    as_deeplabcut(video, {name: points + 4 for name, points in labels.items()}).rename(video / "machinelabels.csv")
    as_deeplabcut(video, {"p1.jpg": labels["p1.jpg"]})
    as_deeplabcut(folder / "training-datasets/iteration-0", {"labeled-data/night/p1.jpg": labels["p1.jpg"] + 1})
    found = surveyed(reader, folder)
    assert [face.made_by for face in found.faces] == ["me", None, "me"]
    assert np.allclose(found.faces[1].points, labels["p1.jpg"])


def test_other_numbers_among_the_points_are_pointed_out(reader, folder):
    labels = {name: [*points[[30, 8, 48, 54]].ravel(), 1, 0] for name, points in scenes(folder, range(2)).items()}
    names = [f"{name}_{axis}" for name in ("nose", "chin", "mouth_left", "mouth_right", "tilt") for axis in "xy"]
    assert surveyed(reader, as_csv(folder, labels, cells(["file"], names))).causes.endswith("other numbers: 'tilt'")
