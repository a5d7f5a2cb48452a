"""`load_pipeline`: finding, verifying, following and smoothing faces."""

import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from labeling import load_pipeline
from labeling.detector import detector_file, network_graph
from labeling.pipeline.face_landmarks import SEARCH_EVERY, Face, FaceLandmarks, OnnxStudent, open_graph
from labeling.pipeline.plugging import StudentLandmarker
from landmarks.errors import CuratorError
from landmarks.geometry import transform
from landmarks.images import read_image, to_grey
from tests import made_up
from tests.pipeline import acting
from tests.pipeline.conftest import miss, scene
from training import load_student
from training.cascade.model import CascadeStudent
from training.export import export_student
from training.model_file import read_model
from training.stability import jitter

FACE = made_up.face(1)


@pytest.fixture(scope="module")
def shared_pipeline():
    return load_pipeline()


@pytest.fixture
def pipeline(shared_pipeline):
    shared_pipeline.reset()
    return shared_pipeline


def test_a_photo_gives_its_faces_in_any_layout_of_pixels(pipeline):
    photo = scene((1, 0), (2, 280))
    truths = [FACE.points, made_up.face(2).points + np.array([280, 0])]
    for pixels in (photo, to_grey(photo), np.dstack([photo, photo[..., 0]]), np.asfortranarray(photo)):
        faces = sorted(pipeline.detect(pixels), key=lambda face: face.box[0])
        assert max(miss(face.points, truth) for face, truth in zip(faces, truths, strict=True)) < 4
        assert min(face.confidence for face in faces) > 0.5


@pytest.mark.parametrize("degrees", [35, 90, 180, 270])
def test_a_rolled_face_gets_its_own_points(pipeline, degrees):
    rolled = cv2.getRotationMatrix2D((95.5, 95.5), degrees, 1)
    photo = cv2.warpAffine(FACE.image, rolled, (230, 192), borderMode=cv2.BORDER_REPLICATE)
    for (face,) in (pipeline.detect(photo), pipeline.track(photo), pipeline.track(photo)):
        assert miss(face.points, transform(rolled, FACE.points)) < 4


@given(st.integers(1, 70), st.integers(1, 70), st.sampled_from([1, 3, 4]), st.sampled_from([0, 255]))
def test_black_or_noise_of_any_size_holds_no_face(shared_pipeline, height, width, channels, brightest):
    picture = np.random.default_rng(0).integers(0, brightest + 1, (height, width, channels), np.uint8)
    assert shared_pipeline.detect(picture) == []


def test_bad_input_is_named(pipeline, tmp_path):
    with pytest.raises(ValueError, match="uint8 array, not float64"):
        pipeline.detect(np.zeros((9, 9)))
    with pytest.raises(ValueError, match=r"not \(3, 9, 9\)"):
        pipeline.track(np.zeros((3, 9, 9), np.uint8))
    (junk := tmp_path / "other/junk.onnx").parent.mkdir()
    junk.write_text("no graph")
    (empty := junk.with_name("empty.onnx")).touch()
    for options, words in [
        ({"smoothing": -1}, "smoothing"),
        ({"min_face": 0}, "min_face"),
        ({"focal": 0}, "focal"),
        ({"detector": tmp_path}, "no detector"),
        ({"detector": junk}, "not a YuNet"),
        ({"detector": empty}, "not a YuNet"),
    ]:
        with pytest.raises(CuratorError, match=words):
            load_pipeline(**options)


def test_the_smallest_face_wanted_sets_what_is_searched():
    small = cv2.resize(scene((1, 0)), None, fx=0.4, fy=0.4, interpolation=cv2.INTER_AREA)
    assert [len(load_pipeline(min_face=size).detect(small)) for size in (30, 150)] == [1, 0]


