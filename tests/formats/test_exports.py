"""What goes out comes back unchanged, and the formats' owners can read it."""

import json
import os
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml

from curator_app.workflows.datasets.exporting import ExportRequest, export_dataset
from curator_app.workflows.datasets.schemes import add_scheme, schemes_of
from curator_app.workflows.labels.reviewing import Reviewer
from db.faces import FaceFilter
from db.workspace import Workspace
from labeling.formats import WRITABLE
from landmarks.errors import CuratorError
from landmarks.geometry import bounding_box
from landmarks.schemes import IBUG, Schemes
from tests import made_up
from tests.formats.saved import BLANK, as_csv, cells, imported, scenes, surveyed, text, two_faces
from tests.helpers import in_process, rows_of

KEPT = (
    *("scheme", "source", "confidence", "made_by"),
    *("verdict", "split", "domain", "subset", "fields", "subject_is_named"),
)


def exported(workspace, out, format, rejected=False, **where):
    return export_dataset(workspace, ExportRequest(format, str(out), FaceFilter(**where), rejected))


@pytest.fixture(scope="module")
def varied(tmp_path_factory):
    """Faces with every kind of origin, verdict, split and point, under awkward names."""
    root = tmp_path_factory.mktemp("varied")
    workspace, folder = Workspace(root / "workspace"), root / "in"
    labels = list(scenes(folder, range(2, 6)).items())
    for index, name in enumerate(["=Tom & Ann's.jpg", "é, <ö>;.jpg"]):
        labels[index] = (folder / labels[index][0]).rename(folder / name).name, labels[index][1]
    labels += [("pair.jpg", points) for points in two_faces(folder)]
    labels[0][1][:3] = np.nan
    labels[1][1][0] = -4, -6
    extras = [
        {
            "source": "teacher",
            "made_by": "old",
            "confidence": 0.75,
            "estimates": '{"1":[2.5,3]}',
            "verdict": "accepted",
        },
        {"covered": "[4,5]", "fields": '{"camera":"051","yaw":1.5}', "subject": "@ann", "domain": "=dark"},
        {"split": "test", "subset": "common", "subject": "bo"},
        {"split": "validation", "verdict": "rejected"},
        {"box_is_outline": 1},
        {"source": "edited", "made_by": "old", "human": "[30,67]"},
    ]
    keys = sorted({key for own in extras for key in own})
    rows = [
        cells(
            [f'"{name}"'],
            points,
            bounding_box(points) + 3,
            ["300w"],
            ['"{}"'.format(str(own.get(key, "")).replace('"', '""')) for key in keys],
        )
        for (name, points), own in zip(labels, ({"source": "imported"} | own for own in extras), strict=True)
    ]
    header = cells(["file"], range(136), ["box_x0,box_y0,box_x1,box_y1,scheme"], keys)
    imported(workspace, text(folder / "labels.csv", header, *rows), terms="research only")
    rows = rows_of(workspace)
    assert len(rows) == 6 and {row.verdict for row in rows} == {"accepted", "rejected", "unreviewed"}
    assert [name for name in KEPT if not any(getattr(row, name) for row in rows)] == []
    return workspace


def in_order(workspace, **where):
    return sorted(rows_of(workspace, **where), key=lambda row: (row.image.digest, row.box[0]))


@pytest.mark.parametrize("format", WRITABLE)
def test_export_then_import_keeps_everything(varied, empty, tmp_path, format):
    exported(varied, tmp_path / "out.zip", format, rejected=True)
    result = imported(empty, tmp_path / "out.zip")
    assert (result["format"], result["problems"], result["notes"]) == (format, [], [])
    for before, after in zip(in_order(varied), in_order(empty), strict=True):
        within = 0.501 if format == "dlib" else 1e-3
        assert np.allclose(after.points, before.points, atol=within, equal_nan=True)
        assert np.allclose(after.box, before.box, atol=within)
        assert {name: getattr(after, name) for name in KEPT} == {name: getattr(before, name) for name in KEPT}
        assert after.subject == before.subject or not before.subject_is_named
        for name in ("states", "by_people", "estimates", "box_is_outline"):
            np.testing.assert_array_equal(getattr(after.label, name), getattr(before.label, name))


@pytest.mark.parametrize("format", WRITABLE)
def test_a_users_own_scheme_travels_along(own_points, empty, tmp_path, format):
    exported(own_points, tmp_path / "out", format)
    assert imported(empty, tmp_path / "out")["schemes"] == ["three"]
    assert schemes_of(empty)["three"] == schemes_of(own_points)["three"]
    assert np.allclose(
        [row.points for row in in_order(empty)], [row.points for row in in_order(own_points)], atol=0.501
    )


