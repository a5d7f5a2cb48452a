"""What people draw in CVAT, labelme and Label Studio becomes faces."""

import json

import numpy as np
import pytest

from landmarks.files import write_whole
from landmarks.geometry import bounding_box
from landmarks.images import encode_image
from landmarks.label import indices_of
from landmarks.schemes import IBUG
from tests.formats.saved import (
    BLANK,
    EDGE,
    FIVE,
    SIZE,
    are_right,
    points_of,
    read,
    run_of,
    scene,
    scenes,
    stated,
    surveyed,
    text,
    two_faces,
)


def box_of(points, **more):
    sides = dict(zip(("xtl", "ytl", "xbr", "ybr"), bounding_box(points), strict=True)) | more
    return "<box " + " ".join(f'{name}="{value}"' for name, value in sides.items()) + "/>"


def cvat(folder, *elements):
    return text(folder / "annotations.xml", "<annotations>", *elements, "</annotations>")


def test_cvat_groups_single_points_into_faces(reader, folder):
    faces = [IBUG.convert(points, FIVE) for points in two_faces(folder)]
    singles = [
        f'<points label="{FIVE.points[index]}" group_id="{group}" occluded="{int(index == 3)}" '
        f'points="{run_of(own[[index]])}"/>'
        for index in (2, 0, 4, 1, 3)
        for group, own in enumerate(faces, 1)
    ]
    found = surveyed(reader, cvat(folder, '<image name="pair.jpg">', *singles, "</image>"))
    assert np.allclose(points_of(found), faces) and [indices_of(face.label.covered) for face in found.faces] == [
        [3],
        [3],
    ]
    ungrouped = [single.replace("group_id", "other") for single in singles]
    assert (
        "group the points" in surveyed(reader, cvat(folder, '<image name="pair.jpg">', *ungrouped, "</image>")).causes
    )


def test_cvat_boxes_alone_are_faces_to_label(reader, folder):
    (points,) = scenes(folder, [0]).values()
    found = surveyed(
        reader,
        cvat(folder, '<image name="p0.jpg">', box_of(points, label="Face"), box_of(points, label="hat"), "</image>"),
    )
    assert np.allclose([face.box for face in found.faces], [bounding_box(points)]) and "1 'hat'" in found.notes[0]
    assert (
        "no label or category called face"
        in surveyed(reader, cvat(folder, '<image name="p0.jpg">', box_of(points, label="hat"), "</image>")).causes
    )


def test_a_cvat_projects_subsets_tell_equal_names_apart(reader, folder):
    images, labels = [], {}
    for number, subset in enumerate(("Test", "Train", "Validation")):
        image, labels[subset] = scene(number)
        write_whole(folder / f"images/{subset}/1.jpg", encode_image(image))
        images.append(
            f'<image name="1.jpg" subset="{subset}"><points label="f" points="{run_of(labels[subset])}"/></image>'
        )
    found = surveyed(reader, cvat(folder, *images))
    assert are_right(found, labels) and [face.split for face in found.faces] == ["test", "train", "validation"]
    assert len({photo.subject for photo in found.photos}) == 3


def test_cvats_interpolated_shapes_are_no_labels(reader, folder):
    image, points = scene(0)
    for frame in range(3):
        write_whole(folder / f"images/frame_{frame:06}.PNG", encode_image(image, ".png"))
    shapes = [f'<points frame="{frame}" keyframe="{int(frame != 1)}" points="{run_of(points)}"/>' for frame in range(3)]
    boxes = [box_of(points + 2, frame=frame, keyframe=1) for frame in range(3)]
    tracks = [
        '<track label="face" group_id="1">',
        *shapes,
        '</track><track label="box" group_id="1">',
        *boxes,
        "</track>",
    ]
    found = surveyed(reader, cvat(folder, *tracks))
    assert [photo.name[-5] for photo in found.photos] == ["0", "2"] and "interpolated" in found.notes[0]
    assert np.allclose([face.box for face in found.faces], bounding_box(points + 2))


def test_labelme_puts_loose_points_in_their_rectangles(reader, folder):
    whole = two_faces(folder)
    faces = [IBUG.convert(points, FIVE) for points in whole]
    shapes = [
        {"label": "face", "shape_type": "rectangle", "points": bounding_box(own).reshape(2, 2)[::-1].tolist()}
        for own in whole
    ]
    shapes += [
        {"label": name, "shape_type": "point", "points": [point], "group_id": None}
        for own in faces
        for name, point in zip(FIVE.points, (own + EDGE).tolist(), strict=True)
    ]
    found = surveyed(reader, text(folder / "pair.json", json.dumps({"shapes": shapes, "imagePath": "pair.jpg"})))
    assert np.allclose(points_of(found), faces) and np.allclose(found.faces[1].box, bounding_box(whole[1]))