def test_it_imports_no_torch():
    script = (
        "import sys, numpy, labeling; labeling.load_pipeline().track(numpy.zeros((64, 64), 'uint8'));"
        "print([name for name in ('torch', 'streamlit', 'sqlalchemy') if name in sys.modules])"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"


def test_the_detectors_graph_is_its_network():
    import torch

    from labeling.networks.finder import Finder, local_contrast
    from training.networks.fitting import load_weights

    network = Finder().eval()
    load_weights(network, read_model(detector_file(None)).arrays)
    grey = cv2.resize(to_grey(scene((1, 0), (2, 280))), (173, 91), interpolation=cv2.INTER_AREA)
    expected = network(torch.from_numpy(local_contrast(grey))[None, None])[0, 0].sigmoid().detach().numpy()
    graph = open_graph(network_graph(detector_file(None)))
    (maps,) = graph.run(None, {"log_grey": np.log(grey[None, None] + np.float32(6))})
    assert expected.max() > 0.9
    assert np.abs(expit(maps[0, 0]) - expected).max() < 0.05  # the two treat the picture's edge differently


@pytest.mark.parametrize("starts", [1, 3])
def test_the_students_graph_answers_as_its_kernels_do(tmp_path, starts):
    shipped = load_student()
    student = CascadeStudent(replace(shipped.settings, starts=starts), shipped.scheme, shipped.arrays, {})
    export_student(student, "onnx", tmp_path)
    graph, kernels = OnnxStudent(tmp_path), StudentLandmarker(student)
    rng = np.random.default_rng(0)
    same = []
    for number in range(30):  # small and large, grey and colour, rolled, and hanging over the edge
        scale = rng.choice([0.5, 1, 2.5])
        image = cv2.resize(made_up.face(number % 6).image, None, fx=scale, fy=scale)[..., : rng.choice([1, 3])].copy()
        box = made_up.detector_box(number % 6) * scale + rng.normal(0, 8 * scale, 4)
        roll = rng.choice([0, 11.5, -170])
        ours, theirs = graph.fit(image, box, roll), kernels.fit(image, box, roll)
        fields = ("points", "box", "roll", "confidence")
        same.append(all(np.allclose(getattr(ours, name), getattr(theirs, name), atol=0.01) for name in fields))
    assert sum(same) >= 24  # now and then a last digit puts one sample on the next pixel, and a tree on another path


def test_a_student_with_no_confidence_still_finds_and_loses_faces(tmp_path):
    shipped = load_student()
    arrays = {name: array for name, array in shipped.arrays.items() if name != "confidence"}
    CascadeStudent(shipped.settings, shipped.scheme, arrays, {}).save(tmp_path / "old.lcm")
    pipeline = load_pipeline(tmp_path / "old.lcm")
    assert max(miss(pipeline.track(FACE.image)[0].points, FACE.points) for _ in range(3)) < 4
    assert pipeline.track(FACE.image * 0) == []


def test_a_still_face_is_far_steadier_than_with_smoothing_off():
    frames = [frame for frame, _ in acting.acted(FACE.image, FACE.points, [0] * 50)]
    raw, smoothed = (
        jitter(np.array([pipeline.track(frame)[0].points for frame in frames])[10:])
        for pipeline in (load_pipeline(smoothing=0), load_pipeline())
    )
    assert smoothed < raw / 4


def test_a_moving_face_is_followed_without_lag(pipeline):
    speed = 6
    shifts = np.array([0] * 15 + list(range(0, 40 * speed, speed)))
    centres = np.array([pipeline.track(scene((1, x)))[0].points[:, 0].mean() for x in shifts]) - shifts
    assert np.abs(centres[15:] - centres[14]).max() < speed / 2


class Scripted(StudentLandmarker):
    """A model that sees exactly what is acted, but for its noise."""

    def __init__(self):
        super().__init__(load_student())
        self.points = FACE.points

    def fit(self, image, box, roll):
        return Face(self.points.astype(np.float32), made_up.detector_box(1), 0, 0.99)


@pytest.mark.parametrize("sway", [0, 8])
def test_blinks_keep_their_depth_and_come_on_time(sway):
    shares, spans = acting.script([acting.QUICK, acting.ONE_FRAME, acting.SLOW])
    landmarker = Scripted()
    pipeline = FaceLandmarks(detector=lambda image, size: [(made_up.detector_box(1), 0, 0.99)], landmarker=landmarker)
    rng = np.random.default_rng(0)
    seen, tracked = [], []
    for share, (frame, shift) in zip(shares, acting.acted(FACE.image, FACE.points, shares, sway=sway), strict=True):
        landmarker.points = FACE.points + shift + rng.normal(0, 0.2, (68, 2))
        upper, lower = [37, 38, 43, 44], [41, 40, 47, 46]
        landmarker.points[upper] += 0.6 * share * (FACE.points[lower] - FACE.points[upper])
        seen.append(landmarker.points)
        tracked.append(pipeline.track(frame)[0].points)
    depths = acting.depths(acting.eye_opening(np.array(seen)), acting.eye_opening(np.array(tracked)), spans)
    assert (depths[:, 1] >= 0.8 * depths[:, 0]).all()


def test_the_real_blink_is_kept(pipeline, data):
    capture = cv2.VideoCapture(str(data / "video/obama.mp4"))
    frames = (cv2.cvtColor(capture.read()[1], cv2.COLOR_BGR2RGB) for _ in range(55))
    openings = acting.eye_opening(np.array([pipeline.track(frame)[0].points for frame in frames]))
    assert openings[38:42].min() < 0.6 * np.median(openings)


def test_faces_keep_their_ids_and_are_found_again(pipeline):
    left, right = (1, 0), (2, 280)

    def ids(*placed):
        return [face.id for face in sorted(pipeline.track(scene(*placed)), key=lambda face: face.box[0])]

    both = ids(left, right)
    assert sorted(both) == [1, 2]
    assert [ids(left) for _ in range(5)] == [both[:1]] * 5
    assert [ids(left, right) for _ in range(3)][-1] == both
    assert ids() == []
    assert ids(right) == both[1:]
    pipeline.reset()
    assert ids(right) == [1]
    assert [ids(left, right) for _ in range(SEARCH_EVERY)][-1] == [2, 1]


def test_tracks_carry_their_time_and_outlive_a_change_of_size(pipeline):
    assert pipeline.track(scene((1, 280)), 1.5)[0].time == 1.5
    (face,) = pipeline.track(FACE.image)
    assert miss(face.points, FACE.points) < 4
    assert 0 < face.time < 60


def test_yunet_can_be_the_detector(data):
    photo = read_image(data / "300w/afw/1051618982_1.jpg")
    ours, theirs = (load_pipeline(detector=path).detect(photo)[0] for path in (None, data / "detector"))
    assert miss(theirs.points, ours.points) < 3