@pytest.fixture(scope="module")
def own_points(tmp_path_factory):
    root = tmp_path_factory.mktemp("own")
    workspace = Workspace(root / "workspace")
    add_scheme(workspace, text(root / "three.toml", 'points = ["left_eye_outer", "right_eye_outer", "lower_lip"]'))
    labels = {name: points[[36, 45, 57]] for name, points in scenes(root / "in", range(2)).items()}
    assert imported(workspace, as_csv(root / "in", labels))["schemes"] == ["three"]
    return workspace


def test_an_export_leaves_out_the_rejected_and_guards_spreadsheets(varied, tmp_path):
    assert exported(varied, tmp_path / "out", "csv")["faces"] == 5
    table = (tmp_path / "out/labels.csv").read_text("utf-8")
    assert "'=dark" in table and not any(start in table for start in (",=", "\n=", ",@"))
    assert (tmp_path / "out/TERMS.md").read_text() == "- set: research only\n"
    with pytest.raises(CuratorError, match="already there"):
        exported(varied, tmp_path / "out", "csv")


def test_a_training_export_leaves_out_copies_of_held_out_pictures(empty, tmp_path):
    imported(empty, made_up.write_folder(tmp_path / "a", range(6)), "a")
    imported(empty, made_up.write_folder(tmp_path / "b", range(2)), "b", split="test")
    result = exported(empty, tmp_path / "out", "pts", splits=["train"])
    assert (result["faces"], result["held_back"], result["leaking"]) == (4, 2, 0)
    whole = exported(empty, tmp_path / "whole", "csv")
    assert (whole["held_back"], whole["leaking"]) == (0, 2)
    assert sorted(path.stem for path in (tmp_path / "out").glob("*.pts")) == ["p2", "p3", "p4", "p5"]
    assert exported(empty, tmp_path / "only", "yolo", datasets=["a"])["faces"] == 6


def test_a_mangled_export_is_no_crash(own_points, reader, tmp_path):
    exported(own_points, out := tmp_path / "out", "pts")
    text(out / "p0.pts", *["-1 -1"] * 3)
    assert [face.points is None for face in surveyed(reader, out).faces] == [True, False]
    text(
        out / "boxes.csv",
        *(f"{line}7" if "jpg" in line else line for line in (out / "boxes.csv").read_text().split("\n")),
    )
    with pytest.raises(CuratorError, match="fields are a JSON object"):
        surveyed(reader, out)


def test_an_export_whose_pictures_were_exchanged_comes_in_with_a_note(empty, reader, tmp_path):
    imported(empty, as_csv(tmp_path / "in", scenes(tmp_path / "in", range(5))))
    exported(empty, out := tmp_path / "out", "csv")
    for picture in out.glob("*.jpg"):
        picture.write_bytes(BLANK)
    found = surveyed(reader, out)
    assert len(found.faces) == 5 and "5 of 5" in found.notes[0]


def test_names_that_lead_out_of_the_folder_stay_inside(empty, tmp_path):
    labels = {f"../{name}": points for name, points in scenes(tmp_path / "in", [0]).items()}
    imported(empty, as_csv(tmp_path / "in/labels", labels))
    exported(empty, tmp_path / "deep/out", "pts")
    assert list((tmp_path / "deep").rglob("*.jpg")) == [tmp_path / "deep/out/p0.jpg"]


def test_a_trip_through_cvat_keeps_what_its_labels_declare(varied, tmp_path):
    exported(varied, tmp_path / "out", "cvat", rejected=True)
    labels = {label["name"]: label for label in json.loads((tmp_path / "out/cvat-labels.json").read_text())}
    for skeleton in ElementTree.parse(tmp_path / "out/annotations.xml").iter("skeleton"):
        label = labels[skeleton.get("label")]
        nodes = [
            node.get("data-label-name") for node in ElementTree.fromstring(f"<svg>{label['svg']}</svg>").iter("circle")
        ]
        assert (
            [point.get("label") for point in skeleton.iter("points")]
            == nodes
            == [part["name"] for part in label["sublabels"]]
        )
        used = {attribute.get("name") for attribute in skeleton.iter("attribute")}
        assert {"source", "split"} <= used <= {attribute["name"] for attribute in label["attributes"]}


