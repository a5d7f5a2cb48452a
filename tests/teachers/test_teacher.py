"""The shipped teacher on given boxes: its points, hidden points, confidence and file."""

import multiprocessing
import sys

import cv2
import numpy as np
import pytest
import torch

from labeling import load_teacher
from labeling.confidence import Calibration, threshold_from_outcomes
from labeling.tags import light_tags
from landmarks.geometry import bounding_box, box_size, present
from landmarks.mean_face import mean_face
from landmarks.pose import Pose, default_camera, face_box, is_extreme_pitch, pose_columns
from landmarks.schemes import IBUG
from tests import made_up
from training import model_file

FACE, BOX = made_up.face(1), made_up.detector_box(1)


def test_a_clear_face_is_labelled_and_trusted_and_a_bad_box_is_not(teacher):
    label = teacher.predict(FACE.image, BOX)
    assert np.linalg.norm(label.points - FACE.points, axis=1).mean() < 0.035 * box_size(label.box)
    assert label.hidden.shape == (68,) and label.hidden.dtype == bool and label.hidden.sum() < 5
    assert label.confidence > teacher.calibration.threshold
    assert teacher.predict(FACE.image, (0, 0, 30, 30)).confidence < 0.5
    assert label.uncertainty[:17].mean() > label.uncertainty[36:48].mean()


def test_a_nearly_black_face_is_not_trusted(teacher):
    (label,) = teacher.predict_batch([FACE.image // 60], [BOX], best=False)
    assert label.confidence < 0.1


def test_real_profiles_are_trusted_and_their_far_side_is_hidden(teacher, data):
    from benchmarks.labelled_sets import aflw_crops

    faces = aflw_crops("validation")
    faces = faces.take(np.flatnonzero(present(faces.points).sum(1) < 45)[:10])
    labels = teacher.predict_batch(list(map(faces.image, range(10))), faces.boxes, best=False)
    assert np.mean([label.hidden for label in labels] == ~present(faces.points)) > 0.9
    assert np.median([label.confidence for label in labels]) > teacher.calibration.threshold


def test_a_teacher_from_before_hidden_points_loads_with_its_own_confidence(teacher, tmp_path, monkeypatch):
    file = teacher.to_file()
    file.arrays = {name: array for name, array in file.arrays.items() if ".hidden." not in name}
    file.info["calibration"] = {"weights": [-3.0, -2.0, 0.5], "bias": -19, "threshold": 0.5, "spread_scale": 1.4}
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "FORMAT_VERSION", 1)
        model_file.write_model(tmp_path / "old.lcm", file)
    (label,) = load_teacher(tmp_path / "old.lcm").predict_batch([FACE.image], [BOX], best=False)
    seen = label.evidence
    odds = -3 * seen["spread_per_eyes"] - 2 * seen["disagreement_per_eyes"] + 0.5 * seen["face_logit"] - 19
    assert label.confidence == pytest.approx(1 / (1 + np.exp(-odds)))
    assert not label.hidden.any()
    assert np.allclose(label.points, teacher.predict_batch([FACE.image], [BOX], best=False)[0].points, atol=1e-3)


def test_the_second_stage_uses_the_heatmap_and_the_feature_image():
    teacher = load_teacher()
    canvas = torch.tensor(teacher.cut(FACE.image, teacher.frame_of_box(np.array(BOX))).canvas)[None, None].float()
    results = [teacher.network.eval()(canvas)[1].points]
    for channel in (0, 1):
        teacher.network.trunks[1].hints.weight.data[:, channel] = 0
        results.append(teacher.network(canvas)[1].points)
        assert not torch.equal(results[-1], results[-2])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks by default")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_teacher_that_has_run_on_several_threads_answers_in_a_forked_process(teacher):
    def points():
        return teacher.predict_batch([FACE.image], [BOX], best=False)[0].points

    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        expected = points()
        forking = multiprocessing.get_context("fork")
        answers = forking.Queue()
        forking.Process(target=lambda: answers.put(points()), daemon=True).start()
        assert np.allclose(answers.get(timeout=60), expected, atol=0.1)
    finally:
        torch.set_num_threads(threads)


def test_the_threshold_goes_by_outcomes_and_easy_faces_do_not_lower_it():
    rng = np.random.default_rng(0)
    confidences = np.r_[rng.uniform(0.5, 1, 4000), np.full(50_000, 0.999)]
    good = rng.random(len(confidences)) < np.where(confidences > 0.8, 0.99, 0.6)
    assert threshold_from_outcomes(confidences, good) == pytest.approx(0.8, abs=0.02)
    assert threshold_from_outcomes(confidences, rng.random(len(confidences)) < 0.6) == 1
    assert Calibration.fit([{"spread": 1.0}] * 3, np.ones(3, bool)).threshold == 1


@pytest.mark.parametrize(("right", "down"), [(0, 0), (0, -3.5), (4, 3)])
def test_a_face_that_looks_at_the_camera_is_frontal_anywhere_in_the_picture(right, down):
    ray = np.array([right, down, 9.0])
    axis = np.cross([0, 0, 1], ray / np.linalg.norm(ray))
    aimed = cv2.Rodrigues(axis * np.arccos(9 / np.linalg.norm(ray)) / max(np.linalg.norm(axis), 1e-9))[0]
    seen = ((mean_face() * [1, -1, -1]) @ aimed.T + ray) @ default_camera(640, 640).T
    columns = pose_columns(seen[:, :2] / seen[:, 2:], IBUG, (640, 640))
    assert np.allclose([columns["yaw"], columns["pitch"], columns["roll"]], 0, atol=0.5)
    assert not columns["extreme_pitch"]


def test_a_nod_is_extreme_on_a_frontal_face_and_counts_less_on_a_profile():
    points = Pose(10, -30, 0, (0, 0, 9)).project(mean_face(), default_camera(640, 480))
    columns = pose_columns(points, IBUG, (640, 480))
    assert columns["extreme_pitch"] and columns["pitch"] == pytest.approx(-30, abs=0.5)
    assert not is_extreme_pitch(75, -30)


def test_a_profiles_box_is_its_outline():
    points = Pose(75, 0, 0, (0, 0, 9)).project(mean_face(), default_camera(640, 480))
    points[["left" in name for name in IBUG.points]] = np.nan
    assert np.allclose(face_box(points, IBUG), bounding_box(points))


def test_light_tags():
    box = np.array([60, 60, 140, 140])
    image = np.full((200, 200), 20, np.uint8)
    assert light_tags(image, box) == {"low_light": True, "back_light": False}
    assert light_tags(image + 100, box) == {"low_light": False, "back_light": False}
    before_a_window = np.pad(image[50:150, 50:150], 50, constant_values=230)
    assert light_tags(before_a_window, box) == {"low_light": False, "back_light": True}
