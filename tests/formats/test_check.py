"""The check: a right file is left alone, and a misread one is stopped, with the reading that would put it right."""

import cv2
import numpy as np
import pytest

from curator_app import Curator
from labeling.formats.check.pictures import Pictures
from landmarks.errors import CuratorError
from landmarks.geometry import bounding_box
from landmarks.images import encode_image, read_image
from landmarks.label import indices_of
from landmarks.schemes import IBUG
from tests.formats.saved import (
    FIVE,
    SIZE,
    WRITERS,
    are_right,
    as_coco,
    as_csv,
    as_dlib,
    as_pts,
    cells,
    imported,
    scene,
    scenes,
    surveyed,
    text,
    xywh,
)

MISTAKES = {
    "xs-then-ys": lambda points: points.T.reshape(-1, 2),
    "yx": lambda points: points[:, ::-1],
    "text-order": lambda points: points[sorted(range(len(points)), key=str)],
    "text-order-1": lambda points: points[sorted(range(len(points)), key=lambda index: str(index + 1))],
    "box-first": lambda points: np.vstack([bounding_box(points).reshape(2, 2), points]),
    "box-last,xywh": lambda points: np.vstack([points, np.reshape(xywh(points), (2, 2))]),
    "percent": lambda points: 100 * points / SIZE,
    "sides-swapped": lambda points: points[IBUG.mirror],
    "mirrored": lambda points: points * [-1, 1] + [SIZE[0] - 1, 0],
    "y-up": lambda points: points * [1, -1] + [0, SIZE[1] - 1],
    "x2": lambda points: points / 2,
    "224x224": lambda points: points * 224 / SIZE,
    "fractions,yx": lambda points: (points / SIZE)[:, ::-1],
}


def remedies(found):
    """Of the one problem: what each of its remedies sets."""
    (problem,) = found.problems
    return [{remedy.option: remedy.value} for remedy in problem.remedies]


def changed(labels, change):
    return {name: change(points) for name, points in labels.items()}


@pytest.fixture
def no_network(monkeypatch):
    for look in ("boxes", "faces", "face_near"):
        monkeypatch.setattr(Pictures, look, lambda *_: pytest.fail("geometry and pixels should have settled this"))


@pytest.mark.parametrize("format", WRITERS)
def test_each_format_reads_right_with_no_network_and_no_alarm(reader, folder, no_network, format):
    WRITERS[format](folder, labels := scenes(folder))
    found = surveyed(reader, folder)
    assert (found.format, found.problems, found.notes, list(found.schemes)) == (format, [], [], ["300w"])
    assert are_right(found, labels)


@pytest.mark.parametrize("reading", MISTAKES)
def test_a_usual_mistake_stops_the_file_and_its_reading_is_proposed(reader, folder, reading):
    labels = scenes(folder, range(2))
    as_csv(folder, changed(labels, MISTAKES[reading]))
    found = surveyed(reader, folder)
    assert not found.faces and remedies(found)[0] == {"read_as": reading}
    assert are_right(surveyed(reader, folder, read_as=reading), labels)


@pytest.mark.parametrize("format", WRITERS)
def test_every_format_is_checked_and_can_be_taken_as_it_is(reader, folder, format):
    WRITERS[format](folder, stated := changed(scenes(folder, [0]), lambda points: points + np.array([250, 0])))
    found = surveyed(reader, folder)
    assert not found.faces and are_right(surveyed(reader, folder, **remedies(found)[-1]), stated)


def test_a_box_before_five_points_is_never_two_more_points(reader, folder):
    whole = scenes(folder, range(3))
    five = changed(whole, lambda points: IBUG.convert(points, FIVE))
    as_csv(folder, {name: np.append(bounding_box(whole[name])[[0, 2, 1, 3]], five[name]) for name in whole})
    found = surveyed(reader, folder, **remedies(surveyed(reader, folder))[0])
    assert are_right(found, five) and np.allclose(found.faces[0].box, bounding_box(whole["p0.jpg"]))


def test_two_points_under_a_boxs_header_are_asked_about(reader, folder):
    as_csv(folder, eyes := changed(scenes(folder, range(2)), lambda points: points[[36, 45]]), "file,x0,y0,x1,y1")
    assert are_right(surveyed(reader, folder, **remedies(surveyed(reader, folder))[0]), eyes)


@pytest.mark.parametrize("format", ["csv", "pts", "coco"])
def test_fractions_are_the_only_reading_of_numbers_up_to_one(reader, folder, no_network, format):
    labels = scenes(folder, range(2))
    # A .pts file of fractions holds them as they are, with no first pixel to count from.
    WRITERS[format](folder, changed(labels, lambda points: points / SIZE - (format == "pts")))
    found = surveyed(reader, folder)
    assert are_right(found, labels, within=0.2) and found.notes


