"""Importing again corrects what is stored, says so beforehand, and can be undone."""

import shutil

import numpy as np
import pytest

from curator_app.workflows.datasets import correcting, importing, undoing
from curator_app.workflows.datasets.import_preview import preview
from curator_app.workflows.datasets.importing import ImportEffects, ImportRequest
from curator_app.workflows.datasets.splitting import SplitRequest, split_photos
from curator_app.workflows.labels.reviewing import Reviewer
from db.tables.faces import Annotation, Dataset, Image
from landmarks.errors import CuratorError
from landmarks.files import write_whole
from landmarks.images import encode_image
from tests import made_up
from tests.datasets.people import bring, by_name, sides, write_people, write_table
from tests.helpers import count, current, rows_of, snapshot_ids


def state(workspace):
    columns = ("name", "split", "leaks", "domain", "subject", "verdict", "scheme", "source", "fields", "yaw")
    return [
        {name: getattr(row, name) for name in (*columns, "label")} | {"box": row.box.tolist()}
        for row in rows_of(workspace)
    ]


def bring_again(workspace, path, **options):
    """Import, having checked that the preview is true and that one undo takes everything back."""
    request = ImportRequest(str(path), "d", read_as="as-is", **options)
    before = state(workspace)
    foreseen = preview(workspace, request).summary["effects"]
    assert state(workspace) == before
    result = bring(workspace, path, **options)
    after = state(workspace)
    assert foreseen == {key: result[key] for key in ImportEffects.__annotations__}
    undoing.undo(workspace, result["change"])
    assert state(workspace) == before
    bring(workspace, path, **options)
    assert state(workspace) == after
    assert bring(workspace, path, **options)["change"] is None
    return result


def shift(folder, number, by):
    made_up.write_pts(folder / f"p{number}.pts", made_up.face(number).points + by)


@pytest.fixture
def folder(tmp_path):
    return made_up.write_folder(tmp_path / "in", [1, 2, 3])


def test_corrected_labels_replace_wrong_ones_and_their_verdicts(any_empty, folder):
    for number, by in {1: 6, 2: (55, 0), 3: 2}.items():
        shift(folder, number, by)
    bring(any_empty, folder)
    reviewer = Reviewer(any_empty, "tester")
    reviewer.judge({1: None}, "rejected", "off")
    reviewer.judge({3: None}, "accepted")
    made_up.write_folder(folder, [1, 2, 3])
    result = bring_again(any_empty, folder)
    assert (result["faces"], result["updated"], result["verdicts_reset"]) == (0, 3, 2)
    rows = rows_of(any_empty)
    assert np.allclose([row.points for row in rows], [made_up.face(number).points for number in (1, 2, 3)], atol=0.01)
    assert {row.verdict for row in rows} == {"unreviewed"}
    assert snapshot_ids(any_empty) == {1, 2, 3}


def test_labels_that_were_on_each_others_pictures_are_corrected(empty, folder):
    made_up.write_folder(folder, range(4, 9))
    for number, other in ((1, 2), (2, 1)):
        made_up.write_pts(folder / f"p{number}.pts", made_up.face(other).points)
    bring(empty, folder)
    made_up.write_folder(folder, [1, 2])
    assert bring_again(empty, folder)["updated"] == 2
    assert len(rows_of(empty)) == 8


def test_another_files_face_in_the_same_photo_is_a_second_face(empty, tmp_path):
    left, right = made_up.face(1), made_up.face(2)
    write_whole(tmp_path / "in/both.jpg", encode_image(np.hstack([left.image, right.image])))
    write_table(tmp_path / "in/one.csv", [("both.jpg", left.points, {})])
    write_table(tmp_path / "in/two.csv", [("both.jpg", right.points + np.array([left.image.shape[1], 0]), {})])
    bring(empty, tmp_path / "in/one.csv")
    result = bring_again(empty, tmp_path / "in/two.csv")
    assert (result["images"], result["faces"], result["updated"]) == (0, 1, 0)


def side_by_side(folder, side, wrong=()):
    """A `labels.csv` for the left or the right face of three photos. In `wrong` photos it has the other one."""
    rows = []
    for number in range(3):
        faces = made_up.face(number), made_up.face(number + 3)
        write_whole(folder / f"p{number}.jpg", encode_image(np.hstack([face.image for face in faces])))
        at = side != (number in wrong)
        rows.append((f"p{number}.jpg", faces[at].points + np.array([at * faces[0].image.shape[1], 0]), {}))
    write_table(folder / "labels.csv", rows)
    return folder


