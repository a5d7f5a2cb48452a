"""Labelling a workspace: what is stored, and what is never replaced."""

import cv2
import numpy as np
import pytest

from curator_app.workflows.datasets.import_request import ImportRequest
from curator_app.workflows.datasets.importing import import_dataset
from curator_app.workflows.datasets.schemes import schemes_of
from curator_app.workflows.labels.labelling import LabelRequest, label
from curator_app.workflows.labels.reviewing import Reviewer
from curator_app.workflows.labels.teacher_fitting import rule_for, teaching_rows
from db.tables.faces import Face
from db.tables.reviews import Opinion
from labeling.completion import complete, completed_scheme
from labeling.teacher import Teacher
from landmarks.errors import CuratorError
from landmarks.geometry import present
from landmarks.images import encode_image
from landmarks.label import Label
from landmarks.schemes import IBUG, Scheme, Schemes
from tests import made_up
from tests.helpers import count, rows_of
from tests.teachers.helpers import import_scenes

FAR_SIDE = np.array(["left" in name for name in IBUG.points])


@pytest.fixture
def photos(empty, tmp_path):
    import_dataset(
        empty, ImportRequest(str(made_up.write_folder(tmp_path / "photos", range(4), labelled=False)), "own")
    )
    return empty


@pytest.fixture
def sees_profiles(monkeypatch):
    """The teacher takes the left side of every face to be out of sight."""
    look = Teacher.look

    def turned(self, *arguments, **options):
        looks = look(self, *arguments, **options)
        looks.hidden_logit[:] = np.where(FAR_SIDE, 5, -5)
        return looks

    monkeypatch.setattr(Teacher, "look", turned)


def in_scheme(number, scheme):
    """A made-up face's label, with a place near the nose for each point that the 68 lack."""
    points = IBUG.convert(made_up.face(number).points, scheme)
    spare = made_up.face(number).points[30] + np.random.default_rng(number).normal(0, 9, points.shape)
    return np.where(present(points)[:, None], points, spare).astype(np.float32)


def import_in(workspace, folder, scheme, number):
    made_up.write_face(folder / "face.jpg", number, labelled=False)
    made_up.write_pts(folder / "face.pts", in_scheme(number, scheme))
    import_dataset(workspace, ImportRequest(str(folder), scheme.name, split="train", scheme=scheme.name))
    return rows_of(workspace, scheme.name)[0]


def test_a_label_records_its_origin_and_its_hidden_points_and_is_kept_as_an_opinion(photos, sees_profiles):
    assert label(photos, LabelRequest()).items() >= {"photos": 4, "faces": 4, "scheme": "300w"}.items()
    for row in rows_of(photos):
        assert (row.made_by, row.by_people.any(), row.label.box_is_outline) == ("teacher", False, True)
        assert np.array_equal(present(row.points), ~FAR_SIDE)
        assert present(row.label.places).all()
    assert count(photos, Opinion) == count(photos, Face, Face.ranked != "") == 4
    assert label(photos, LabelRequest())["faces"] == 0


def test_given_boxes_are_labelled_and_stay(empty, tmp_path):
    import_scenes(empty, tmp_path / "scenes")
    boxes = [row.box for row in rows_of(empty)]
    assert label(empty, LabelRequest())["faces"] == 4
    assert np.array_equal([row.box for row in rows_of(empty)], boxes)
    assert not any(row.label.box_is_outline for row in rows_of(empty))


def test_labelling_again_never_replaces_a_persons_work(photos):
    label(photos, LabelRequest())
    me = Reviewer(photos, "ann")
    edited, accepted, rejected, other = rows_of(photos)
    me.edit(edited.id, edited.annotation_id, (made_up.face(0).points + 1).tolist(), edited.box)
    me.judge({accepted.id: None}, "accepted")
    me.judge({rejected.id: None}, "rejected")
    before = {row.id: row.annotation_id for row in rows_of(photos)}
    assert label(photos, LabelRequest(again=True))["faces"] == 1
    assert [row.id for row in rows_of(photos) if row.annotation_id != before[row.id]] == [other.id]