def test_a_remedy_leaves_the_imports_other_files_alone(empty, reader, folder):
    as_csv(folder, good := scenes(folder, range(2)), name="good.csv")
    as_csv(folder, changed(bad := scenes(folder, range(2, 4)), MISTAKES["yx"]), name="bad.csv")
    found = surveyed(reader, folder)
    assert are_right(found, good) and remedies(found) == [{"read_as": "bad.csv=yx"}, {"read_as": "bad.csv=as-is"}]
    assert are_right(surveyed(reader, folder, read_as="bad.csv=yx"), good | bad)
    with pytest.raises(CuratorError, match=r"nothing was imported.*--read-as yx "):
        Curator(empty.root).import_dataset(folder / "bad.csv", "set")
    for wrong, cause in {"sideways": "cannot read labels as 'sideways'", "c.csv=yx": "'c.csv', which is no"}.items():
        with pytest.raises(CuratorError, match=cause):
            surveyed(reader, folder, read_as=wrong)


@pytest.mark.parametrize("shift", [-70, 400], ids=["beside the face", "outside the picture"])
def test_a_file_of_which_a_large_share_is_off_is_stopped_with_the_count(reader, folder, shift):
    labels = scenes(folder, range(10))
    as_csv(folder, {name: points + np.array([shift * (name >= "p6"), 0]) for name, points in labels.items()})
    found = surveyed(reader, folder)
    assert not found.faces and "4 of 10 labels" in found.causes and remedies(found) == [{"read_as": "as-is"}]


def test_points_beside_the_face_are_never_moved_onto_it(reader, folder):
    neck = changed(scenes(folder, range(3)), lambda points: points[[6, 7, 8, 9, 10]] + np.array([0, 45]))
    as_pts(folder, neck)
    found = surveyed(reader, folder)
    found = found if found.faces else surveyed(reader, folder, **remedies(found)[-1])
    assert are_right(found, neck) and found.schemes["set-5"].plain


def test_a_profiles_points_keep_the_sides_that_they_are_named_for(reader, folder):
    labels = changed(scenes(folder), lambda points: IBUG.convert(points, FIVE))
    for number, points in enumerate(labels.values()):
        points[[0, 3] if number % 2 else [1, 4]] = np.nan
    as_csv(folder, labels, cells(["file"], [f"{name}_{axis}" for name in FIVE.points for axis in "xy"]))
    assert are_right(surveyed(reader, folder), labels)


def test_every_face_is_stored_or_listed(empty, folder):
    labels = scenes(folder, range(8))
    for visible, points in enumerate(labels.values()):
        points[~np.isin(range(68), [30, 36, 45, 8, 48, 54, 27][:visible])] = np.nan
    result = imported(empty, as_csv(folder, labels))
    assert result["faces"] == 7 and [problem["file"] for problem in result["problems"]] == ["p0.jpg"]


def test_only_the_resized_pictures_of_a_file_are_scaled(reader, folder):
    as_coco(folder, labels := scenes(folder), size=SIZE)
    for name in ("p1.jpg", "p3.jpg"):
        (folder / name).write_bytes(encode_image(cv2.resize(read_image(folder / name), (220, 200))))
        labels[name] = labels[name] * [2 / 3, 0.8]
    assert are_right(surveyed(reader, folder), labels)


def test_a_stated_size_that_is_merely_wrong_is_asked_about(reader, folder):
    as_coco(folder, labels := scenes(folder), size=(256, 256))
    assert are_right(surveyed(reader, folder, **remedies(surveyed(reader, folder))[0]), labels)


def test_a_few_wrong_labels_are_left_for_review(reader, folder):
    labels = scenes(folder, range(6))
    labels["p0.jpg"] -= 60
    labels["p3.jpg"] = labels["p3.jpg"][::-1]
    as_pts(folder, labels)
    found = surveyed(reader, folder)
    assert are_right(found, labels) and not found.problems


def test_a_models_poor_predictions_come_in_and_are_listed(reader, folder):
    as_csv(folder, stated := changed(scenes(folder, range(2)), lambda points: points - 25))
    found = surveyed(reader, folder, made_by="old model")
    assert are_right(found, stated) and "beside the faces" in found.causes
    assert {(face.source, face.made_by) for face in found.faces} == {("teacher", "old model")}


HARD = {
    "dark": lambda number: scene(number, dark=True),
    "on its side": lambda number: (np.rot90(scene(number)[0]), scene(number)[1][:, ::-1] * [1, -1] + [0, SIZE[0] - 1]),
    "black": lambda number: (0 * scene(number)[0], scene(number)[1]),
    "cropped to the inner face": lambda number: _inner(*scene(number)),
}


