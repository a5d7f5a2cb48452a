"""A face's pose, opennesses and hidden points, on projections of the mean face whose truth is known."""

import numpy as np
import pytest

from labeling import load_pipeline
from labeling.pipeline.face_landmarks import Face, Landmarker
from landmarks.mean_face import mean_face
from landmarks.pose import Pose, default_camera
from landmarks.schemes import IBUG, Schemes
from tests import made_up
from training import load_student
from training.export.onnx_signals import signals_graph
from training.export.onnx_smoother import smoother_graph

PICTURE = np.zeros((480, 640, 1), np.uint8)
UPPER_LIDS, LOWER_LIDS, LOWER_LIP = [37, 38, 43, 44], [41, 40, 47, 46], [65, 66, 67]


class Reader(Landmarker):
    def __init__(self, scheme=IBUG, mean_face=True, hidden_points=False):
        super().__init__(smoother_graph(scheme), signals_graph(scheme, mean_face, hidden_points))
        self.scheme = scheme

    def fit(self, image, box, roll):
        raise NotImplementedError

    def read(self, angles=(0, 0, 0), position=(0, 0, 10), shape=None, hidden=None, focal=None):
        camera = default_camera(640, 480, focal)
        points = Pose(*angles, position).project(mean_face() if shape is None else shape, camera)
        points = np.nan_to_num(IBUG.convert(points, self.scheme), nan=240).astype(np.float32)
        return self.with_signals(Face(points, np.zeros(4), 0, 1, hidden=hidden), PICTURE, focal)


@pytest.fixture(scope="module")
def reader():
    return Reader()


def acting(shut=0.0, gape=0.0):
    shape = mean_face().copy()
    shape[UPPER_LIDS] += shut * (shape[LOWER_LIDS] - shape[UPPER_LIDS])
    shape[LOWER_LIP, 1] -= gape
    return shape


def test_any_pose_anywhere_in_the_picture_is_recovered(reader):
    rng = np.random.default_rng(0)
    for _ in range(200):
        angles = rng.uniform(-1, 1, 3) * [60, 35, 179]
        position = rng.uniform(6, 30) * np.array([*rng.uniform(-0.25, 0.25, 2), 1])
        face = reader.read(angles, position, focal=rng.choice([None, 400, 1500]))
        assert np.abs((face.pose - angles + 180) % 360 - 180).max() < 1.5
        assert np.linalg.norm(face.position - position) < 0.02 * position[2]


def test_opennesses_run_from_0_to_about_1_and_hold_as_the_head_turns(reader):
    frontal = reader.read(shape=acting(gape=0.45))
    usual = [*frontal.eye_openness, frontal.mouth_openness]
    assert usual == pytest.approx([1, 1, 1], abs=0.15)
    for angles in [(40, 0, 0), (-40, 0, 70), (0, 25, 0), (20, -25, 180)]:
        wide = reader.read(angles, shape=acting(gape=0.45))
        tolerance = 0.18 if angles[1] else 0.05  # a nod brings the mouth nearer
        assert [*wide.eye_openness, wide.mouth_openness] == pytest.approx(usual, rel=tolerance)
        shut = reader.read(angles, shape=acting(shut=1, gape=-0.08))
        assert [*shut.eye_openness, shut.mouth_openness] == pytest.approx([0, 0, 0], abs=0.05)


def test_a_profile_hides_its_far_side_and_that_eye_has_no_openness(reader):
    assert not reader.read((15, 20, 90)).hidden.any()
    for yaw, far, near in [(70, "left", "right"), (-70, "right", "left")]:
        face = reader.read((yaw, 0, 0))
        assert face.hidden[IBUG.parts[f"{far}_eye"]].all()
        assert not any(hidden for name, hidden in zip(IBUG.points, face.hidden, strict=True) if far not in name)
        assert np.isnan(getattr(face.eye_openness, far))
        assert getattr(face.eye_openness, near) > 0.5


def test_a_networks_hidden_points_stand_in_for_the_poses():
    hidden = np.isin(np.arange(68), IBUG.parts["right_eye"])
    face = Reader(hidden_points=True).read((70, 0, 0), hidden=hidden)
    assert (face.hidden == hidden).all()
    assert np.isnan(face.eye_openness).tolist() == [False, True]


@pytest.mark.parametrize(
    ("scheme", "known"),
    [
        (Schemes()["five"], {"pose", "hidden"}),
        (Schemes()["wflw"], {"pose", "hidden", "eye_openness", "mouth_openness"}),
        (Schemes()["cofw"], {"pose", "hidden", "eye_openness", "mouth_openness"}),
        (IBUG.subset(range(36, 48)), {"eye_openness"}),
        (IBUG.subset(range(48, 68)), {"mouth_openness"}),
        (IBUG.numbered("plain", 9), set()),
    ],
)
def test_a_signal_is_none_where_the_scheme_lacks_its_points(scheme, known):
    face = Reader(scheme).read()
    signals = ("pose", "hidden", "eye_openness", "mouth_openness")
    assert {name for name in signals if getattr(face, name) is not None} == known


def test_one_eye_without_a_nose_is_measured_by_its_width(reader):
    left, right = Reader(IBUG.subset(range(36, 42))).read().eye_openness
    assert left == pytest.approx(reader.read().eye_openness.left, abs=0.15)
    assert np.isnan(right)


def test_a_student_trained_without_the_mean_face_ships_without_it(tmp_path):
    student = load_student("student-cnn")
    student.info["mean_face"] = False
    student.save(tmp_path / "own.lcm")
    (face,) = load_pipeline(tmp_path / "own.lcm").detect(made_up.face(1).image)
    assert (face.pose, face.position, face.hidden.shape) == (None, None, (68,))
    assert min(face.eye_openness) > 0.4


def test_points_that_have_fallen_together_give_finite_signals(reader):
    face = reader.with_signals(Face(np.full((68, 2), 7, np.float32), np.zeros(4), 0, 0), PICTURE)
    assert np.isfinite([*face.pose, *face.position, face.mouth_openness]).all()