def test_label_studio_tells_predictions_from_peoples_work(reader, folder):
    labels = {name: IBUG.convert(points, FIVE) for name, points in scenes(folder, range(2)).items()}

    def result(name, shift=0):
        places = zip(FIVE.points, 100 * (labels[name].astype(float) + EDGE) / SIZE + shift, strict=True)
        return {"result": [{"value": {"x": x, "y": y, "keypointlabels": [key]}} for key, (x, y) in places]}

    tasks = [
        {
            "data": {"image": "/data/local-files/?d=set/p0.jpg"},
            "predictions": [result("p0.jpg") | {"model_version": "v2"}],
        },
        {
            "data": {"image": "s3://bucket/p1.jpg"},
            "annotations": [result("p1.jpg"), result("p1.jpg", 9) | {"was_cancelled": True}],
            "predictions": [result("p1.jpg", 9)],
        },
    ]
    found = surveyed(reader, text(folder / "tasks.json", json.dumps(tasks)))
    assert are_right(found, labels)
    assert [(face.source, face.made_by) for face in found.faces] == [("teacher", "v2"), ("imported", None)]


def dots(names, points, **more):
    return [
        {"label": name, "shape_type": "point", "points": [point]} | more
        for name, point in zip(names, (np.asarray(points) + EDGE).tolist(), strict=True)
    ]


def labelme(folder, picture, shapes):
    return text((folder / picture).with_suffix(".json"), json.dumps({"shapes": shapes}))


def test_a_points_name_may_be_spelt_anew_on_each_picture(reader, folder):
    labels = scenes(folder, range(2))
    names = [[name.replace("_", " ").title() for name in IBUG.points], IBUG.points]
    for (picture, points), own in zip(labels.items(), names, strict=True):
        labelme(folder, picture, dots(own[3:], points[3:]))
        points[:3] = np.nan
    found = surveyed(reader, folder)
    assert are_right(found, labels) and list(found.schemes) == ["300w"]


def test_a_misspelt_name_is_pointed_out(reader, folder):
    for picture, points in scenes(folder).items():
        names = [name.replace("nose", "noes") if picture == "p1.jpg" else name for name in FIVE.points]
        labelme(folder, picture, dots(names, IBUG.convert(points, FIVE)))
    assert surveyed(reader, folder).causes.endswith("may be misspelt: 'noes_tip'")


def test_numbered_points_that_mirror_wrongly_are_pointed_out(reader, folder):
    for picture, points in scenes(folder, range(2)).items():
        own = [*IBUG.convert(points, FIVE), points[2], points[14]]
        labelme(folder, picture, dots([*FIVE.points, "cheek_1", "cheek_2"], own))
    assert surveyed(reader, folder).causes.endswith("until you pair them: 'cheek_1' and 'cheek_2'")


@pytest.mark.parametrize(
    "second",
    [
        {"shape_type": "point", "points": [[3.5, 4.5]], "group_id": 2},
        {"shape_type": "circle", "points": [[3.5, 4.5], [5, 4]], "group_id": 1},
    ],
    ids=["in a group of its own", "a circle"],
)
def test_a_point_drawn_otherwise_is_still_its_faces(folder, second):
    labelme(folder, "a.jpg", [*dots(["nose"], [[1, 2]], group_id=1), {"label": "chin"} | second])
    assert [face.points.tolist() for face in read(folder)[0].faces] == [[[1, 2], [3, 4]]]


def test_a_closed_eye_line_counts_beside_open_lines(folder):
    kinds = {"jaw": "linestrip", "left_eye": "polygon", "hat": "polygon"}
    labelme(folder, "a.jpg", [{"label": key, "shape_type": kinds[key], "points": [[1, 2]] * 3} for key in kinds])
    (photo,), causes = stated(folder)
    assert [len(face.points) for face in photo.faces] == [6] and causes.endswith("1 'hat'")


def test_loose_points_of_touching_faces_go_one_to_each(folder):
    boxes = [{"label": "face", "shape_type": "rectangle", "points": [[x, 0], [x + 40, 40]]} for x in (0, 30)]
    shapes = dots(["nose", "ear"] * 2, [[20, 20], [38, 20], [50, 20], [68, 20]])
    labelme(folder, "a.jpg", boxes + shapes)
    assert [face.points[:, 0].tolist() for face in read(folder)[0].faces] == [[20, 38], [50, 68]]


def test_json_min_repeats_a_task_for_each_annotation(folder):
    (folder / "a.jpg").write_bytes(BLANK)
    task = {"id": 1, "image": "a.jpg"}
    rows = [
        task
        | {"annotation_id": day, "updated_at": f"2026-01-0{day}", "kp": [{"x": x, "y": 50, "keypointlabels": ["nose"]}]}
        for day, x in ((2, 25), (1, 50))
    ]
    text(folder / "tasks.json", json.dumps(rows))
    (photo,), causes = stated(folder)
    assert photo.faces[0].points.tolist() == [[19.5, 29.5]] and "1 task has several annotations" in causes