def _inner(image, points):
    x0, y0, x1, y1 = bounding_box(points[17:]).astype(int)
    return image[y0:y1, x0:x1], points - [x0, y0]


@pytest.mark.parametrize("kind", HARD)
def test_hard_faces_raise_no_alarm(reader, folder, kind):
    labels = {}
    for number in range(3):
        image, labels[f"{number}.png"] = HARD[kind](number)
        (folder / f"{number}.png").write_bytes(encode_image(np.ascontiguousarray(image), ".png"))
    as_csv(folder, labels)
    found = surveyed(reader, folder)
    assert are_right(found, labels) and not found.problems
    assert ["too few faces" in note for note in found.notes] == ([True] if kind == "black" else [])


@pytest.mark.parametrize("own", [[48, 54, 8], [8, 0, 27, 16, 57], [*range(68), 37, 44]], ids=len)
def test_a_users_own_points_get_a_plain_scheme(reader, folder, own):
    as_csv(folder, labels := changed(scenes(folder, range(3)), lambda points: points[own]))
    found = surveyed(reader, folder)
    assert are_right(found, labels) and not found.problems
    assert [(name, scheme.plain) for name, scheme in found.schemes.items()] == [(f"set-{len(own)}", True)]


def test_shuffled_points_are_never_called_by_a_known_scheme(reader, folder):
    order = np.random.default_rng(0).permutation(68)
    as_csv(folder, changed(scenes(folder, range(3)), lambda points: points[order]))
    found = surveyed(reader, folder)
    assert not found.faces and remedies(found)[0] == {"scheme": "plain"}
    assert list(surveyed(reader, folder, scheme="plain").schemes) == ["set-68"]


@pytest.mark.parametrize("whose", ["the picture's", "the person's"])
@pytest.mark.parametrize(
    "names",
    [
        ["nose", "left_eye", "right_eye", "left_mouth", "right_mouth"],
        ["Nose Tip", "leftEye", "rightEye", "mouth_l", "mouth_r"],
    ],
)
def test_names_decide_the_order(reader, folder, no_network, names, whose):
    labels = changed(scenes(folder), lambda points: IBUG.convert(points, FIVE))
    stated = changed(labels, lambda points: points[[2, 0, 1, 3, 4] if whose == "the picture's" else [2, 1, 0, 4, 3]])
    header = cells(["file"], [f"{name}_{axis}" for name in names for axis in "xy"])
    for file in (as_csv(folder, stated, header), as_coco(folder, stated, category={"keypoints": names})):
        found = surveyed(reader, file)
        assert are_right(found, labels) and list(found.schemes) == ["five"]


def test_named_points_that_fit_no_scheme_keep_their_meaning(reader, folder):
    labels = changed(scenes(folder), lambda points: points[[45, 42, 39, 36, 8, 27]])
    corners = ["left_eye_outer_corner", "left_eye_inner_corner", "right_eye_inner_corner", "right_eye_outer_corner"]
    as_dlib(folder, labels, names=[*corners, "Chin", "third eye"])
    scheme = surveyed(reader, folder).schemes["set-6"]
    assert scheme.points == [
        "right_eye_outer",
        "right_eye_inner",
        "left_eye_inner",
        "left_eye_outer",
        "chin",
        "third_eye",
    ]
    assert scheme.mirror.tolist() == [3, 2, 1, 0, 4, 5] and scheme.means["left_eye_centre"] == [3, 2]


@pytest.mark.parametrize(
    ("kept", "name"),
    [
        (range(36, 48), "{:02}".format),
        (range(1, 68), "{:02}".format),
        (range(67), lambda index: str(index + 1)),
        (sorted(range(68), key=str), "p{}".format),
    ],
    ids=["eyes only", "first missing", "from 1, last missing", "prefixed, in text order"],
)
def test_numbered_parts_find_their_places(reader, folder, kept, name):
    labels = scenes(folder)
    as_dlib(folder, changed(labels, lambda points: points[list(kept)]), names=list(map(name, kept)))
    found = surveyed(reader, folder)
    assert are_right(found, changed(labels, lambda points: np.where(np.isin(range(68), kept)[:, None], points, np.nan)))


def test_dlibs_five_points_are_not_the_usual_five(reader, folder, no_network):
    as_dlib(folder, changed(scenes(folder), lambda points: points[[45, 42, 36, 39, 33]]))
    assert surveyed(reader, folder).schemes["dlib5"].mirror.tolist() == [2, 3, 0, 1, 4]


def test_a_huge_part_number_is_refused(reader, folder):
    as_dlib(folder, changed(scenes(folder, [0]), lambda points: points[:2]), names=["0", "20240115"])
    assert "numbered 20240115" in surveyed(reader, folder).causes