@pytest.mark.parametrize("second", ["first", "second"], ids=["saved over it", "in another folder"])
def test_a_file_of_the_same_name_that_marks_other_people_adds_them(empty, tmp_path, second):
    bring(empty, side_by_side(tmp_path / "first", 0))
    result = bring_again(empty, side_by_side(tmp_path / second, 1))
    assert (result["faces"], result["updated"], result["unmatched"]) == (3, 0, 3)


def test_a_file_that_is_mostly_unchanged_corrects_a_label_however_far_off(empty, tmp_path):
    bring(empty, side_by_side(tmp_path / "first", 0, wrong=[1]))
    result = bring_again(empty, side_by_side(tmp_path / "second", 0))
    assert (result["faces"], result["updated"]) == (0, 1)


def test_half_a_pixel_corrects_unreviewed_labels_and_clears_no_verdict(empty, folder):
    for number in (1, 2, 3):
        shift(folder, number, 0.5)
    bring(empty, folder)
    Reviewer(empty, "tester").judge({1: None}, "accepted")
    result = bring_again(empty, made_up.write_folder(folder, [1, 2, 3]))
    assert (result["updated"], result["verdicts_reset"], rows_of(empty)[0].verdict) == (2, 0, "accepted")


def test_a_field_with_any_name_can_be_filtered_on(any_empty, folder):
    (folder / "faces.csv").write_text(
        "file,x0,y0,x1,y1,éclairage\np1.jpg,9,9,99,99,nuit\np2.jpg,9,9,99,99,été", "utf-8"
    )
    bring(any_empty, folder / "faces.csv")
    assert [row.name for row in rows_of(any_empty, fields={"éclairage": "été"})] == ["p2.jpg"]


def test_a_detectors_box_outlives_a_correction_and_replaces_an_outline(empty, folder, tmp_path):
    bring(empty, folder)
    assert all(row.label.box_is_outline for row in rows_of(empty))
    boxes = {f"p{number}.jpg": made_up.detector_box(number).round(1) for number in (1, 2, 3)}
    lines = ["file,x0,y0,x1,y1", *(",".join(map(str, (name, *box))) for name, box in boxes.items())]
    (tmp_path / "b.csv").write_text("\n".join(lines))
    assert bring_again(empty, folder, boxes=str(tmp_path / "b.csv"))["updated"] == 3
    shift(folder, 1, 1)
    assert bring_again(empty, folder)["updated"] == 1
    for name, row in by_name(empty).items():
        assert np.allclose(row.box, boxes[name]) and not row.label.box_is_outline


def test_scheme_domain_and_subject_are_applied_and_then_stand(empty, folder):
    bring(empty, folder)
    result = bring_again(empty, folder, scheme="aflw2000", domain="low light", subject="ann")
    assert (result["updated"], result["corrected"]) == (3, 3)
    shift(folder, 2, 1)
    bring(empty, folder)
    assert {(row.scheme, row.domain, row.subject) for row in rows_of(empty)} == {("aflw2000", "low light", "ann")}


def test_an_import_says_that_it_moves_photos_to_test_and_never_moves_them_back(empty, folder):
    bring(empty, folder)
    result = bring_again(empty, folder, split="test")
    assert result["moved"] == 3
    assert bring(empty, folder, split="train")["stay_held_out"] == 3
    assert set(sides(empty).values()) == {"test"}
    split_photos(empty, SplitRequest("d", to="train", images=["p2.jpg"]))
    assert sides(empty) == {"p1.jpg": "test", "p2.jpg": "train", "p3.jpg": "test"}