@pytest.mark.parametrize(
    ("splits", "train", "val"), [(["train", "test"], "images/train", "images/train"), (["test"], None, "images/test")]
)
def test_yolos_yaml_always_has_the_keys_that_ultralytics_needs(varied, reader, tmp_path, splits, train, val):
    exported(varied, tmp_path / "out", "yolo", splits=splits)
    described = yaml.safe_load((tmp_path / "out/data.yaml").read_text())
    assert (described["train"], described["val"]) == (train, val)
    assert {photo.split for photo in surveyed(reader, tmp_path / "out").photos} == set(splits)


def test_label_studios_interface_orders_the_points_for_its_converter(own_points, tmp_path):
    exported(own_points, tmp_path / "out", "label-studio")
    labels = ElementTree.parse(tmp_path / "out/interface.xml").find("KeyPointLabels")
    assert [label.get("model_index") for label in labels] == ["0", "1", "2"]


def run(python, code, folder):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run([python, "-c", code], cwd=folder, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr[-2000:]
    return json.loads(done.stdout.splitlines()[-1])


def test_dlib_finds_our_pictures_and_trains_on_them(varied, tmp_path):
    exported(varied, tmp_path / "out", "dlib")
    code = """import dlib
options = dlib.shape_predictor_training_options()
options.cascade_depth, options.num_trees_per_cascade_level, options.oversampling_amount = 3, 30, 3
dlib.train_shape_predictor("out/labels.xml", "model.dat", options)
print(dlib.test_shape_predictor("out/labels.xml", "model.dat"))"""
    assert run(sys.executable, code, tmp_path) < 3


def test_pycocotools_reads_and_scores_our_coco(varied, tmp_path):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    exported(varied, tmp_path / "out", "coco")
    truth = COCO(tmp_path / "out/annotations/person_keypoints_default.json")
    truth.info()
    scoring = COCOeval(truth, truth.loadRes([one | {"score": 1} for one in truth.anns.values()]), "keypoints")
    scoring.params.kpt_oks_sigmas = np.full(68, 0.02)
    scoring.evaluate()
    scoring.accumulate()
    scoring.summarize()
    assert scoring.stats[0] == 1 and len(truth.anns) == 5
    assert all((tmp_path / "out/images/default" / image["file_name"]).exists() for image in truth.imgs.values())


def test_datumaro_reads_our_cvat_and_coco(varied, tmp_path):
    if not (python := os.environ.get("CURATOR_DATUMARO_PYTHON")):
        pytest.skip("needs Datumaro in an environment of its own: set CURATOR_DATUMARO_PYTHON to that one's python")
    for format in ("cvat", "coco"):
        exported(varied, tmp_path / format, format)
    code = """import datumaro, json
found = {}
for format in ("cvat", "coco"):
    items = list(datumaro.Dataset.import_from(format, format))
    shapes = [one for item in items for one in item.annotations]
    numbers = [value for one in shapes if one.type.name == "points" for value in one.points]
    splits = sorted(one.attributes["split"] for one in shapes if one.type.name == "bbox")
    found[format] = [sum(item.media.data is not None for item in items), float(sum(numbers)), splits]
print(json.dumps(found))"""
    rows = rows_of(varied, verdicts=["unreviewed", "accepted"])
    splits = sorted(row.split for row in rows)
    assert run(python, code, tmp_path) == {
        format: [4, pytest.approx(np.nansum([row.points + edge for row in rows]), abs=3), splits]
        for format, edge in (("cvat", 0.5), ("coco", 0))
    }


def test_an_export_in_another_scheme_keeps_the_shared_points(empty, tmp_path):
    in_process(empty.root, "import", made_up.write_folder(tmp_path / "in", range(2)), "--name", "own")
    row = rows_of(empty)[0]
    moved = row.points.copy()
    moved[30] += 2
    Reviewer(empty, "tester").edit(row.id, row.annotation_id, moved.tolist(), row.box)
    in_process(empty.root, "export", "--format", "coco", "--scheme", "five", "--out", tmp_path / "five")
    in_process(tmp_path / "other", "import", tmp_path / "five", "--name", "five")
    back = rows_of(Workspace(tmp_path / "other"))[0]
    five = Schemes()["five"]
    assert back.scheme == "five" and np.allclose(back.points, IBUG.convert(moved, five), atol=0.01)
    assert back.by_people[five.points.index("nose_tip")]
    with pytest.raises(CuratorError, match="no point of the scheme menpo39"):
        in_process(empty.root, "export", "--format", "coco", "--scheme", "menpo39", "--out", tmp_path / "none")