@pytest.mark.parametrize("mark", [-1, 0, -999, np.nan])
def test_marks_for_missing_points(reader, folder, mark):
    labels, lost = scenes(folder), np.arange(68)[:, None] < 5
    as_csv(folder, changed(labels, lambda points: np.where(lost, mark, points)))
    assert are_right(surveyed(reader, folder), changed(labels, lambda points: np.where(lost, np.nan, points)))


def test_merl_ravs_signs_mark_covered_points_and_move_no_others(reader, folder):
    labels = scenes(folder, range(3))
    labels["p1.jpg"][0] = -4, -6
    image, points = scene(2)
    corner = points[19].astype(int) + 8  # the brow and the eye then lie beyond the corner
    (folder / "p2.jpg").write_bytes(encode_image(image[corner[1] :, corner[0] :]))
    labels["p2.jpg"] = points - corner
    masked = [*range(2, 15), *range(48, 68)]
    stated = labels | {"p0.jpg": np.where(np.isin(range(68), masked)[:, None], -2 - labels["p0.jpg"], labels["p0.jpg"])}
    as_pts(folder, stated)
    found = surveyed(reader, folder)
    assert are_right(found, labels) and [indices_of(face.label.covered) for face in found.faces] == [masked, [], []]


BOX_FORMS = {
    "file,xmin,ymin,xmax,ymax": bounding_box,
    "image,x1,y1,x2,y2": bounding_box,
    "file,bbox_x,bbox_y,bbox_w,bbox_h": xywh,
    "file,x0,y0,x1,y1": lambda points: bounding_box(points / SIZE),
}


@pytest.mark.parametrize("header", BOX_FORMS)
def test_a_table_of_boxes_in_any_usual_form(reader, folder, tmp_path, header):
    labels = scenes(folder, range(2))
    table = as_csv(tmp_path, changed(labels, BOX_FORMS[header]), header)
    wanted = list(map(bounding_box, labels.values()))
    assert np.allclose([face.box for face in surveyed(reader, folder, boxes=str(table)).faces], wanted)
    as_pts(folder, labels)
    assert np.allclose([face.box for face in surveyed(reader, folder, boxes=str(table)).faces], wanted)


@pytest.mark.parametrize(
    ("reading", "form"),
    [("xywh", xywh), ("yxyx", [1, 0, 3, 2]), ("xxyy", [0, 2, 1, 3]), ("trbl", [1, 2, 3, 0])],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_boxes_in_another_form_stop_the_import_and_that_form_is_proposed(reader, folder, tmp_path, reading, form):
    labels = scenes(folder, range(2))
    table = str(as_csv(tmp_path, changed(labels, form if callable(form) else lambda own: bounding_box(own)[form])))
    assert remedies(surveyed(reader, folder, boxes=table))[0] == {"read_as": reading}
    as_pts(folder, labels)
    assert remedies(surveyed(reader, folder, boxes=table))[0] == {"read_as": reading}
    found = surveyed(reader, folder, boxes=table, read_as=reading)
    assert np.allclose([face.box for face in found.faces], list(map(bounding_box, labels.values())))


def test_cocos_boxes_as_two_corners_are_asked_about(reader, folder):
    (points,) = (labels := scenes(folder, [3])).values()
    as_coco(folder, labels, bbox=bounding_box(points).tolist())
    found = surveyed(reader, folder, **remedies(surveyed(reader, folder))[0])
    assert np.allclose(found.faces[0].box, bounding_box(points))


def test_a_faces_box_stands_around_unnamed_points_of_one_feature(reader, folder, tmp_path):
    labels = scenes(folder, range(2))
    table = as_csv(tmp_path, changed(labels, bounding_box), "file,x0,y0,x1,y1")
    as_csv(folder, changed(labels, lambda points: np.vstack([points[36:42] + shift for shift in range(4)])))
    found = surveyed(reader, folder, boxes=str(table))
    assert np.allclose([face.box for face in found.faces], list(map(bounding_box, labels.values())))


def test_boxes_that_miss_the_faces_are_refused_or_replaced(reader, folder, tmp_path):
    labels = scenes(folder, range(2))
    table = text(tmp_path / "boxes.csv", "file,x0,y0,x1,y1", *(f"{name},5,180,60,240" for name in labels))
    assert not surveyed(reader, folder, boxes=str(table)).photos
    found = surveyed(reader, as_coco(folder, labels, bbox=[5, 180, 55, 60]))
    assert [face.box for face in found.faces] == [None, None] and "outlines are used" in found.notes[0]


@pytest.mark.parametrize("sample", ["aflw/validation", "wflw/train", "formats/coco", "formats/aflw2000"])
def test_real_profiles_crops_and_schemes_raise_no_alarm(reader, data, sample):
    found = surveyed(reader, data / sample)
    assert found.faces and not found.problems and not any("converted" in note for note in found.notes)