def test_a_persons_edit_outlives_an_import_and_its_undoing(any_empty, folder):
    bring(any_empty, folder)
    face = rows_of(any_empty)[0]
    Reviewer(any_empty, "tester").edit(face.id, face.annotation_id, (face.points + 3).tolist(), face.box)
    shift(folder, 1, 1)
    result = bring(any_empty, folder)
    assert (result["kept"], result["updated"]) == (1, 0)
    assert count(any_empty, Annotation, Annotation.face_id == face.id) == 3
    with pytest.raises(CuratorError, match="first undo the later change"):
        undoing.undo(any_empty, 1)
    undoing.undo(any_empty)
    undone = undoing.undo(any_empty)
    assert (undone["photos_removed"], undone["kept"]) == (2, 1)
    assert np.allclose(current(any_empty, face).points, face.points + 3)
    with pytest.raises(CuratorError, match="no import or split to undo"):
        undoing.undo(any_empty)


def test_a_verdict_given_after_an_import_keeps_its_label_through_an_undo(empty, folder):
    bring(empty, folder)
    shift(folder, 1, 2)
    bring(empty, folder)
    Reviewer(empty, "tester").judge({1: None}, "accepted")
    seen = state(empty)
    assert undoing.undo(empty)["kept"] == 1
    assert state(empty) == seen


def test_points_come_to_bare_boxes_and_go_again(empty, folder, tmp_path):
    bare = made_up.write_folder(tmp_path / "bare", [1, 2, 3], labelled=False)
    (tmp_path / "b.csv").write_text("file,x0,y0,x1,y1\np1.jpg," + ",".join(map(str, made_up.detector_box(1))))
    bring(empty, bare, boxes=str(tmp_path / "b.csv"))
    result = bring_again(empty, folder)
    assert (result["images"], result["faces"], result["updated"]) == (0, 2, 1)
    assert np.allclose(by_name(empty)["p1.jpg"].box, made_up.detector_box(1))


def test_a_stopped_import_and_its_second_run_are_undone_together(empty, folder, monkeypatch):
    def stop(done, message):
        if message == "Importing photos":
            raise KeyboardInterrupt

    monkeypatch.setattr(importing, "_BATCH", 2)
    with pytest.raises(KeyboardInterrupt):
        importing.import_dataset(empty, ImportRequest(str(folder), "d"), stop)
    assert bring(empty, folder)["images"] == 1
    stored = [row.image.path for row in rows_of(empty)]
    assert undoing.undo(empty)["photos_removed"] == 3
    assert count(empty, Dataset) == count(empty, Image) == 0
    assert not any(path.exists() for path in stored) and len(list(folder.iterdir())) == 6


def test_a_datasets_name_domain_and_terms_can_be_corrected(empty, folder, tmp_path):
    bring(empty, folder, terms="mine")
    bring(empty, write_people(tmp_path / "other", {4: "ann"}), "other")
    assert correcting.details(empty)["d"].terms == "mine"
    for wrong in ({"name": "other"}, {"name": " "}, {"domain": ""}):
        with pytest.raises(CuratorError, match=r"already a dataset|printable name"):
            correcting.correct_dataset(empty, "d", terms="lost with the refusal", **wrong)
    assert correcting.details(empty)["d"].terms == "mine"
    change = correcting.correct_dataset(empty, "d", "night", "low light", "CC BY 4.0")["change"]
    assert {row.domain for row in rows_of(empty, "night")} == {"low light"}
    assert correcting.details(empty)["night"].terms == "CC BY 4.0"
    undoing.undo(empty, change)
    assert {row.domain for row in rows_of(empty)} == {"general"}


def test_a_picture_under_two_names_is_one_photo_on_its_more_held_out_side(empty, tmp_path):
    made_up.write_folder(tmp_path / "in/train", [1])
    shutil.copytree(tmp_path / "in/train", tmp_path / "in/test")
    assert bring(empty, tmp_path / "in")["faces"] == 1
    assert list(sides(empty).values()) == ["test"]


def test_an_undo_brings_back_the_terms_unless_they_were_corrected_since(empty, tmp_path):
    def replace_terms():
        return bring(empty, tmp_path / "in", terms="CC0")["change"]

    bring(empty, write_people(tmp_path / "in", {1: "ann"}), terms="research only")
    replace_terms()
    assert undoing.undo(empty)["dataset_restored"] == ["terms"]
    assert correcting.details(empty)["d"].terms == "research only"
    change = replace_terms()
    correcting.correct_dataset(empty, "d", terms="CC BY")
    assert undoing.undo(empty, change)["dataset_restored"] == []
    assert correcting.details(empty)["d"].terms == "CC BY"
