"""Scoring labels for review."""

import numpy as np
import pytest

from curator_app.workflows.datasets.import_request import ImportRequest
from curator_app.workflows.datasets.importing import import_dataset
from curator_app.workflows.labels import face_views, overlays, ranking, reviewing
from curator_app.workflows.labels.ranking import RankRequest
from curator_app.workflows.labels.reviewing import Reviewer
from db.faces import FaceFilter
from db.labels import new_face
from db.tables.faces import Photo
from labeling.teacher import Teacher
from landmarks.files import write_whole
from landmarks.images import encode_image
from landmarks.schemes import IBUG
from tests import made_up
from tests.helpers import in_process, rows_of


@pytest.fixture
def planted(empty, tmp_path):
    """Twelve faces, of which the last has its jaw backwards."""
    folder = made_up.write_folder(tmp_path / "faces", range(10, 22))
    made_up.write_pts(folder / "p21.pts", made_up.face(21).points[np.r_[16:-1:-1, 17:68]])
    import_dataset(empty, ImportRequest(str(folder), "planted", read_as="as-is"))
    return empty


def test_outliers_come_worst_first_and_a_waiting_session_takes_them_up(planted):
    assert reviewing.start_session(planted, "early", FaceFilter(), "most to learn from", 3)["unscored"] == 3
    reviewing.start_session(planted, "worst", FaceFilter(ids=list(range(1, 13))), "least trusted", 3)
    rows_of(planted)[0].image.path.unlink()
    assert {face["score"] for face in face_views.describe(planted, range(1, 13))["faces"]} == {None}

    assert ranking.rank(planted, RankRequest())["scored"] == 12
    worst = ranking.outliers(planted, ["planted"])
    assert {row["image"]: row["reason"] for row in worst if row["score"] > 0.5} == {
        "p10.jpg": "its picture cannot be read",
        "p21.jpg": "the points of the jaw run backwards",
    }
    dealt = face_views.deal(planted, reviewing.find_session(planted, "worst").id, "ann")
    assert dealt["held"] == [row["face"] for row in worst[:3]]
    assert (dealt["summary"]["unscored"], round(dealt["summary"]["wrong_left"])) == (0, 2)
    assert ranking.rank(planted, RankRequest(new_only=True))["scored"] == 0


def test_what_labelling_saw_serves_ranking_edits_and_the_overlay(workspace, monkeypatch):
    monkeypatch.delattr(Teacher, "look")
    face = rows_of(workspace, "dark")[0]
    assert face_views.count_unscored(workspace, FaceFilter(["dark"])) == 0
    Reviewer(workspace, "ann").edit(face.id, None, face.points[IBUG.mirror], face.box)
    assert ranking.rank(workspace, RankRequest(["dark"]))["scored"] == 30
    assert (face.id, "left and right are swapped") in [
        (row["face"], row["reason"]) for row in ranking.outliers(workspace, ["dark"], limit=2)
    ]
    assert np.allclose(overlays.overlay(workspace, face.id, "teacher")["runs"][0], face.points[:17])


def test_a_right_label_of_a_face_on_its_side_does_not_stand_out(empty, tmp_path):
    face = made_up.face(10)
    write_whole(tmp_path / "faces/side.png", encode_image(np.ascontiguousarray(np.rot90(face.image)), ".png"))
    made_up.write_pts(tmp_path / "faces/side.pts", face.points[:, ::-1] * [1, -1] + [0, len(face.image) - 1])
    import_dataset(empty, ImportRequest(str(tmp_path / "faces"), "side", read_as="as-is"))
    ranking.rank(empty, RankRequest())
    assert ranking.outliers(empty, None)[0]["reason"] == "nothing stands out"


def test_a_teacher_of_another_scheme_ranks_overlays_adds_and_fits(empty, tmp_path):
    import_dataset(empty, ImportRequest(str(made_up.write_folder(tmp_path / "bare", [10, 11], labelled=False)), "bare"))
    in_process(empty.root, "scheme", "new", "gaze", "--add", "left_pupil", "--add", "right_pupil")
    in_process(empty.root, "scheme", "use", "gaze")
    me = Reviewer(empty, "ann")
    me.add_face(1, made_up.detector_box(10))
    with empty.write() as session:
        session.add(new_face(session.get(Photo, 2), made_up.detector_box(11)))
    added, unlabelled = face_views.describe(empty, [1, 2])["faces"]
    assert (added["scheme"], unlabelled["scheme"], unlabelled["points"]) == ("gaze", "gaze", [None] * 70)
    assert len({tuple(place) for place in unlabelled["ghosts"]}) == 70

    points = np.array(added["points"])
    pinned = np.full_like(points, np.nan)
    pinned[68] = points[68] = points[68] + [0, 90]
    assert face_views.refit(empty, "gaze", added["points"], pinned)[68] == pytest.approx(points[68])
    me.edit(1, None, points, added["box"])
    ranking.rank(empty, RankRequest())
    (found,) = ranking.outliers(empty, None)
    assert found["points"] == [68] and found["reason"].startswith("the teacher puts left pupil")
    drawn = {tuple(point) for run in overlays.overlay(empty, 1, "teacher")["runs"] for point in run}
    assert len(drawn) == 70


def test_a_scheme_that_no_teacher_knows_is_judged_by_unseen_students(empty, tmp_path, monkeypatch):
    monkeypatch.setattr(ranking, "_QUICK_STUDENT", {"views": 200, "samples": 2000, "stages": 3, "trees": 50})
    numbers = range(10, 50)
    folder = made_up.write_folder(tmp_path / "faces", numbers, labelled=False)
    labels = {number: made_up.face(number).points[[0, 8, 16, 30, 36, 45, 57]] for number in numbers}
    labels[49][3] += [45, 0]
    lines = [",".join([f"p{number}.jpg", *map(str, points.ravel())]) for number, points in labels.items()]
    (folder / "labels.csv").write_text("\n".join(lines))
    import_dataset(empty, ImportRequest(str(folder / "labels.csv"), "seven", read_as="as-is"))
    ranking.rank(empty, RankRequest())
    worst = ranking.outliers(empty, None)[0]
    assert (worst["image"], worst["points"]) == ("p49.jpg", [3])
