"""Finding faces in bare photos, and telling them from other things."""

import importlib.resources

import cv2
import numpy as np
import pytest
import torch

from labeling.detection import label_photos
from labeling.detector import load_detector
from labeling.pipeline.face_landmarks import Detection
from landmarks.geometry import bounding_box, box_around, box_centre, box_iou, box_size, similarity, transform
from landmarks.images import read_image
from tests import made_up
from tests.teachers.helpers import scene
from training.networks.running import side_by_side

SAMPLES = importlib.resources.files("skimage") / "data"


def told(*detections):
    """A detector that finds what it is told to."""
    return lambda image, min_face: detections


@pytest.fixture(scope="module")
def find(teacher):
    detector = load_detector()
    return lambda image: label_photos([image], detector, teacher)[0]


@pytest.mark.parametrize(("scale", "roll", "light"), [(0.35, 0, 1), (3, 0, 1), (1, 70, 1), (1, -45, 0.1)])
def test_small_large_rolled_and_dark_faces_are_found(find, scale, roll, light):
    face = made_up.face(2)
    side = int(260 * scale)
    matrix = similarity(scale * np.exp(1j * np.radians(roll)), complex(*face.points.mean(0)), complex(side, side) / 2)
    image = cv2.warpAffine(cv2.GaussianBlur(face.image, (0, 0), 0.35 / scale), matrix, (side, side))
    (found,) = find((image * light).astype(np.uint8))
    truth = transform(matrix, face.points)
    assert np.linalg.norm(found.points - truth, axis=1).mean() < 0.05 * box_size(bounding_box(truth))


def test_each_of_several_faces_is_labelled_once(find):
    image, boxes = scene(0)
    found = sorted(find(image), key=lambda label: label.box[0])
    assert box_iou(np.array([label.box for label in found]), boxes).min() > 0.6


def test_a_portrait_has_one_face_and_no_neck(find):
    (label,) = find(read_image(SAMPLES / "astronaut.png")[:300, 80:380])
    assert label.box[3] < 200


def test_a_doubtful_find_at_a_faces_neck_is_dropped_and_one_elsewhere_is_kept(teacher):
    face = made_up.face(1)
    image = np.hstack([face.image, np.zeros_like(face.image)])
    outline = bounding_box(face.points)
    neck = box_around(np.array([box_centre(outline)[0], outline[3] + 15]), np.full(2, 40))
    counts = [
        len(label_photos([image], told(Detection(outline, 0, 0.99), Detection(other, 0, 0.995)), teacher)[0])
        for other in (neck, np.add(neck, [190, 0, 190, 0]))
    ]
    assert counts == [1, 2]


@pytest.mark.parametrize("name", ["coffee.png", "chelsea.png", "page.png"])
def test_a_photo_with_no_face_gets_no_label(find, name):
    assert find(read_image(SAMPLES / name)) == []


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (100, 100)])
def test_blank_pictures_have_no_face(find, shape):
    assert find(np.zeros(shape, np.uint8)) == []


def test_a_sure_find_that_the_teacher_cannot_label_is_kept_in_its_box_and_unsure(teacher):
    box = np.array([60.0, 60, 140, 140])
    image = read_image(SAMPLES / "brick.png")[:200, :200]
    assert label_photos([image], told(Detection(box, 0, 0.8)), teacher) == [[]]
    ((label,),) = label_photos([image], told(Detection(box, 0, 0.995)), teacher)
    assert label.confidence == 0 and box_iou(label.box, box) > 0.8


def test_photos_labelled_side_by_side_get_the_labels_that_they_get_one_by_one(find):
    def points(number):
        return find(made_up.face(number).image)[0].points

    threads = torch.get_num_threads()
    assert np.allclose(list(side_by_side(points, range(4))), list(map(points, range(4))), atol=0.3)
    assert torch.get_num_threads() == threads


def test_real_nearly_black_frames_get_no_confident_label(find, teacher, data):
    for path in sorted((data / "lowlight/yale_b_ambient").iterdir())[2::6]:
        assert all(label.confidence < teacher.calibration.threshold for label in find(read_image(path)))


def test_yunet_by_its_file(teacher, data):
    image, boxes = scene(0)
    found = sorted(label_photos([image], load_detector(data / "detector"), teacher)[0], key=lambda label: label.box[0])
    assert box_iou(np.array([label.box for label in found]), boxes).min() > 0.6