def test_a_face_on_its_side_is_labelled_again_on_its_side(empty, tmp_path):
    (tmp_path / "side").mkdir()
    (tmp_path / "side/a.png").write_bytes(
        encode_image(cv2.rotate(made_up.face(3).image, cv2.ROTATE_90_CLOCKWISE), ".png")
    )
    import_dataset(empty, ImportRequest(str(tmp_path / "side"), "side"))
    label(empty, LabelRequest())
    (first,) = rows_of(empty)
    assert label(empty, LabelRequest(again=True))["faces"] == 1
    assert np.nanmean(np.abs(rows_of(empty)[0].points - first.points)) < 2


def test_completing_only_adds_points(empty, tmp_path):
    aflw, wflw = Schemes()["aflw21"], Schemes()["wflw"]
    partial = import_in(empty, tmp_path / "aflw", aflw, 1)
    whole = import_in(empty, tmp_path / "wflw", wflw, 2)
    assert label(empty, LabelRequest(complete=True))["completed"] == 1
    assert rows_of(empty, "wflw")[0].annotation_id == whole.annotation_id

    (row,) = rows_of(empty, "aflw21")
    scheme = schemes_of(empty)[row.scheme]
    assert np.array_equal(scheme.convert(row.points, aflw), partial.points)
    assert {scheme.points[index] for index in np.flatnonzero(row.by_people)} == set(aflw.points)
    assert np.nanmean(np.linalg.norm(scheme.convert(row.points, IBUG) - made_up.face(1).points, axis=1)) < 3
    assert (row.made_by, row.label.box_is_outline) == ("teacher", partial.label.box_is_outline)
    assert label(empty, LabelRequest(complete=True, again=True, teacher="teacher"))["faces"] == 0


def test_a_completed_label_is_still_peoples_work(empty, tmp_path):
    aflw = Schemes()["aflw21"]
    partial = import_in(empty, tmp_path / "aflw", aflw, 1)
    assert label(empty, LabelRequest(complete=True))["completed"] == 1
    assert [row.id for row in teaching_rows(empty, rule_for(empty, aflw))] == [partial.id]
    theirs = import_dataset(empty, ImportRequest(str(tmp_path / "aflw"), "theirs", scheme=aflw.name, made_by="rival"))
    assert (theirs["faces"], theirs["predictions"]) == (0, 1)


@pytest.mark.parametrize("own", [*Schemes().values(), Scheme.numbered("plain", 12)], ids=lambda scheme: scheme.name)
def test_no_scheme_loses_a_point_by_completion(own):
    scheme = completed_scheme(own, IBUG)
    assert scheme is None or set(scheme.points) >= {*own.points, *IBUG.points}
    if len(own) > len(IBUG) or own.plain:
        assert scheme is None


def test_gaps_in_plain_view_are_filled_and_points_that_people_hid_are_not(teacher, request):
    face, box = made_up.face(1), np.array(made_up.detector_box(1))
    gaps = np.isin(np.arange(68), [36, 37, 57])
    points = np.where(gaps[:, None], np.nan, face.points)
    done = complete(teacher, face.image, Label.of(points, box=box), IBUG)
    assert present(done.label.points).all() and np.array_equal(done.label.by_people, ~gaps)
    assert np.array_equal(done.label.points[~gaps], face.points[~gaps])
    request.getfixturevalue("sees_profiles")
    assert complete(teacher, face.image, Label.of(points, box=box), IBUG) is None


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"datasets": ["typo"]}, "no dataset 'typo'"),
        ({"teacher": "student"}, "not a teacher"),
        ({"detector": "teacher"}, "not a .*detector"),
        ({"detector": "missing.onnx"}, "no detector file"),
        ({"min_face": 3}, "at least 12"),
    ],
)
def test_a_wrong_request_is_refused_and_changes_nothing(photos, options, words):
    with pytest.raises(CuratorError, match=words):
        label(photos, LabelRequest(**options))
    assert rows_of(photos) == []