@pytest.mark.parametrize(
    ("kind", "points"),
    [
        ("oriented_rectangle", [[50, 10], [50, 40], [10, 40], [10, 10]]),
        ("mask", [[10, 10], [50, 40]]),
        ("polygon", [[10, 25], [20, 10], [40, 11], [50, 25], [30, 40]]),
    ],
)
def test_labelmes_regions_are_faces_to_label(folder, kind, points):
    labelme(folder, "a.jpg", [{"label": "face", "shape_type": kind, "points": points}])
    (face,) = stated(folder)[0][0].faces
    assert face.points is None and np.allclose(face.box, [10, 10, 50, 40])


def test_a_circle_around_a_face_is_its_box_and_a_polygon_through_landmarks_is_its_points(folder):
    points = scene(0)[1]
    labelme(folder, "a.jpg", [{"label": "face", "shape_type": "circle", "points": [[30, 30], [33, 34]]}])
    labelme(folder, "b.jpg", [{"label": "face", "shape_type": "polygon", "points": (points + EDGE).tolist()}])
    circled, traced = (photo.faces[0] for photo in read(folder))
    assert circled.box.tolist() == [25, 25, 35, 35] and np.allclose(traced.points, points)


@pytest.mark.parametrize(
    "value",
    [
        {"x": 62.5, "y": 100 / 6, "width": 37.5, "height": 200 / 3, "rotation": 90, "rectanglelabels": ["face"]},
        {"x": 37.5, "y": 250 / 6, "radiusX": 25, "radiusY": 25, "rotation": 0, "ellipselabels": ["face"]},
        {"points": [[12.5, 100 / 6], [62.5, 100 / 6], [62.5, 200 / 3], [12.5, 200 / 3]], "polygonlabels": ["face"]},
    ],
    ids=["turned about its first corner", "ellipse", "polygon"],
)
def test_label_studios_regions_are_faces_to_label(folder, value):
    (folder / "a.jpg").write_bytes(BLANK)
    text(folder / "a.json", json.dumps([{"data": {"image": "a.jpg"}, "annotations": [{"result": [{"value": value}]}]}]))
    (face,) = stated(folder)[0][0].faces
    assert face.points is None and np.allclose(face.box, [10, 10, 50, 40])


@pytest.mark.parametrize(
    "shape",
    [
        '<box label="face" xtl="15" ytl="5" xbr="45" ybr="45" rotation="90"/>',
        '<ellipse label="face" cx="30" cy="25" rx="20" ry="15"/>',
        '<mask label="face" rle="1200" left="10" top="10" width="40" height="30"/>',
    ],
    ids=["turned about its centre", "ellipse", "mask"],
)
def test_cvats_regions_are_faces_to_label(folder, shape):
    cvat(folder, f'<image name="a.jpg">{shape}</image>')
    assert np.allclose(read(folder)[0].faces[0].box, [10, 10, 50, 40])


def tracked(folder, names, frames, **task):
    for name in names:
        write_whole(folder / f"images/{name}.jpg", BLANK)
    meta = "".join(f"<{key}>{value}</{key}>" for key, value in task.items())
    shapes = [f'<points frame="{frame}" points="1,2;3,4"/>' for frame in frames]
    cvat(folder, f"<meta><task>{meta}</task></meta>", '<track label="face">', *shapes, "</track>")
    photos, causes = stated(folder)
    return [photo.path.stem for photo in photos], causes


@pytest.mark.parametrize(
    ("names", "frames", "task", "wanted"),
    [
        (["frame_000001", "frame_000002", "frame_000003"], [0, 2], {"size": 3}, [0, 2]),
        (["shot_10", "shot_11", "shot_9"], [0, 2], {"size": 3, "mode": "annotation"}, [0, 2]),
        (["shot_9", "shot_10", "shot_11"], [0, 2], {"size": 3, "mode": "interpolation"}, [0, 2]),
        (["a", "b", "c"], [15, 20], {"size": 3, "start_frame": 10, "frame_filter": "step=5"}, [1, 2]),
        (["frame_000001", "frame_000007"], [1, 7], {"size": 30}, [0, 1]),
    ],
    ids=["from 1", "files sort as text", "a video's sort by number", "every fifth", "only the labelled"],
)
def test_a_cvat_tracks_frames_find_their_pictures(folder, names, frames, task, wanted):
    assert tracked(folder, names, frames, **task)[0] == [names[index] for index in wanted]


def test_frames_that_may_be_one_picture_off_are_refused(folder):
    found, causes = tracked(folder, ["frame_000001", "frame_000002"], [0, 1], size=30)
    assert found == [] and "count from 1" in causes
